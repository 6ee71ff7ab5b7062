/* Judge the outputs that are a matrix function's value, or a solve, by their residuals. Unlike the
 * bound on an element's error, that on a residual does not grow with the condition number. */
#ifndef ESV_RESIDUAL_H
#define ESV_RESIDUAL_H

#include "reference.h"

typedef struct {
    size_t element; /* the first of the vector that fails */
    double size, bound;
} esv_residual;

#if ESV_MATRICES

/* Whether this run of the reference leaves an output as such a result, for some regular matrix. */
bool esv_has_residual(esv_reference *reference, int operand);

/* Whether `got`, a dense array, has too large a residual. */
bool esv_residual_refutes(esv_reference *reference, int operand, const void *got,
                          esv_residual *why);

#else
#define esv_has_residual(reference, operand) ((void)(reference), (void)(operand), false)
#define esv_residual_refutes(reference, operand, got, why) ((void)(why), false)
#endif

#endif
