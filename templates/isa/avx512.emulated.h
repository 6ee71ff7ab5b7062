/* Runs the AVX-512 kernels on any CPU, for tests: compile with -DES_EMULATED -include this file.
 * SIMDe supplies most intrinsics. The conversions that it lacks are done here, and so are masked
 * loads and stores, which must touch exactly the bytes that the instruction would. */
#ifndef ES_AVX512_EMULATED_H
#define ES_AVX512_EMULATED_H

#define SIMDE_ENABLE_NATIVE_ALIASES
#define SIMDE_NO_NATIVE
#include <simde/x86/avx512.h>
#include <simde/x86/f16c.h>
#include <simde/x86/fma.h>

#include <stdint.h>
#include <string.h>

/* NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses): the names are Intel's. */
#define __mmask8 uint8_t
#define __mmask16 uint16_t
#define __mmask32 uint32_t
#define __mmask64 uint64_t

static inline void es_copy_lanes(void *to, const void *from, uint64_t mask, size_t lane_size)
{
    for (size_t at = 0; mask; mask >>= 1, at += lane_size) {
        if (mask & 1) {
            memcpy((char *)to + at, (const char *)from + at, lane_size);
        }
    }
}

#define ES_MASKED(prefix, type, bits)                                                              \
    static inline type prefix##_maskz_loadu_epi##bits(uint64_t mask, const void *from)             \
    {                                                                                              \
        type v = {0};                                                                              \
        es_copy_lanes(&v, from, mask, bits / 8);                                                   \
        return v;                                                                                  \
    }                                                                                              \
    static inline void prefix##_mask_storeu_epi##bits(void *to, uint64_t mask, type v)             \
    {                                                                                              \
        es_copy_lanes(to, &v, mask, bits / 8);                                                     \
    }

#define ES_CONVERSION(name, to_type, to_lane, from_type, from_lane, lanes)                         \
    static inline to_type name(from_type v)                                                        \
    {                                                                                              \
        from_lane from[lanes];                                                                     \
        to_lane to[lanes];                                                                         \
        to_type result;                                                                            \
        memcpy(from, &v, sizeof from);                                                             \
        for (int i = 0; i < lanes; i++) {                                                          \
            to[i] = (to_lane)from[i];                                                              \
        }                                                                                          \
        memcpy(&result, to, sizeof result);                                                        \
        return result;                                                                             \
    }
#define ES_EXTENSION(from_bits, to_bits, from_type)                                                \
    ES_CONVERSION(_mm512_cvtepi##from_bits##_epi##to_bits, __m512i, int##to_bits##_t, from_type,   \
                  int##from_bits##_t, 512 / to_bits)                                               \
    ES_CONVERSION(_mm512_cvtepu##from_bits##_epi##to_bits, __m512i, int##to_bits##_t, from_type,   \
                  uint##from_bits##_t, 512 / to_bits)

/* SIMDe 0.7.4 gives this name the arguments of the masked form. */
#undef _mm512_madd_epi16
#define _mm512_madd_epi16 simde_mm512_madd_epi16

#define _mm512_stream_ps _mm512_store_ps
#define _mm512_stream_pd _mm512_store_pd

ES_MASKED(_mm, __m128i, 8)
ES_MASKED(_mm, __m128i, 32)
ES_MASKED(_mm256, __m256i, 8)
ES_MASKED(_mm256, __m256i, 32)
ES_MASKED(_mm512, __m512i, 8)
ES_MASKED(_mm512, __m512i, 32)
#undef _mm512_cvtepi8_epi16
ES_EXTENSION(8, 16, __m256i)
ES_EXTENSION(8, 32, __m128i)
ES_EXTENSION(8, 64, __m128i)
ES_EXTENSION(16, 32, __m256i)
ES_EXTENSION(16, 64, __m128i)
ES_EXTENSION(32, 64, __m256i)
ES_CONVERSION(_mm512_cvtps_pd, __m512d, double, __m256, float, 8)
ES_CONVERSION(_mm512_cvtpd_ps, __m256, float, __m512d, double, 8)
ES_CONVERSION(_mm512_cvtepi32_pd, __m512d, double, __m256i, int32_t, 8)

static inline __m512 _mm512_cvtph_ps(__m256i v)
{
    const __m256 halves[] = {_mm256_cvtph_ps(_mm256_castsi256_si128(v)),
                             _mm256_cvtph_ps(_mm256_extracti128_si256(v, 1))};
    __m512 result;
    memcpy(&result, halves, sizeof result);
    return result;
}

static inline __m256i _mm512_maskz_cvtps_ph(unsigned mask, __m512 v, int rounding)
{
    __m256 halves[2];
    (void)mask;     /* always every lane */
    (void)rounding; /* always to nearest */
    memcpy(halves, &v, sizeof halves);
    return _mm256_set_m128i(_mm256_cvtps_ph(halves[1], 0), _mm256_cvtps_ph(halves[0], 0));
}

/* SIMDe's own would need libm. Adding 2^52 and a half of it rounds a double to even. */
#define ES_ROUNDING(prefix, to_type, from_type, lanes)                                             \
    static inline to_type prefix##_cvtps_epi32(from_type v)                                        \
    {                                                                                              \
        float from[lanes];                                                                         \
        int32_t to[lanes];                                                                         \
        to_type result;                                                                            \
        memcpy(from, &v, sizeof from);                                                             \
        for (int i = 0; i < lanes; i++) {                                                          \
            const volatile double shifted = from[i] + 0x1.8p52;                                    \
            to[i] = (int32_t)(shifted - 0x1.8p52);                                                 \
        }                                                                                          \
        memcpy(&result, to, sizeof result);                                                        \
        return result;                                                                             \
    }
#undef _mm_cvtps_epi32
#undef _mm256_cvtps_epi32
#undef _mm512_cvtps_epi32
ES_ROUNDING(_mm, __m128i, __m128, 4)
ES_ROUNDING(_mm256, __m256i, __m256, 8)
ES_ROUNDING(_mm512, __m512i, __m512, 16)
/* NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses) */

#endif
