/* Textbook factorisations of row-major matrices. They know nothing of errors. */
#ifndef ESV_DENSE_H
#define ESV_DENSE_H

#include "entry.h"

/* The inverse of `a`, by elimination with partial pivoting, which leaves U in `a`. Returns the sign
 * of the permutation, or 0 at a pivot of 0. */
int esv_invert(size_t n, esv_entry *a, esv_entry *inverse);
void esv_invert_lower(size_t n, const esv_entry *l, esv_entry *inverse);

/* Cholesky's factor, in place of the lower triangle. Returns n, or else the first row whose pivot
 * is not positive. That pivot is then left on the diagonal. */
size_t esv_cholesky(size_t n, esv_entry *a);

/* Write n rows of length m as L Q, where Q has orthonormal rows and takes their place. */
void esv_orthogonalise(size_t n, size_t m, esv_entry *rows, esv_entry *l);

/* x = L^H b, for an n x m matrix b. */
void esv_adjoint_times(size_t n, size_t m, const esv_entry *l, const esv_entry *b, esv_entry *x);

#endif
