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

/* How a call on those data ends. */
typedef struct {
    unsigned statuses; /* a bit for each that a correct kernel may return */
    bool is_open;      /* rounding may decide where it stops, so the outputs are not known */
} esv_ending;

/* Go through the statements as far as a call would. This comes before any element is asked for. */
esv_ending esv_reference_run(esv_reference *reference);

/* An element of an output after the call, and its type before the last conversion. */
esv_value esv_reference_element(esv_reference *reference, int operand, size_t element,
                                esv_dtype *type);

/* The terms that it has evaluated so far. */
uint64_t esv_reference_spent(const esv_reference *reference);

#endif
