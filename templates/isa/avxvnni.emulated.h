/* Runs the AVX-VNNI kernels on any CPU, for tests. See avx512.emulated.h. */
#ifndef ES_AVXVNNI_EMULATED_H
#define ES_AVXVNNI_EMULATED_H

#include "avx512vnni.emulated.h"

/* NOLINTBEGIN(bugprone-reserved-identifier): the names are Intel's. */
#define _mm_dpbusd_avx_epi32 _mm_dpbusd_epi32
#define _mm_dpwssd_avx_epi32 _mm_dpwssd_epi32
#define _mm256_dpbusd_avx_epi32 _mm256_dpbusd_epi32
#define _mm256_dpwssd_avx_epi32 _mm256_dpwssd_epi32

/* SIMDe 0.7.4 reads the lanes that the mask leaves out. */
#undef _mm256_maskload_ps
static inline __m256 _mm256_maskload_ps(const float *from, __m256i mask)
{
    __m256 v = {0};
    es_copy_lanes(&v, from, (uint64_t)_mm256_movemask_ps(_mm256_castsi256_ps(mask)), sizeof *from);
    return v;
}
/* NOLINTEND(bugprone-reserved-identifier) */

#endif
