/* The types and constants that every library written by einsmith shares.
 * There are no functions here, so that several such libraries link into one program. */
#if defined(EINSMITH_H) && EINSMITH_H != 1
#error "These libraries were written by versions of einsmith whose types differ. Regenerate them."
#endif
#ifndef EINSMITH_H
#define EINSMITH_H 1 /* goes up, here and above, when a type or a constant changes */

#include <stddef.h>
#include <stdint.h>

#define ES_MAX_RANK 8
#define ES_MAX_INPUTS 32      /* of one expression of the run-time API */
#define ES_MAX_CONSTRAINTS 64 /* in one report */
#define ES_MESSAGE_SIZE 256   /* with the terminating zero */

/* Not enums, whose size varies with the compiler's flags. Both lists may grow. */
typedef int32_t es_dtype, es_status;

enum {
    ES_BOOL,
    ES_I8,
    ES_U8,
    ES_I16,
    ES_U16,
    ES_I32,
    ES_U32,
    ES_I64,
    ES_U64,
    ES_F16,
    ES_BF16,
    ES_F32,
    ES_F64,
    ES_C64,
    ES_C128
};

enum {
    ES_OK,
    ES_ERROR_PATTERN,  /* a malformed or unavailable expression, or the wrong number of inputs */
    ES_ERROR_TYPE,     /* dtypes that the kernel or the rule set does not take */
    ES_ERROR_SHAPE,    /* ranks or extents that disagree, or a size that overflows */
    ES_ERROR_ARGUMENT, /* a null pointer where one is needed, or a plan that was not made */
    ES_ERROR_LIMIT,    /* more than ES_MAX_INPUTS inputs or ES_MAX_CONSTRAINTS constraints */
    ES_ERROR_OVERLAP,  /* the output overlaps an input or itself */
    ES_ERROR_INDEX     /* a value of an index operand leads outside the operand that it indexes */
};

/* Bit patterns. A bool is one byte, 0 or 1. */
typedef uint16_t es_f16, es_bf16;

typedef struct {
    float re, im;
} es_c64;

typedef struct {
    double re, im;
} es_c128;

/* In a check, an extent may be ES_UNKNOWN, or below that a symbol: ES_SYMBOL(0), ES_SYMBOL(1)...
 * Equal symbols are equal extents. */
typedef struct {
    es_dtype dtype;
    int rank;
    int64_t shape[ES_MAX_RANK];
} es_type;

#define ES_UNKNOWN (-1)
#define ES_SYMBOL(number) (-2 - (number))

typedef struct {
    es_type type;
    void *data;
    const ptrdiff_t *strides; /* in elements; NULL for dense and row-major */
} es_tensor;

/* An equality that a check could not prove, to test once the extents are known:
 *     inputs[input].shape[axis] == inputs[other_input].shape[other_axis] + offset
 * or, where other_input is -1,
 *     inputs[input].shape[axis] == offset */
typedef struct {
    int16_t input, axis;
    int16_t other_input, other_axis;
    int64_t offset;
} es_constraint;

/* What a call has to say. It needs no initialising, and NULL will do in its place. */
typedef struct {
    char message[ES_MESSAGE_SIZE]; /* why the call failed; empty after ES_OK */
    int constraint_count;          /* ES_OK holds provided that these do; 0 after a failure */
    es_constraint constraints[ES_MAX_CONSTRAINTS];
} es_report;

/* An expression that NAME_plan has checked and prepared for NAME_run. Its contents are private.
 * It owns nothing, so it needs no release, and it may be copied and shared between threads. */
#define ES_PLAN_SIZE 10240
typedef union {
    unsigned char bytes[ES_PLAN_SIZE];
    uint64_t align_as_number;
    void *align_as_pointer;
} es_plan;

/* An index map: the loop, counted from 0, that indexes each axis of one operand. */
typedef struct {
    int rank;
    int loops[ES_MAX_RANK];
} es_map;

/* Pattern classes. Each is one pattern under any lettering. The first seven are MLIR's. */
enum {
    ES_CLASS_ROW_MAJOR_MATMUL = 1 << 0,       /* mk,kn->mn */
    ES_CLASS_COLUMN_MAJOR_MATMUL = 1 << 1,    /* kn,mk->mn */
    ES_CLASS_ROW_MAJOR_BATCH_MATMUL = 1 << 2, /* bmk,bkn->bmn */
    ES_CLASS_VECMAT = 1 << 3,                 /* k,kn->n */
    ES_CLASS_MATVEC = 1 << 4,                 /* nk,k->n */
    ES_CLASS_BATCH_VECMAT = 1 << 5,           /* bk,bkn->bn */
    ES_CLASS_BATCH_MATVEC = 1 << 6,           /* bnk,bk->bn */
    ES_CLASS_MATMUL_TRANSPOSE_A = 1 << 7,     /* km,kn->mn */
    ES_CLASS_MATMUL_TRANSPOSE_B = 1 << 8,     /* mk,nk->mn */
    ES_CLASS_MATMUL_TRANSPOSE_BOTH = 1 << 9,  /* km,nk->mn */
    ES_CLASS_DOT = 1 << 10,                   /* k,k-> */
    ES_CLASS_BATCH_DOT = 1 << 11,             /* bk,bk->b */
    ES_CLASS_OUTER = 1 << 12,                 /* m,n->mn */
    ES_CLASS_TRANSPOSE = 1 << 13,             /* mn->nm */
    ES_CLASS_TRACE = 1 << 14                  /* kk-> */
};

#endif

/* This part has a guard of its own, since an older copy of the file may have been included. */
#ifndef EINSMITH_CONTEXT_H
#define EINSMITH_CONTEXT_H

enum {
    ES_ERROR_MEMORY = 8, /* a kernel that cannot do without scratch got none */
    ES_ERROR_SINGULAR,   /* a pivot was zero or NaN, or not positive where it had to be */
    ES_ERROR_REQUIRE     /* a formula's require did not hold */
};

/* What a caller lends to one call of NAME_KERNEL_with_context. Every field may be zero. */
typedef struct {
    void *arena; /* for temporaries; it may have any alignment and any contents */
    size_t arena_bytes;
    /* Takes the place of OpenMP, for a row with threads. It must call task(data, i) once for each i
     * below count, in any order and on any threads, and return when all of those have returned. */
    void (*parallel_for)(void *pool, size_t count, void (*task)(void *data, size_t i), void *data);
    void *pool;     /* passed to parallel_for */
    size_t threads; /* that may run tasks at once, or 0 if that is not known */
} es_context;

#endif
