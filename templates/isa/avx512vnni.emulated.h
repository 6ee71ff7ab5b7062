/* Runs the AVX-512 VNNI kernels on any CPU, for tests. See avx512.emulated.h.
 * The dot products are done here lane by lane, since SIMDe's sums overflow as signed integers. */
#ifndef ES_AVX512VNNI_EMULATED_H
#define ES_AVX512VNNI_EMULATED_H

#include "avx512.emulated.h"

/* NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses): the names are Intel's. */
#undef _mm_dpbusd_epi32
#undef _mm_dpwssd_epi32
#undef _mm256_dpbusd_epi32
#undef _mm256_dpwssd_epi32
#undef _mm512_dpbusd_epi32
#undef _mm512_dpwssd_epi32

#define ES_DOT(name, type, left_lane, right_lane)                                                  \
    static __attribute__((noinline, unused)) type name(type sum, type left, type right)            \
    {                                                                                              \
        uint32_t sums[sizeof sum / 4];                                                             \
        left_lane x[sizeof left / sizeof(left_lane)];                                              \
        right_lane y[sizeof right / sizeof(right_lane)];                                           \
        memcpy(sums, &sum, sizeof sums);                                                           \
        memcpy(x, &left, sizeof x);                                                                \
        memcpy(y, &right, sizeof y);                                                               \
        for (size_t i = 0; i < sizeof x / sizeof *x; i++) {                                        \
            sums[i * sizeof *x / 4] += (uint32_t)(x[i] * y[i]);                                    \
        }                                                                                          \
        memcpy(&sum, sums, sizeof sums);                                                           \
        return sum;                                                                                \
    }

ES_DOT(_mm_dpbusd_epi32, __m128i, uint8_t, int8_t)
ES_DOT(_mm256_dpbusd_epi32, __m256i, uint8_t, int8_t)
ES_DOT(_mm512_dpbusd_epi32, __m512i, uint8_t, int8_t)
ES_DOT(_mm_dpwssd_epi32, __m128i, int16_t, int16_t)
ES_DOT(_mm256_dpwssd_epi32, __m256i, int16_t, int16_t)
ES_DOT(_mm512_dpwssd_epi32, __m512i, int16_t, int16_t)
/* NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses) */

#endif
