/* What the generated test files tell the test core: descriptors of kernels and ways to call them.
 * The core includes nothing of the library under test. */
#ifndef ESV_VECTORS_H
#define ESV_VECTORS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "function_list.h"

/* A program whose kernels have no matrix functions leaves out the files for those. */
#ifndef ESV_MATRICES
#define ESV_MATRICES 1
#endif

enum { ESV_MAX_LETTERS = 64, ESV_MAX_RANK = 16, ESV_MAX_OPERANDS = 256, ESV_MAX_LEVELS = 32 };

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

#define ESV_ENUMERATOR(name, ...) esv_function_##name,
typedef enum { ESV_FUNCTIONS(ESV_ENUMERATOR, ESV_ENUMERATOR, ESV_ENUMERATOR) } esv_function;

typedef uint64_t esv_letters; /* a set, with one bit for each letter */

/* Numbers of one dtype, packed into words from the low bits up, whatever the byte order. */
typedef const uint64_t *esv_packed;

/* The entries of a constant or of a structure. Those that are not listed are 0. */
typedef struct {
    size_t count;
    const uint64_t *positions; /* ascending, in row-major order; NULL if all are listed */
    esv_packed values;
    const uint64_t *read; /* a bit for each entry: whether it is read at run time; or NULL */
    bool whole;           /* whether the values are all whole numbers */
} esv_known;

typedef enum { ESV_INPUT, ESV_SCALAR, ESV_OUTPUT, ESV_CONSTANT, ESV_TEMPORARY } esv_role;

/* Of the last two axes. A Hermitian operand is complex, and its diagonal is real. */
typedef enum { ESV_GENERAL, ESV_SYMMETRIC, ESV_HERMITIAN } esv_symmetry;

enum { ESV_NONE = -1 };

/* The values of es_status that a kernel may return. */
enum {
    ESV_OK = 0,
    ESV_ERROR_INDEX = 7,
    ESV_ERROR_MEMORY = 8,
    ESV_ERROR_SINGULAR = 9,
    ESV_ERROR_REQUIRE = 10
};

typedef enum {
    ESV_INV,
    ESV_INV_SPD,
    ESV_INV_LOWER,
    ESV_INV_UPPER,
    ESV_PINV,
    ESV_CHOL,
    ESV_QR_R,
    ESV_DET
} esv_matrix_function;

typedef enum { ESV_WHOLE_PART, ESV_LOWER_PART, ESV_UPPER_PART } esv_part;

/* What an operand must be like for the kernel to run to its end. The last three are matrices. */
typedef enum {
    ESV_FREE,
    ESV_ASCENDING, /* it holds both bounds of ranges, as the row pointers of CSR do */
    ESV_POSITIVE,
    ESV_FULL_RANK,
    ESV_TRIANGULAR,
    ESV_DEFINITE
} esv_demand;

typedef struct {
    esv_demand demand;
    bool is_argument; /* a matrix function takes it just as it is passed */
    esv_part read;
    bool is_required;   /* the outcome of a `require` depends on it */
    esv_letters summed; /* along which products sum it as a matrix */
} esv_fit;

typedef struct {
    const char *name;
    esv_dtype dtype;
    esv_role role;
    int rank;
    /* Places in a case's sizes. A stride of ESV_NONE is the next axis's times its extent. */
    const int *extents, *strides;
    esv_symmetry symmetry;
    const esv_known *known;
    esv_packed fill; /* what lies outside it, or NULL */
    int version;     /* the last statement that writes it, or ESV_NONE */
    bool updated;    /* whether the result depends on what an output held before */
    /* The scalars, any of which forbids reading that if it is 0; then ESV_NONE. */
    const int *guards;
    esv_fit fit;
} esv_operand;

/* Part of a subscript: `times` a letter, or the value of a node, or else 1. */
typedef struct {
    int axis, letter, node;
    int64_t times;
} esv_term;

typedef enum {
    ESV_ELEMENT,
    ESV_LITERAL,
    ESV_OLD, /* the element that the statement is about to replace */
    ESV_CONVERSION,
    ESV_CALL,
    ESV_FOLD,        /* an operation on the arguments, reduced over some letters */
    ESV_AVERAGE,     /* its argument, a fold, over the number of that fold's terms */
    ESV_SELECTION,   /* the second argument where the first is not 0, and else the third */
    ESV_ARG_EXTREME, /* the first index at which the argument is its ESV_MIN or ESV_MAX */
    /* These have the terms of one subscript, and are i64. */
    ESV_POSITION, /* its value */
    ESV_DELTA,    /* 1 if that is 0, and else 0 */
    ESV_QUOTIENT,
    ESV_REMAINDER
} esv_kind;

/* One loop of a nest. Its bounds are ESV_POSITION nodes, or ESV_NONE for all of the letter. */
typedef struct {
    int letter, start, stop;
} esv_range;

typedef struct {
    int count;
    const esv_range *ranges; /* from the outermost */
} esv_nest;

