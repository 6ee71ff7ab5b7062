/* How a BLAS call gets to a kernel. gen/einsmith/api/blas.py chooses the kernels.
 *
 * Every call becomes a row-major out[m,n] = alpha * a[m,k] * b[k,n] + beta * out[m,n]. Kernels
 * know no beta, no conjugates and seldom alpha, so an operand that needs one is staged: copied to
 * scratch and scaled, a block at a time. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if defined(__GNUC__) || defined(__clang__)
#define ES_BLAS_INLINE static inline __attribute__((always_inline, unused))
#define ES_BLAS_APART static __attribute__((noinline, unused))
#else
#define ES_BLAS_INLINE static inline
#define ES_BLAS_APART static
#endif

#ifdef __cplusplus
#define ES_BLAS_LINKAGE extern "C"
#else
#define ES_BLAS_LINKAGE extern
#endif
#if defined(__GNUC__) && !defined(_WIN32)
#define ES_BLAS_VISIBLE ES_BLAS_LINKAGE __attribute__((visibility("default")))
#else
#define ES_BLAS_VISIBLE ES_BLAS_LINKAGE
#endif

/* Declares a routine, and starts its definition. */
#define ES_BLAS_EXPORT(head)                                                                       \
    ES_BLAS_VISIBLE head;                                                                          \
    head

typedef struct {
    ptrdiff_t row, column; /* elements from one row to the next, and from one column to the next */
    int transposed;        /* it is stored column by column */
    int conjugate;
} es_blas_layout;

typedef struct {
    ptrdiff_t m, n, k;
    es_blas_layout a, b, out;
    const void *alpha;
    int level;
} es_blas_product;

/* Kernels come in pairs, of which the second accumulates. They need each stored row's elements
 * side by side. */
typedef void (*es_blas_kernel)(const void *a, const void *b, void *out, const es_blas_product *p);
enum { ES_BLAS_MATMUL, ES_BLAS_VECMAT, ES_BLAS_MATVEC, ES_BLAS_PRODUCTS };

/* out[m,n] = a[m,n] * b. The second form is for n = 1. */
typedef void (*es_blas_scaling)(const void *a, const void *b, void *out, ptrdiff_t m, ptrdiff_t n,
                                ptrdiff_t a_m, ptrdiff_t out_m, int level);
enum { ES_BLAS_SCALE, ES_BLAS_SCALE_SPACED, ES_BLAS_SCALINGS };

/* The table's kernels for one shape. It may have only one of a pair. */
typedef struct {
    uint32_t m, n, k; /* 0 for any */
    uint32_t transposes;
    es_blas_kernel dense[2], padded[2];
    es_blas_kernel scaled[2]; /* padded, and with alpha; only a small row has them */
} es_blas_row;

typedef struct {
    es_dtype dtype;
    ptrdiff_t size;
    const void *one;
    es_blas_kernel products[ES_BLAS_PRODUCTS][2];
    es_blas_scaling scalings[ES_BLAS_SCALINGS][2];
    const es_blas_row *rows;
    const uint16_t *slots; /* a hash table of rows' numbers, from 1 */
    int slot_bits;
    int mask_count;
    uint8_t masks[8]; /* which of m, n and k some rows fix, from the most */
} es_blas_type;

ES_BLAS_INLINE uint32_t es_blas_transposes(const es_blas_product *p)
{
    return (uint32_t)(p->a.transposed + 2 * p->b.transposed);
}
