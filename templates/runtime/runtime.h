/* How the run-time API gets from a checked expression to calls of kernels.
 *
 * A recipe, which is what an es_plan holds, is a row of the table, a step, or a chain of steps.
 * A step has one or two inputs, and gives some of its loops to a general kernel. An operand that
 * the kernel cannot take where it lies is staged: packed and converted, a block at a time. */
#ifndef ES_RUNTIME_H
#define ES_RUNTIME_H

#include CATALOGUE_HEADER

#if defined(__GNUC__) || defined(__clang__)
#define ES_OWN_FRAME __attribute__((noinline)) /* keeps its stack and registers from its caller */
#define ES_ANY_BYTES __attribute__((may_alias))
#else
#define ES_OWN_FRAME
#define ES_ANY_BYTES
#endif

/* gen/einsmith/emit/runtime.py counts the first two into the header's bound on the stack. */
enum { ES_STAGE_BYTES = 32768, ES_CHAIN_BYTES = 16384, ES_LINE_BYTES = 64 };

/* A tensor without its address. Strides count elements, and are 0 where the extent is 1. */
typedef struct {
    uintptr_t gap, reach; /* of an input: see es_may_meet */
    ptrdiff_t low, bytes; /* it lies within these bytes from its address; none if it is empty */
    es_dtype dtype;
    int16_t rank, dense;
    uint8_t loops[ES_MAX_RANK];
    ptrdiff_t shape[ES_MAX_RANK], strides[ES_MAX_RANK];
} es_operand;

/* A loop is summed if the output's stride is 0. */
typedef struct {
    ptrdiff_t extent;
    ptrdiff_t strides[ES_SIDES];
} es_loop;

static inline es_loop es_make_loop(ptrdiff_t extent, ptrdiff_t a, ptrdiff_t b, ptrdiff_t out)
{
    const es_loop loop = {extent, {a, b, out}};
    return loop;
}

typedef struct {
    int count;
    es_loop loops[ES_MAX_LOOPS];
} es_nest;

/* Some neighbouring loops of a nest, from the fastest, that a kernel sees as one. */
typedef struct {
    int first, count;
} es_group;

typedef struct {
    /* What to do. */
    int input_count, operation, accumulate;
    uint8_t dtypes[ES_SIDES]; /* as stored */
    uint8_t casts[2];
    /* How, as es_prepare_step decides. It may swap the inputs above, and reorders the nest. */
    uint8_t swapped;
    uint8_t staged;                 /* a bit for each side */
    uint8_t interleaved;            /* the outer loop, if not 0, for es_run_interleaved */
    uint8_t roles[ES_SIDES];        /* those of the form along which each side does move */
    uint8_t sizes[ES_SIDES];        /* bytes in an element, as the kernel takes it */
    uint16_t conversions[ES_SIDES]; /* kernels */
    es_variants kernels;
    int form;
    int grouped; /* the groups hold this many loops, and the rest are outer */
    es_group groups[ES_ROLES];
    ptrdiff_t numbers[ES_NUMBERS]; /* for whole groups, and the sides that are not staged */
    es_nest nest;
} es_step;

/* Links are numbered on from the inputs. Each input may be summed on its own before it is used. */
enum { ES_FIRST_LINK = ES_MAX_INPUTS, ES_MAX_LINKS = 2 * ES_MAX_INPUTS - 1, ES_NO_OPERAND = 255 };

typedef struct {
    uint64_t loops;  /* of its result */
    uint64_t offset; /* of that in the arena */
    uint8_t operands[2];
} es_link;

typedef struct {
    int count;
    uint64_t bytes; /* of the arena */
    es_link links[ES_MAX_LINKS];
} es_order;

/* A product of several inputs, two at a time. */
typedef struct {
    int input_count, loop_count;
    uint8_t casts[2];
    uint8_t layout[ES_MAX_LOOPS];   /* the loops from the fastest, in every intermediate result */
    uint64_t inputs[ES_MAX_INPUTS]; /* the loops of each */
    uint64_t result;
    es_order order;
} es_chain;

typedef enum {
    ES_WAY_CALL, /* one call of a kernel does it all */
    ES_WAY_SWAPPED_CALL,
    ES_WAY_STEP,
    ES_WAY_CHAIN,
    ES_WAY_ZEROS,
    ES_WAY_TRUE,
    ES_WAY_NOTHING
} es_way;

