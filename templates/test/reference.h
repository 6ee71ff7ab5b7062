/* The reference: an interpreter of a kernel's formula, one output element at a time. */
#ifndef ESV_REFERENCE_H
#define ESV_REFERENCE_H

#include "problem.h"
#include "value.h"

typedef struct esv_reference esv_reference;

esv_reference *esv_reference_new(const esv_problem *problem);
void esv_reference_free(esv_reference *reference);

/* Say where new data are, by operand: inputs as they are passed, and what outputs held before as
 * dense arrays. They are all `whole` numbers, or all `finite`, if those are true. */
void esv_reference_bind(esv_reference *reference, void *const *data, bool whole, bool finite);

/* Whether every subscript that holds an index operand lies inside its operand. */
bool esv_reference_accepts(esv_reference *reference);

/* An element of an output after the call, and its type before the last conversion. */
esv_value esv_reference_element(esv_reference *reference, int operand, size_t element,
                                esv_dtype *type);

/* The terms that it has evaluated so far. */
uint64_t esv_reference_spent(const esv_reference *reference);

#endif
