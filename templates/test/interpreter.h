/* What the parts of the reference share: reference.c, fold.c, dot.c and subscripts.c. */
#ifndef ESV_INTERPRETER_H
#define ESV_INTERPRETER_H

#include "reference.h"

/* Values that are kept, each in the slot of its key. A later key may take the slot. */
typedef struct {
    size_t capacity;
    struct esv_slot {
        uint64_t key, binding;
        esv_value value;
    } * slots;
} esv_memory;

/* A statement's variables. No statement needs itself, so one set for each will do. */
typedef struct {
    size_t *at; /* by letter */
    esv_value old;
    esv_memory memory;
    /* Unless each element is written once: the first point of the target's letters that writes an
     * element, and the next after a point. Both count from 1, and end with 0. */
    size_t *first, *next;
} esv_frame;

struct esv_reference {
    const esv_problem *problem;
    const esv_node *nodes;
    void *data[ESV_MAX_OPERANDS];
    bool whole, finite;
    uint64_t binding; /* counts the sets of data */
    uint64_t spent;
    esv_memory *memories; /* by node */
    esv_frame *frames;    /* by statement */
};

/* A fold as it runs along its innermost letter. */
typedef struct {
    esv_reference *r;
    const esv_node *node;
    esv_frame *frame;
    esv_dtype working, accumulator;
    int letter; /* or ESV_NONE */
} esv_loop;

/* The innermost loop of a sum of two factors, more quickly. False if it must be done in full. */
bool esv_dot(const esv_loop *l, esv_value *sum);

/* Whether the innermost loop is a long sum whose terms a sparse factor makes nearly all 0, and the
 * first term from `n` on that may not be. */
bool esv_is_thin(const esv_loop *l);
size_t esv_next_term(const esv_loop *l, size_t n);

esv_value esv_evaluate(esv_reference *r, int node, esv_frame *frame);
esv_value esv_fold(esv_reference *r, const esv_node *node, esv_frame *frame);
esv_value esv_average(esv_reference *r, const esv_node *node, esv_frame *frame);

/* False if the element is outside its operand. */
bool esv_find(esv_reference *r, const esv_node *node, esv_frame *frame, size_t *place);

#endif
