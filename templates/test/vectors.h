/* What the generated test files tell the test core: descriptors of kernels and ways to call them.
 * The core includes nothing of the library under test. */
#ifndef ESV_VECTORS_H
#define ESV_VECTORS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { ESV_MAX_LETTERS = 64, ESV_MAX_RANK = 16, ESV_MAX_OPERANDS = 33, ESV_MAX_LEVELS = 32 };

typedef enum {
    ESV_BOOL,
    ESV_I8,
    ESV_U8,
    ESV_I16,
    ESV_U16,
    ESV_I32,
    ESV_U32,
    ESV_I64,
    ESV_U64,
    ESV_F16,
    ESV_BF16,
    ESV_F32,
    ESV_F64,
    ESV_C64,
    ESV_C128
} esv_dtype;

/* Operations and reductions. The comparisons come last. */
typedef enum {
    ESV_MUL,
    ESV_ADD,
    ESV_SUB,
    ESV_DIV,
    ESV_DIV_SATURATE,
    ESV_AND,
    ESV_OR,
    ESV_MIN,
    ESV_MAX,
    ESV_MIN_NUMBER,
    ESV_MAX_NUMBER,
    ESV_MEAN,
    ESV_EQ,
    ESV_NE,
    ESV_LT,
    ESV_LE,
    ESV_GT,
    ESV_GE
} esv_op;

/* A dense, row-major operand. */
typedef struct {
    esv_dtype dtype; /* as stored */
    esv_dtype cast;  /* what it is converted to; for the output, the accumulator */
    int rank;
    uint8_t letters[ESV_MAX_RANK]; /* the letter of each axis, by number */
} esv_operand;

/* One choice of sizes. */
typedef struct {
    uint64_t work;       /* roughly, the operations of one call */
    uint64_t effort;     /* terms that the reference may evaluate for one set of data */
    const size_t *sizes; /* by letter */
} esv_case;

typedef struct {
    const char *name;
    esv_op operation, reduction;
    bool accumulate, threads;
    int inputs;
    const esv_operand *operands; /* the inputs, then the output */
    int letters;
    const char *const *letter_names;
    size_t case_count;
    const esv_case *cases;
} esv_kernel;

/* Call one form of a kernel on its operands. */
typedef void (*esv_thunk)(int form, void *const *data, const size_t *sizes);

/* A way to reach the kernels: an instruction-set level, the public names or the inline forms. */
typedef struct {
    const char *name;
    bool built;
    int needs;               /* the level that the CPU must have */
    const esv_thunk *thunks; /* by kernel; NULL for one that is not tested this way */
    int form;
    bool repeats; /* on large problems it reaches the same code as an earlier level */
} esv_level;

typedef struct {
    size_t kernel_count;
    const esv_kernel *const *kernels;
    int level_count;
    const esv_level *levels;
    int (*cpu_runs)(int level);
    bool heap; /* whether kernels may call malloc */
} esv_suite;

extern const esv_suite esv_generated;

#endif
