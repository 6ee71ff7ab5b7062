/* What the parts of the reference share. */
#ifndef ESV_INTERPRETER_H
#define ESV_INTERPRETER_H

#include "matrix.h"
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
    uint64_t binding; /* new whenever the operands that it reads may have changed */
    esv_value *held;  /* the whole version, in a `for` or of a matrix function; or else NULL */
} esv_frame;

struct esv_reference {
    const esv_problem *problem;
    const esv_node *nodes;
    void *data[ESV_MAX_OPERANDS];
    bool whole, finite;
    uint64_t bindings; /* so far */
    uint64_t spent;
    int *latest;   /* by operand: its version where the run has got to */
    size_t *turns; /* by letter, for those of a `for` */
    esv_ending ending;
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

esv_value esv_arg_extreme(esv_reference *r, const esv_node *node, esv_frame *frame);
esv_value esv_version_of(esv_reference *r, int operand, int version, const size_t *place);

/* Give `count` letters the values that are number `point` in row-major order. */
void esv_go_to(const esv_reference *r, int count, const int *letters, size_t point,
               esv_frame *frame);
size_t esv_points(const esv_reference *r, int count, const int *letters);

/* The call ends with an error, or if that is not sure, perhaps goes on. Either way the run ends, so
 * this returns false. */
bool esv_stop(esv_reference *r, int status, bool is_sure);

/* Put a matrix statement's values in `held`. False if the run ends here. */
#if ESV_MATRICES
bool esv_apply_function(esv_reference *r, int number, esv_value *held);
#else
#define esv_apply_function(r, number, held) ((held) != NULL)
#endif

/* The argument of a matrix statement, for the item of its batch at which its frame is. */
void esv_load_matrix(esv_reference *r, int statement, esv_matrix *matrix);

/* False if the element is outside its operand. */
bool esv_find(esv_reference *r, const esv_node *node, esv_frame *frame, size_t *place);
esv_value esv_position(esv_reference *r, const esv_node *node, esv_frame *frame);
/* The first of the kernel's checks that fails, or NULL. */
const esv_check *esv_failed_check(esv_reference *r);

/* Put the frame at each point of a nest in turn, for as long as `visit` returns true, and then back
 * where it was. False if that cut it short. */
bool esv_walk(esv_reference *r, esv_nest nest, esv_frame *frame, bool (*visit)(void *), void *own);

#endif
