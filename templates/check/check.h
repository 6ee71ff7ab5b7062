/* What all checks share: messages, sizes that fit, and equalities between extents. */
#ifndef ES_CHECK_H
#define ES_CHECK_H

#include "einsmith.h"

#define ES_DTYPE_COUNT (ES_C128 + 1)

/* The state of one check. */
typedef struct {
    const char *subject; /* what its messages start with */
    const es_type *inputs;
    size_t stride; /* bytes from one input's type to the next */
    es_report *why;
    int constraint_count;
    es_constraint constraints[ES_MAX_CONSTRAINTS]; /* each defines its left side by its right */
} es_checker;

/* inputs[input].shape[axis] + offset, or, where input is -1, the number `offset`. */
typedef struct {
    int input, axis;
    int64_t offset;
} es_extent;

/* In place of a stride: the next axis's times its extent, or one that the caller passes. */
#define ES_STRIDE_DENSE (-1)
#define ES_STRIDE_PASSED (-2)

/* These hold no pointers, which in position-independent code would make them writable data. */
typedef struct {
    uint16_t name; /* by its place in the form's names */
    int8_t dtype, rank;
    uint16_t indices[ES_MAX_RANK];
    int16_t strides; /* for an output with a fixed one, where its own start in the form's; or -1 */
} es_row_operand;

typedef struct {
    uint16_t name;
    int16_t input, axis; /* where it first appears; input is -1 if only outputs have it */
    int16_t follows;     /* the index whose size its own is counted from; -1 if it is fixed */
} es_row_index;

/* A kernel but for its name and its numbers, which is all that a family's members differ in. */
typedef struct {
    uint16_t input_count, operand_count, index_count;
    uint16_t name_bytes;            /* from one of the names to the next */
    const es_row_operand *operands; /* the inputs, then the outputs */
    const es_row_index *indices;
    const int64_t *strides;
    const char *names;
} es_row_form;

/* Each library has its own copy of these functions. */
#define es_refuse HIDDEN(refuse)
#define es_add_words HIDDEN(add_words)
#define es_fits HIDDEN(fits)
#define es_extent_of HIDDEN(extent_of)
#define es_shape_entry HIDDEN(shape_entry)
#define es_equate HIDDEN(equate)
#define es_check_row HIDDEN(check_row)

#if defined(__GNUC__) && !defined(_WIN32)
#pragma GCC visibility push(hidden)
#endif

/* Returns `status`, and unless `why` is null, makes "subject: format" its message. The subject
 * may be null. The format knows
 *     %s a string    %c a character    %d an int    %t a dtype    %z a size_t
 *     %e an int64_t extent, "?" if negative         %+ an int64_t with its sign, nothing if 0 */
es_status es_refuse(es_report *why, es_status status, const char *subject, const char *format, ...);

/* Adds to the message of a refusal. */
void es_add_words(es_report *why, const char *format, ...);

/* Whether the bytes of a type can be counted in a ptrdiff_t. Extents that are 0 or not known
 * count as 1, since the strides of the other axes must not overflow either. */
int es_fits(const es_type *type);

/* An input's extent, in terms of what the constraints so far leave free. */
es_extent es_extent_of(const es_checker *checker, int input, int axis);

/* The same as an entry of a shape: a number, a symbol or ES_UNKNOWN. */
int64_t es_shape_entry(const es_checker *checker, int input, int axis);

/* Requires two results of es_extent_of to be equal, with a constraint if that is not certain.
 * For ES_ERROR_SHAPE, which means that they cannot be, the message is left to the caller. */
es_status es_equate(es_checker *checker, es_extent x, es_extent y);

/* The check of the kernel `name`. `offsets` has each index's size, less that which it follows;
 * for an index that follows itself, its least size. */
es_status es_check_row(const char *name, const es_row_form *form, const int64_t *offsets,
                       const es_type *inputs, es_type *result, es_report *why);

#if defined(__GNUC__) && !defined(_WIN32)
#pragma GCC visibility pop
#endif

/* Leaves the constraints unset: to clear them would cost more than most checks do. */
static inline void es_start_check(es_checker *checker, const char *subject, const es_type *inputs,
                                  size_t stride, es_report *why)
{
    checker->subject = subject;
    checker->inputs = inputs;
    checker->stride = stride;
    checker->why = why;
    checker->constraint_count = 0;
}

static inline const es_type *es_input(const es_checker *checker, int input)
{
    const void *const type = (const char *)checker->inputs + (size_t)input * checker->stride;
    return (const es_type *)type;
}

/* Reports success, provided that `count` constraints hold. */
static inline es_status es_accept(es_report *why, const es_constraint *constraints, int count)
{
    if (why) {
        why->message[0] = '\0';
        why->constraint_count = count;
        for (int i = 0; i < count; i++)
            why->constraints[i] = constraints[i];
    }
    return ES_OK;
}

/* A sum that wraps. One that passes INT64_MAX comes out negative, and so is no extent. */
static inline int64_t es_add_offsets(int64_t x, int64_t y)
{
    return (int64_t)((uint64_t)x + (uint64_t)y);
}

#endif
