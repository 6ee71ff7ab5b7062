/* Runs the AVX-512 BF16 kernels on any CPU, for tests. See avx512.emulated.h.
 * The dot product is done here, since SIMDe's keeps the subnormals that the instruction drops. */
#ifndef ES_AVX512BF16_EMULATED_H
#define ES_AVX512BF16_EMULATED_H

#include "avx512vnni.emulated.h"

static inline float es_flushed(uint32_t bits)
{
    float x;
    bits &= bits & 0x7f800000U ? 0xffffffffU : 0x80000000U;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* The odd member of the pair goes first. A product of bf16 is exact in a double. */
static inline uint32_t es_dot_bf16(uint32_t sum, uint32_t x, uint32_t y)
{
    for (int shift = 16; shift >= 0; shift -= 16) {
        const double product = (double)es_flushed(x >> shift << 16) * es_flushed(y >> shift << 16);
        const float next = (float)(product + es_flushed(sum));
        memcpy(&sum, &next, sizeof sum);
    }
    return sum & 0x7f800000U ? sum : sum & 0x80000000U;
}

/* NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses): the names are Intel's. */
#undef _mm_dpbf16_ps
#undef _mm256_dpbf16_ps
#undef _mm512_dpbf16_ps
#define __m128bh __m128i
#define __m256bh __m256i
#define __m512bh __m512i

#define ES_DOT_BF16(name, type, pairs)                                                             \
    static __attribute__((noinline, unused)) type name(type sum, pairs left, pairs right)          \
    {                                                                                              \
        uint32_t sums[sizeof sum / 4];                                                             \
        uint32_t x[sizeof sum / 4];                                                                \
        uint32_t y[sizeof sum / 4];                                                                \
        memcpy(sums, &sum, sizeof sums);                                                           \
        memcpy(x, &left, sizeof x);                                                                \
        memcpy(y, &right, sizeof y);                                                               \
        for (size_t i = 0; i < sizeof x / sizeof *x; i++) {                                        \
            sums[i] = es_dot_bf16(sums[i], x[i], y[i]);                                            \
        }                                                                                          \
        memcpy(&sum, sums, sizeof sums);                                                           \
        return sum;                                                                                \
    }

ES_DOT_BF16(_mm_dpbf16_ps, __m128, __m128i)
ES_DOT_BF16(_mm256_dpbf16_ps, __m256, __m256i)
ES_DOT_BF16(_mm512_dpbf16_ps, __m512, __m512i)

#undef _mm512_i32gather_epi32
#undef _mm512_i64gather_epi64
#define ES_GATHER(name, lane)                                                                      \
    static __attribute__((noinline, unused)) __m512i name(__m512i indices, const void *from,       \
                                                          int scale)                               \
    {                                                                                              \
        lane lanes[sizeof indices / sizeof(lane)];                                                 \
        memcpy(lanes, &indices, sizeof lanes);                                                     \
        for (size_t i = 0; i < sizeof lanes / sizeof *lanes; i++) {                                \
            memcpy(&lanes[i], (const char *)from + (int64_t)lanes[i] * scale, sizeof *lanes);      \
        }                                                                                          \
        memcpy(&indices, lanes, sizeof lanes);                                                     \
        return indices;                                                                            \
    }

ES_GATHER(_mm512_i32gather_epi32, int32_t)
ES_GATHER(_mm512_i64gather_epi64, int64_t)
/* NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses) */

#endif
