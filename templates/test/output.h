/* An output: what it holds before a call, and what it must hold after. */
#ifndef ESV_OUTPUT_H
#define ESV_OUTPUT_H

#include "sample.h"
#include "trial.h"

/* The arrays here are dense. */
typedef struct {
    const esv_layout *layout;
    esv_sample sample;
    void *old;                   /* NULL if the formula never reads it, and always writes it all */
    bool unread;                 /* this time it must not be read, and is all written */
    void *first[ESV_MAX_LEVELS]; /* what each level gave in the first setting */
} esv_output;

typedef struct {
    esv_record *record;
    int level;
    unsigned char poison;
} esv_call_made;

esv_output esv_output_new(const esv_problem *problem, esv_reference *reference, int operand);
void esv_output_free(esv_output *output);

/* Choose what it holds before the call, given the inputs. */
void esv_output_draw(esv_output *output, void *const *inputs, esv_data data, uint64_t *state);
/* Say that the call may leave some of it as it is, so that it cannot start as poison. */
void esv_output_may_be_left(esv_output *output);
/* Put that where it is passed, with `poison` in every other byte. */
void esv_output_prepare(const esv_output *output, void *passed, unsigned char poison);

/* These fail the level if they find fault, and may spoil `passed`. `peer` is a level. */
void esv_output_check_values(esv_output *output, const esv_call_made *call, void *passed, int peer);
void esv_output_check_same_bits(esv_output *output, const esv_call_made *call, void *passed);
void esv_output_check_untouched(esv_output *output, const esv_call_made *call, const void *passed);

#endif
