/* Seeded test data. */
#ifndef ESV_DATA_H
#define ESV_DATA_H

#include "problem.h"
#include "random.h"

typedef enum {
    ESV_SMALL,      /* small whole numbers, for which float answers are exact */
    ESV_RANDOM,     /* floats with all their digits; integers over their whole range */
    ESV_NANS,       /* small whole numbers and a few NaNs */
    ESV_INFINITIES, /* the same with infinities */
    ESV_FIRST_NAN,  /* the same with NaN at the start of each operand */
    ESV_LAST_NAN,   /* and at its end */
    ESV_WILD,       /* floats of any size, where the contract fixes the result's bits */
    ESV_SPARSE,     /* mostly one value, so that an `or` over products does not saturate */
    ESV_SPARSER,    /* the same for an `or` over sums */
    ESV_ZEROS,      /* small whole numbers, with scalars of 0 and 1 */
    ESV_BAD_INDEX,  /* the same with one element of an index operand out of range */
    ESV_UNMET,      /* random data with an outlier, so that a requirement fails */
    ESV_SINGULAR_MATRIX,
    ESV_PIVOTING, /* matrices with one entry in each row that is far larger than the others */
    ESV_ILL_CONDITIONED,
    ESV_SCALED, /* matrices far from 1 in size */
    ESV_DATA_KINDS
} esv_data;

const char *esv_data_name(esv_data data);
/* Whether the data come from fitting.h, in place of the small or random numbers above. */
bool esv_data_is_fitted(esv_data data, const esv_problem *problem);
bool esv_data_is_whole(esv_data data, const esv_problem *problem);
bool esv_data_is_planted(esv_data data);
/* Whether `data` can show anything about this problem. */
bool esv_data_suits(esv_data data, const esv_problem *problem);

/* An operand for problem->victim. Spoiling all at once would let the first hide the others. */
int esv_choose_victim(esv_data data, const esv_problem *problem, uint64_t *state);

/* Fill a dense array of an operand's elements. */
void esv_fill(void *array, const esv_problem *problem, int operand, esv_data data, uint64_t *state);

/* Fill an operand as it is passed. What a kernel must not use is all ones, and so NaN. */
void esv_fill_passed(void *passed, const esv_problem *problem, int operand, esv_data data,
                     uint64_t *state);

/* A first, last or middle index: where NaNs are planted, and where samples look for them. */
size_t esv_landmark(size_t size, uint64_t *state);

#endif
