/* The reference's matrix functions, with bounds that hold for any backward-stable method.
 *
 * Such a method gives the exact result for A + E. E covers its own rounding, that of the reference,
 * and the error with which A was computed. It is bounded by
 *
 *     |E[i,j]| <= backward * row_weights[i] * column_weights[j]
 *
 * and for QR, so is the length of each whole column of E. */
#ifndef ESV_MATRIX_H
#define ESV_MATRIX_H

#include "entry.h"
#include "problem.h"
#include "value.h"

typedef struct {
    esv_matrix_function function;
    esv_dtype dtype;
    size_t rows, columns;
    esv_entry *entries; /* with 0 or a mirror image for each that is not read */
    double *errors;
    double backward, *row_weights, *column_weights;
    esv_entry *room[4]; /* each as large as the matrix */
    double *sums[2];    /* each as long as its longer side */
} esv_matrix;

/* Whether a kernel must succeed, must report the matrix, or may do either. */
typedef enum { ESV_REGULAR, ESV_SINGULAR, ESV_DOUBTFUL } esv_regularity;

esv_matrix esv_matrix_new(const esv_problem *problem, const esv_statement *statement);
void esv_matrix_free(esv_matrix *m);

/* To load a matrix, set each element that the function reads, and then weigh it. */
bool esv_matrix_reads(const esv_matrix *m, size_t row, size_t column);
void esv_matrix_set(esv_matrix *m, size_t row, size_t column, esv_value v);
void esv_matrix_weigh(esv_matrix *m);

/* The function's value, in row-major order. The errors of an inverse are such that a product with
 * it inherits a bound for the solve that a kernel does instead. */
esv_regularity esv_matrix_apply(esv_matrix *m, esv_value *result);

#endif
