/* Data for index operands. */
#ifndef ESV_INDICES_H
#define ESV_INDICES_H

#include "problem.h"

/* Whether an operand's elements are part of some subscript, or of the bound of a range. */
bool esv_is_index(const esv_problem *problem, int operand);

/* Values that keep those subscripts in range, if any do; and if `bad`, one that does not. */
void esv_fill_index(void *array, const esv_problem *problem, int operand, bool bad,
                    uint64_t *state);

#endif
