/* The entries of the reference's matrices: complex doubles, whatever the kernel's dtype. */
#ifndef ESV_ENTRY_H
#define ESV_ENTRY_H

#include <stddef.h>

#include "elementary.h"

typedef struct {
    double re, im;
} esv_entry;

static inline esv_entry esv_conjugate(esv_entry x)
{
    return (esv_entry){x.re, -x.im};
}

static inline esv_entry esv_scaled(esv_entry x, double by)
{
    return (esv_entry){x.re * by, x.im * by};
}

static inline esv_entry esv_product(esv_entry x, esv_entry y)
{
    return (esv_entry){x.re * y.re - x.im * y.im, x.re * y.im + x.im * y.re};
}

/* z - x y */
static inline esv_entry esv_less(esv_entry z, esv_entry x, esv_entry y)
{
    const esv_entry product = esv_product(x, y);
    return (esv_entry){z.re - product.re, z.im - product.im};
}

static inline double esv_square(esv_entry x)
{
    return x.re * x.re + x.im * x.im;
}

static inline esv_entry esv_reciprocal(esv_entry x)
{
    return esv_scaled(esv_conjugate(x), 1 / esv_square(x));
}

/* No less than the modulus. */
static inline double esv_magnitude(esv_entry x)
{
    return esv_size_of(x.re) + esv_size_of(x.im);
}

/* The Euclidean length of a vector. */
static inline double esv_length(const esv_entry *x, size_t count, size_t stride)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        sum += esv_square(x[i * stride]);
    }
    return esv_root(sum);
}

/* y -= by x, along two rows. */
static inline void esv_take(esv_entry *y, esv_entry by, const esv_entry *x, size_t count)
{
    for (size_t i = 0; (by.re != 0 || by.im != 0) && i < count; i++) {
        y[i] = esv_less(y[i], by, x[i]);
    }
}

#endif
