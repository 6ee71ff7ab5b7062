/* Compare an output with the reference: all of it, or a sample where that would cost too much. */
#ifndef ESV_SAMPLE_H
#define ESV_SAMPLE_H

#include "data.h"
#include "expect.h"

typedef struct {
    const esv_problem *problem;
    esv_reference *reference;
    int operand;
    const void *old; /* the output before the call, if the kernel updates it */
    esv_data data;
    size_t count;
    esv_expected *expected;
} esv_sample;

/* Choose elements worth the case's effort and work out their values, once for every level. */
void esv_sample_take(esv_sample *sample, const esv_case *chosen, uint64_t *state);
void esv_sample_free(esv_sample *sample);

/* How little it can tell: the mean width of what it allows, as a share of its largest value.
 * That is 0 for exact answers, and 1 if any answer is allowed, or if all are NaN. */
double esv_sample_looseness(const esv_sample *sample);

/* Outputs are dense arrays here.
 * Whether `got` has a wrong element, and if so which. `peer` is another level's output, or NULL. */
bool esv_sample_refutes(const esv_sample *sample, const void *got, const void *peer,
                        esv_expected *wrong);

#endif
