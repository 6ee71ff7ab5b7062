/* A suite whose levels are one matrix product with a different fault each, or none.
 * test_faults.py says how the core must report them. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "../../templates/test/region.h"
#include "../../templates/test/vectors.h"

#ifdef _OPENMP
#include <omp.h>
#endif

#define FAULTS(X)                                                                                  \
    X(none)                                                                                        \
    X(other_order)                                                                                 \
    X(reads_past_a)                                                                                \
    X(reads_before_b)                                                                              \
    X(writes_past_out)                                                                             \
    X(writes_to_a)                                                                                 \
    X(reads_out)                                                                                   \
    X(skips_one_element)                                                                           \
    X(one_wrong_element)                                                                           \
    X(loses_precision)                                                                             \
    X(skips_zeros)                                                                                 \
    X(spreads_nan)                                                                                 \
    X(depends_on_alignment)                                                                        \
    X(depends_on_threads)                                                                          \
    X(wrong_in_parallel)                                                                           \
    X(depends_on_pool)                                                                             \
    X(reenters_pool)                                                                               \
    X(needs_heap)                                                                                  \
    X(leaks)                                                                                       \
    X(nothing_for_empty_sum)                                                                       \
    X(needs_pointers)                                                                              \
    X(aborts)                                                                                      \
    X(lacking_in_cpu)

#define NUMBER(name) name,
enum { FAULTS(NUMBER) FAULT_COUNT };

static float coarse(float x)
{
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    bits &= ~UINT32_C(0xff);
    memcpy(&x, &bits, sizeof x);
    return x;
}

static float dot(int fault, const float *a, const float *b, size_t k, size_t n)
{
    bool backwards = fault == other_order || (fault == depends_on_alignment && (uintptr_t)b % 64);
    backwards |= fault == depends_on_pool && esv_lent_pool.threads > 1;
#ifdef _OPENMP
    backwards |= fault == depends_on_threads && omp_get_max_threads() == 3;
    backwards |= fault == wrong_in_parallel && omp_get_thread_num() == 1;
#endif
    float sum = 0;
    for (size_t step = 0; step < k; step++) {
        const size_t p = backwards ? k - 1 - step : step;
        if (fault != skips_zeros || a[p] != 0) {
            sum += (fault == loses_precision ? coarse(a[p]) : a[p]) * b[p * n];
        }
    }
    return sum;
}

/* A task that hands the pool another, if it is given any data. */
static void nest(void *data, size_t i)
{
    (void)i;
    if (data) {
        esv_lent_pool.parallel_for(esv_lent_pool.pool, 1, nest, NULL);
    }
}

static void misbehave(int fault, float *a, const float *b, float *out, size_t m, size_t k, size_t n)
{
    const volatile float *watched_a = a;
    const volatile float *watched_b = b;
    if (fault == reads_past_a) {
        (void)watched_a[m * k];
    } else if (fault == reads_before_b) {
        (void)watched_b[-1];
    } else if (fault == writes_past_out && (uintptr_t)out % 4096 == 0) {
        out[m * n] = 0; /* where there is only a canary to see it */
    } else if (fault == writes_to_a) {
        a[0] = watched_a[0];
    } else if (fault == spreads_nan) {
        out[0] += 0 * a[m * k - 1];
    } else if (fault == reenters_pool && esv_lent_pool.parallel_for) {
        esv_lent_pool.parallel_for(esv_lent_pool.pool, 1, nest, out);
    } else if (fault == leaks) {
        (void)esv_malloc(1);
    } else if (fault == aborts) {
        abort();
    }
}

static int product(int fault, void *const *data, const size_t *sizes)
{
    const size_t m = sizes[0];
    const size_t k = sizes[1];
    const size_t n = sizes[2];
    float *a = data[0];
    const float *b = data[1];
    float *out = data[2];
    void *scratch = esv_malloc(64);
    const bool gives_up = (fault == needs_heap && !scratch) || (fault == needs_pointers && !a) ||
                          (fault == nothing_for_empty_sum && k == 0);
    esv_free(scratch);
    for (size_t i = 0; i < m * n && !gives_up; i++) {
        /* This element is only in the case that is sampled, and far from its edges. */
        const bool odd_one = i == 77 * n + 45;
        const float sum = k ? dot(fault, a + i / n * k, b + i % n, k, n) : 0;
        if (fault != skips_one_element || !odd_one) {
            out[i] = fault == reads_out ? 0 * out[i] + sum : sum;
            out[i] += fault == one_wrong_element && odd_one ? 1 : 0;
        }
    }
    if (m && k && n) {
        misbehave(fault, a, b, out, m, k, n);
    }
    return 0;
}

static const int dense[] = {ESV_NONE, ESV_NONE};

#define OPERAND(text, its_role, row, column, statement)                                            \
    {                                                                                              \
        .name = (text), .dtype = ESV_F32, .role = (its_role), .rank = 2,                           \
        .extents = (const int[]){row, column}, .strides = dense, .version = (statement)            \
    }
static const esv_operand operands[] = {OPERAND("a", ESV_INPUT, 0, 1, ESV_NONE),
                                       OPERAND("b", ESV_INPUT, 1, 2, ESV_NONE),
                                       OPERAND("out", ESV_OUTPUT, 0, 2, 0)};

#define ELEMENT(number, row, column)                                                               \
    {                                                                                              \
        .kind = ESV_ELEMENT, .dtype = ESV_F32, .letters = 1 << (row) | 1 << (column),              \
        .operand = (number), .version = ESV_NONE, .direct = true, .term_count = 2,                 \
        .terms = (const esv_term[]){{0, row, ESV_NONE, 1}, {1, column, ESV_NONE, 1}},              \
    }
static const esv_node nodes[] = {ELEMENT(0, 0, 1),
                                 ELEMENT(1, 1, 2),
                                 ELEMENT(2, 0, 2),
                                 {.kind = ESV_FOLD,
                                  .dtype = ESV_F32,
                                  .letters = 5,
                                  .count = 2,
                                  .arguments = (const int[]){0, 1},
                                  .operation = ESV_MUL,
                                  .reduction = ESV_ADD,
                                  .summed = 2,
                                  .span = 2,
                                  .loose = true,
                                  .length_count = 1,
                                  .lengths = (const esv_letters[]){2}}};

static const esv_case cases[] = {
    {0, 1000, (const size_t[]){2, 0, 3}},
    {105, 10000, (const size_t[]){3, 7, 5}},
    {4000, 100000, (const size_t[]){40, 5, 20}},
    {90000, 1, (const size_t[]){150, 6, 100}},
};

static const esv_kernel kernel = {
    .name = "product",
    .threads = true,
    .plain = true,
    .operand_count = 3,
    .node_count = 4,
    .statement_count = 1,
    .operands = operands,
    .nodes = nodes,
    .statements =
        &(const esv_statement){.target = 2, .value = 3, .depth = 2, .loops = (const int[]){0, 2}},
    .letters = 3,
    .size_names = (const char *const[]){"m", "k", "n", NULL},
    .case_count = sizeof cases / sizeof *cases,
    .cases = cases,
};

static int cpu_runs(int level)
{
    return level == 0;
}

static const esv_thunk thunks[] = {product};

#define LEVEL(name) {#name, true, (name) == lacking_in_cpu, thunks, name, false},
static const esv_level levels[] = {FAULTS(LEVEL)};

const esv_suite esv_generated = {
    1, (const esv_kernel *const[]){&kernel}, FAULT_COUNT, levels, cpu_runs, true, 0};