/* Part of a formula. Its arguments come before it in the kernel's list. */
typedef struct {
    esv_kind kind;
    esv_dtype dtype;     /* of its value; an element is converted to this */
    esv_letters letters; /* on which that depends */
    bool reused;         /* whether its values are worth keeping */
    int count;
    const int *arguments;

    int operand;
    int version; /* the statement whose result an element shows, or ESV_NONE */
    bool direct; /* each subscript is just a letter */
    int parity;  /* 1 or -1 for a matrix that is split into even and odd halves, or else 0 */
    int term_count;
    const esv_term *terms;
    int64_t divisor;

    esv_packed literal;
    esv_function function; /* whose result may be off by `roundings` */
    bool linear;           /* it may move within a sum of products */

    /* A long product is written as several folds. The last one has the `span` of all their
     * summed letters, and answers for all their rounding. */
    esv_op operation, reduction;
    esv_letters summed, span;
    esv_nest nest;  /* over the summed letters, if some have bounds; always for ESV_ARG_EXTREME */
    bool loose;     /* the contract bounds the error, where otherwise it fixes the bits */
    bool unsettles; /* it also leaves open which NaN or infinity comes out */
    /* A term meets so many roundings, and one for each point of each of the `lengths`. */
    int roundings, length_count;
    const esv_letters *lengths;
} esv_node;

/* A subscript with an index operand, or the bound of a range. If it is outside its extent anywhere
 * in the nest, the kernel must return ESV_ERROR_INDEX. */
typedef struct {
    int node;         /* an ESV_POSITION */
    int extent;       /* a place in a case's sizes */
    bool is_bound;    /* so it may also equal the extent */
    bool is_optional; /* a range that is not in the nest may keep a kernel from it */
    esv_nest nest;
} esv_check;

/* Statements in a row that have one `number` at some depth run in that loop together. */
typedef struct {
    int letter, number;
    bool reverse;
} esv_for;

typedef enum { ESV_ASSIGNMENT, ESV_REQUIREMENT, ESV_MATRIX_FUNCTION } esv_purpose;

typedef struct {
    int target, value; /* nodes; the target's version is the one that this replaces */
    bool accumulate;   /* whether the value has an ESV_OLD in it */
    int depth;
    const int *loops; /* the target's letters but those of `fors`, in the order of its writes */
    esv_purpose purpose;

    /* All the writes to an operand within a `for` have one version: that of the last statement to
     * make them, which is their `holder`. It starts as the version `before`. */
    int for_count;
    const esv_for *fors; /* from the outermost */
    int holder, before;

    /* A matrix function's value is an element of its argument, at the letters `row` and `column`.
     * The first `batch` of the target's letters choose the matrix. */
    esv_matrix_function function;
    int row, column, batch;
} esv_statement;

/* A statement that leaves an output as a matrix function's value, or as that times right sides. */
typedef struct {
    int statement, matrix; /* and the statement of the function */
    int sides;             /* a node, or ESV_NONE */
    bool negated;          /* the output is minus that */
    bool as_passed;        /* the sides are an input, so no kernel can regroup them */
    int row, column;       /* the letters of the function's value */
    bool transposed;       /* whether it is `row` that is summed against the sides */
    int batch, depth;
    const int *loops; /* the letters of the batch, and then those that tell the sides apart */
} esv_result;

/* One choice of sizes. */
typedef struct {
    uint64_t work;       /* roughly, the operations of one call */
    uint64_t effort;     /* terms that the reference may evaluate for one set of data */
    const size_t *sizes; /* by letter, and then any other extents and strides */
} esv_case;

typedef struct {
    const char *name;
    bool threads;
    bool plain; /* it is what a pattern can say */
    bool drops; /* it may leave out a product with 0, even of an infinity */
    bool may_borrow, needs_scratch, reproducible;
    int operand_count, node_count, statement_count;
    const esv_operand *operands;
    const esv_node *nodes;
    const esv_statement *statements;
    int check_count, result_count;
    const esv_check *checks; /* bounds come before whatever is within them */
    const esv_result *results;
    int letters;
    const char *const *size_names; /* then NULL; "" for one that is not worth showing */
    size_t case_count;
    const esv_case *cases;
} esv_kernel;

/* Call one form of a kernel on its operands, and return its status, or 0 if it has none. */
typedef int (*esv_thunk)(int form, void *const *data, const size_t *sizes);

/* While this is set, the thunk of a kernel that takes a context gets an arena from it. It is given
 * the size that the kernel asks for, and may change that. */
extern void *(*esv_lend)(size_t *bytes);

/* While this has a function, such a thunk puts these in the context. */
typedef struct {
    void (*parallel_for)(void *pool, size_t count, void (*task)(void *data, size_t i), void *data);
    void *pool;
    size_t threads;
} esv_pool;
extern esv_pool esv_lent_pool;

/* While this is set, the thunk of a kernel that has a look-up calls what that returns. */
extern bool esv_looks_up;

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
    bool heap;        /* whether kernels may call malloc */
    unsigned flushes; /* a bit for each dtype whose subnormals some level may take for zero */
} esv_suite;

extern const esv_suite esv_generated;

#endif