/* It holds no pointer into itself, so it may be copied. */
typedef struct ES_ANY_BYTES {
    const es_kernel *owner; /* es_kernels, once it is ready */
    es_way way;
    int input_count, first_input;
    int kernel; /* the one call's; or that of a step or a fill */
    es_caller call;
    es_function function;
    ptrdiff_t numbers[ES_MAX_LOOPS]; /* the one call's; or a chain's extents */
    es_operand out, inputs[ES_MAX_INPUTS];
    union {
        es_step step;
        es_chain chain;
    } work;
} es_recipe;

#ifdef __cplusplus
#define ES_ASSERT static_assert
#define ES_ALIGNMENT_OF alignof
#define ES_ON_A_LINE alignas(ES_LINE_BYTES)
#else
#define ES_ASSERT _Static_assert
#define ES_ALIGNMENT_OF _Alignof
#define ES_ON_A_LINE _Alignas(ES_LINE_BYTES)
#endif

ES_ASSERT(sizeof(es_recipe) <= sizeof(es_plan), "ES_PLAN_SIZE is too small");
ES_ASSERT(ES_ALIGNMENT_OF(es_recipe) <= ES_ALIGNMENT_OF(es_plan), "es_plan is not aligned enough");

#define es_describe HIDDEN(describe)
#define es_overlaps_itself HIDDEN(overlaps_itself)
#define es_overlap HIDDEN(overlap)
#define es_find_row HIDDEN(find_row)
#define es_simplify HIDDEN(simplify)
#define es_repeat HIDDEN(repeat)
#define es_invoke HIDDEN(invoke)
#define es_prepare_move HIDDEN(prepare_move)
#define es_sweep HIDDEN(sweep)
#define es_prepare_step HIDDEN(prepare_step)
#define es_run_step HIDDEN(run_step)
#define es_run_interleaved HIDDEN(run_interleaved)
#define es_find_order HIDDEN(find_order)
#define es_prepare_chain HIDDEN(prepare_chain)
#define es_prepare_link HIDDEN(prepare_link)
#define es_run_chain HIDDEN(run_chain)
#define es_prepare HIDDEN(prepare)

#if defined(__GNUC__) && !defined(_WIN32)
#pragma GCC visibility push(hidden)
#endif

/* Sets all of `operand` but its loops, gap and reach. False if the strides overflow. */
int es_describe(const es_tensor *tensor, es_operand *operand);

/* These are exact, but that they answer yes when the proof would take too long. */
int es_overlaps_itself(const es_operand *operand);
int es_overlap(const es_operand *x, const void *x_data, const es_operand *y, const void *y_data);

/* The most specialised kernel of the table that computes a problem on dense inputs, or 0. */
int es_find_row(const es_problem *problem, const es_operand *inputs);

/* Drops the loops of extent 1, and merges those that can be merged. */
void es_simplify(es_nest *nest);

/* Calls a general kernel for each index of `loop`. `sizes` are the bytes in each side's element. */
void es_repeat(int kernel, const es_loop *loop, const char *a, const char *b, char *out,
               const ptrdiff_t *numbers, const uint8_t *sizes);

/* The same, for just its own loops. */
void es_invoke(int kernel, const char *a, const char *b, char *out, const ptrdiff_t *numbers,
               const uint8_t *sizes);

/* Arranges a simplified nest for es_sweep to copy a to out, and returns the kernel for that. */
int es_prepare_move(es_nest *nest, es_dtype dtype);

/* Calls a kernel of one input all over a nest, whose first two loops are its n and its m. */
void es_sweep(int kernel, const es_nest *nest, const char *from, char *to, const uint8_t *sizes);

void es_prepare_step(es_step *step);
void es_run_step(const es_step *step, const void *a, const void *b, void *out);

/* Runs a batch of products, where some operands have the batch as their fastest axis. The inputs
 * are in the step's order. False, with nothing done, if it cannot have the heap that it needs. */
int es_run_interleaved(const es_step *step, const char *a, const char *b, char *out);

/* The links of a chain whose loops have these extents. The arena starts with `reserved` bytes. */
void es_find_order(const es_chain *chain, const ptrdiff_t *extents, uint64_t reserved,
                   es_order *order);

