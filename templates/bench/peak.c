/* The machine's peak: multiply-adds on the widest vectors, with enough sums to hide their latency
 * and few enough to stay in registers. Compile it for the native CPU, with contraction on. */
#include "bench.h"

#include "../isa/native.h"

/* Otherwise clang splits vectors that are wider than it prefers. */
#ifdef __clang__
#define FULL_WIDTH __attribute__((min_vector_width(8 * BYTES)))
#else
#define FULL_WIDTH
#endif

/* Reading and writing these keeps the compiler from working the sums out or dropping them. */
static volatile float half = 0.5F;
static _Thread_local volatile double sink;

#define BURN(name, type)                                                                           \
    FULL_WIDTH double name(size_t rounds)                                                          \
    {                                                                                              \
        typedef type vector __attribute__((vector_size(BYTES)));                                   \
        const vector zero = {0};                                                                   \
        const vector factor = zero + half;                                                         \
        vector sums[SUMS];                                                                         \
        _Pragma("GCC unroll 24") for (int i = 0; i < SUMS; i++)                                    \
        {                                                                                          \
            sums[i] = zero + half;                                                                 \
        }                                                                                          \
        for (size_t round = 0; round < rounds; round++) {                                          \
            _Pragma("GCC unroll 24") for (int i = 0; i < SUMS; i++)                                \
            {                                                                                      \
                sums[i] = sums[i] * factor + factor;                                               \
            }                                                                                      \
        }                                                                                          \
        vector total = zero;                                                                       \
        _Pragma("GCC unroll 24") for (int i = 0; i < SUMS; i++)                                    \
        {                                                                                          \
            total += sums[i];                                                                      \
        }                                                                                          \
        for (size_t lane = 0; lane < BYTES / sizeof(type); lane++) {                               \
            sink = total[lane];                                                                    \
        }                                                                                          \
        return 2.0 * (double)rounds * SUMS * BYTES / sizeof(type);                                 \
    }

BURN(esv_burn_f32, float)
BURN(esv_burn_f64, double)
