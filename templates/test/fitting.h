/* Data on which a kernel with loops, requirements or matrix functions runs to its end, with errors
 * that stay small. Not every draw does, so the caller tries problem->attempt from 0 upwards. */
#ifndef ESV_FITTING_H
#define ESV_FITTING_H

#include "data.h"

/* The first attempts make the data ever smaller beside the diagonals of its matrices. The others
 * choose a scale and a sign for each operand. */
enum { ESV_ORDERLY_ATTEMPTS = 6, ESV_ATTEMPTS = 48 };

/* Fill a dense array, and return true; or return false if any data of that kind will do. */
bool esv_fill_fitting(void *array, const esv_problem *problem, int operand, esv_data data,
                      uint64_t *state);

/* Put NaN in the triangle that the kernel must not read, if there is one. */
void esv_poison_unread(void *array, const esv_layout *layout);

#endif
