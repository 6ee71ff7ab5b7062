/* Numbers with a bound on how far a correct kernel's may be from them. */
#ifndef ESV_VALUE_H
#define ESV_VALUE_H

#include <math.h> /* for its macros only */

#include "number.h"

/* An error is that of the real part, and of the imaginary. Beside a NaN or an infinity, one that
 * is not 0 allows any other NaN or infinity. An infinite error allows anything at all. */
typedef struct {
    esv_number x;
    double error;
    bool whole; /* it was made of whole numbers alone, with no rounding */
} esv_value;

static inline esv_value esv_anything(void)
{
    return (esv_value){.error = INFINITY};
}

static inline bool esv_is_anything(esv_value v)
{
    return !(v.error < INFINITY);
}

/* A number that a kernel has just as it is. */
esv_value esv_exactly(esv_number x);

/* The least and greatest that `v` may be. False if they are not known, or wrap round. */
bool esv_ends(esv_value v, esv_dtype type, esv_number *low, esv_number *high);
/* `x`, or anything from `low` to `high`. */
esv_value esv_between(esv_number x, esv_number low, esv_number high, esv_dtype type);

/* The element of a Hermitian matrix across the diagonal from `v`, which on it is real. */
esv_value esv_hermitian_image(esv_value v, bool on_diagonal);
/* A value that covers both. */
esv_value esv_either(esv_value a, esv_value b, esv_dtype type);

/* These pass on their arguments' errors, and add none of their own. */
esv_value esv_converted(esv_value v, esv_dtype from, esv_dtype to);
esv_value esv_combined(esv_op op, esv_dtype type, esv_value a, esv_value b);
esv_value esv_compared(esv_op op, esv_value a, esv_dtype a_type, esv_value b, esv_dtype b_type);

/* `v` after each of its terms has been rounded so many times to `type`, in any order. */
esv_value esv_rounded(esv_value v, double roundings, esv_dtype type);

/* The value of an ESV_CALL node, on arguments of `types`. */
esv_value esv_call(const esv_node *node, const esv_value *arguments, const esv_dtype *types);

#endif
