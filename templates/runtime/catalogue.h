/* The kernels that the run-time API can call, and the tables that lead to them.
 * gen/einsmith/api/catalogue.py chooses them. Kernel 0 stands for none. */
#ifndef ES_CATALOGUE_H
#define ES_CATALOGUE_H

#include EXPR_HEADER

/* A general kernel has up to three operands and three loops. Only k is summed. */
enum { ES_A, ES_B, ES_OUT, ES_SIDES };
enum { ES_ROLE_M, ES_ROLE_N, ES_ROLE_K, ES_ROLES };

/* Its sizes and strides travel in one array: a size for each role, then each side's strides. */
enum { ES_NUMBERS = ES_ROLES + ES_SIDES * ES_ROLES };
#define ES_STRIDE(side, role) (ES_ROLES + ES_ROLES * (side) + (role))

/* A contraction has a group of loops for each role, from the fastest. Its array is laid out in the
 * same way, with a group's numbers in place of each one. */
enum { ES_GROUP_LOOPS = 3 };

enum {
    ES_FORM_MAP,          /* n,n->n */
    ES_FORM_SCALAR_LEFT,  /* ,n->n */
    ES_FORM_SCALAR_RIGHT, /* n,->n */
    ES_FORM_CONVERT,      /* n->n */
    ES_FORM_COPY,         /* mn->mn */
    ES_FORM_TRANSPOSE,    /* nm->mn */
    ES_FORM_GATHER,       /* mn->mn, on any strides */
    ES_FORM_MATMUL,       /* mk,kn->mn */
    ES_FORM_MATVEC,       /* mk,k->m */
    ES_FORM_VECMAT,       /* k,kn->n */
    ES_FORM_DOT,          /* k,k-> */
    ES_FORM_ROW_DOTS,     /* mk,mk->m */
    ES_FORM_COLUMN_DOTS,  /* kn,kn->n */
    ES_FORM_SUM,          /* k-> */
    ES_FORM_ROW_SUMS,     /* mk->m */
    ES_FORM_COLUMN_SUMS,  /* kn->n */
    ES_FORM_CONTRACTION,  /* mk,kn->mn, with several loops for each, on any strides */
    ES_FORMS
};

typedef struct {
    uint8_t roles[ES_SIDES]; /* a bit for each role with which the side moves */
    uint8_t unit[ES_SIDES];  /* the bit, if any, of the role along which its stride must be 1 */
    uint8_t by_rows;         /* the kernel has no m, and is called once for each */
} es_form;

/* A caller gives a kernel back its true type, and picks its arguments from `numbers`. */
typedef void (*es_function)(void);
typedef es_status (*es_caller)(es_function kernel, const void *const *inputs, void *out,
                               const ptrdiff_t *numbers);

typedef struct {
    const char *name;
    es_caller call;
    int form; /* ES_FORMS for one of the table's rows, whose numbers are its loops' extents */
} es_kernel;

typedef struct {
    uint16_t kernel, swapped;
} es_map_entry;

/* A kernel that sums. Where there is none that overwrites, the output is cleared first. */
typedef struct {
    uint16_t overwrite, accumulate;
} es_variants;

/* A product that converts its inputs by itself. */
typedef struct {
    uint8_t form, a, b, work; /* the form ES_FORMS ends the table */
    es_variants kernels;
} es_mixed_entry;

/* The working types of an operation's inputs: a dtype for both, or one of these. */
enum { ES_I64_WITH_U64 = ES_DTYPE_COUNT, ES_U64_WITH_I64, ES_TYPE_SLOTS };

typedef struct {
    uint16_t moves[ES_DTYPE_COUNT][ES_FORMS];
    uint16_t loads[ES_DTYPE_COUNT][ES_DTYPE_COUNT];  /* [as stored][cast], to its working type */
    uint16_t stores[ES_DTYPE_COUNT][ES_DTYPE_COUNT]; /* [as computed][result] */
    es_map_entry maps[ES_OP_MAX_NUMBER + 1][ES_TYPE_SLOTS][ES_FORM_SCALAR_RIGHT + 1];
    es_variants sums[ES_DTYPE_COUNT][ES_FORMS];
} es_tables;

/* The table's rows, as a tree. Under the root are their patterns with their dtypes; under a
 * pattern, which of its sizes are fixed, from the most; under that, the sizes, each of which
 * has a kernel as its `first`. The children of a node are sorted by key, but for a pattern's. */
typedef struct {
    uint32_t key; /* where it starts in es_row_keys */
    uint32_t first, count;
} es_row_node;

#define es_forms HIDDEN(forms)
#define es_kernels HIDDEN(kernels)
#define es_catalogue HIDDEN(catalogue)
#define es_mixed HIDDEN(mixed)
#define es_row_nodes HIDDEN(row_nodes)
#define es_row_keys HIDDEN(row_keys)
#define es_functions HIDDEN(functions)
#define es_borrow HIDDEN(borrow)
#define es_give_back HIDDEN(give_back)

#if defined(__GNUC__) && !defined(_WIN32)
#pragma GCC visibility push(hidden)
#endif

extern const es_form es_forms[ES_FORMS];
extern const es_kernel es_kernels[];
extern const es_tables es_catalogue;
extern const es_mixed_entry es_mixed[];
extern const es_row_node es_row_nodes[];
extern const int64_t es_row_keys[];

/* The function of each kernel, for this CPU. */
const es_function *es_functions(void);

/* As malloc and free. In a library without a heap, es_borrow always fails. */
void *es_borrow(size_t bytes);
void es_give_back(void *memory);

#if defined(__GNUC__) && !defined(_WIN32)
#pragma GCC visibility pop
#endif

#endif