void es_prepare_chain(const es_problem *problem, es_recipe *recipe);

/* The step for one link. The last link writes the output, unless `to_arena` is set. */
void es_prepare_link(const es_recipe *recipe, const es_order *order, int link,
                     const ptrdiff_t *extents, int to_arena, int accumulate, es_step *step);
void es_run_chain(const es_recipe *recipe, const void *const *inputs, void *out);

/* Checks all but the tensors' addresses, and decides what to do. */
es_status es_prepare(const char *expr, const es_tensor *inputs, size_t count, const es_tensor *out,
                     es_recipe *recipe, es_report *why);

#if defined(__GNUC__) && !defined(_WIN32)
#pragma GCC visibility pop
#endif

static inline uint8_t es_size_of(es_dtype dtype)
{
    static const uint8_t bytes[ES_DTYPE_COUNT] = {1, 1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4, 8, 8, 16};
    return bytes[dtype];
}

static inline uint8_t es_working(es_dtype dtype)
{
    return (uint8_t)(dtype == ES_F16 || dtype == ES_BF16 ? ES_F32 : dtype);
}

static inline size_t es_magnitude(ptrdiff_t stride)
{
    return stride < 0 ? 0 - (size_t)stride : (size_t)stride;
}

/* Orders strides from the fastest, with 0, which does not move at all, last. */
static inline size_t es_slowness(ptrdiff_t stride)
{
    return es_magnitude(stride) - 1;
}

/* Whether, on one side, `outer` takes up where `inner` leaves off. */
static inline int es_continues(const es_loop *inner, const es_loop *outer, int side)
{
    return (size_t)inner->strides[side] * (size_t)inner->extent == (size_t)outer->strides[side];
}

static inline void es_swap_loops(es_nest *nest, int x, int y)
{
    if (x != y) {
        const es_loop held = nest->loops[x];
        nest->loops[x] = nest->loops[y];
        nest->loops[y] = held;
    }
}

/* Sorts the loops from `first` on, from the fastest on one side. */
static inline void es_sort_loops(es_nest *nest, int first, int side)
{
    const es_loop *loops = nest->loops;
    for (int i = first + 1; i < nest->count; i++)
        for (int j = i; j > first && es_slowness(loops[j].strides[side]) <
                                         es_slowness(loops[j - 1].strides[side]);
             j--)
            es_swap_loops(nest, j, j - 1);
}

/* Adds an operand's strides to a nest that still has the loops of its problem. */
static inline void es_add_strides(es_nest *nest, int side, const es_operand *operand)
{
    for (int axis = 0; axis < operand->rank; axis++)
        nest->loops[operand->loops[axis]].strides[side] += operand->strides[axis];
}

/* The kernel that a prepared step starts with. */
static inline int es_kernel_of(const es_step *step)
{
    return step->kernels.overwrite ? step->kernels.overwrite : step->kernels.accumulate;
}

/* Whether a prepared step is a plain copy, whose nest is ready for es_sweep. */
static inline int es_is_move(const es_step *step)
{
    return step->form >= ES_FORM_COPY && step->form <= ES_FORM_GATHER;
}

/* The product of the extents of a set of loops. */
static inline double es_volume(uint64_t loops, const ptrdiff_t *extents)
{
    double volume = 1;
    for (; loops; loops >>= 1, extents++)
        if (loops & 1)
            volume *= (double)*extents;
    return volume;
}

/* The whole cache lines that these elements take, in bytes. Many such numbers can be added. */
static inline uint64_t es_room_for(double elements, size_t size)
{
    const double bytes = elements * (double)size;
    const uint64_t bounded = bytes < 0x1p56 ? (uint64_t)bytes : (uint64_t)1 << 56;
    return (bounded + ES_LINE_BYTES - 1) / ES_LINE_BYTES * ES_LINE_BYTES;
}

/* The first whole cache line of some memory that has one to spare. */
static inline char *es_aligned(void *memory)
{
    return (char *)memory + (ES_LINE_BYTES - (uintptr_t)memory % ES_LINE_BYTES);
}

/* About half of a block's extent, in whole vectors while it is large. */
static inline ptrdiff_t es_halved(ptrdiff_t extent)
{
    const ptrdiff_t half = extent - extent / 2;
    return half > 16 ? (half + 15) / 16 * 16 : half;
}

#endif
