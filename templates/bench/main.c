/* Time each kernel and its plain loops. Samples of them take turns, so that a slow spell of the
 * machine touches all alike, and a low percentile is kept, since noise only ever adds time.
 *
 * Prints `level N`, `peak THREADS F32 F64` in flops a second, and for each kernel
 * `time NAME AGREES SECONDS...`, with the seconds that a call of each form takes, or else
 * `fails NAME STATUS` if it returns an error on all the data that are drawn.
 * The argument --no-peaks leaves out the peaks. */
#define _DEFAULT_SOURCE 1

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifdef _OPENMP
#include <omp.h>
#endif

#include "../test/fitting.h"
#include "../test/region.h"
#include "bench.h"

enum { MOST_SAMPLES = 512, ENOUGH_SAMPLES = 5, PEAK_SAMPLES = 60, CACHE_LINE = 64, PAGE = 4096 };

/* The most that all the sets of operands may take, since rotating must not push them out of the
 * first cache. A larger case lasts long enough to hide its latency, and has one set. */
enum { ROTATED_BYTES = 16 << 10 };

static const double sample_seconds = 2e-4; /* at least, so that reading the clock is lost in it */
static const double form_seconds = 0.03;
static const double patience_seconds = 0.6; /* for each form, beyond which fewer samples will do */

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static double peak(double (*burn)(size_t), int threads)
{
    double best = 0;
    for (int sample = 0; sample < PEAK_SAMPLES; sample++) {
        double flops = 0;
        const double start = now();
#ifdef _OPENMP
#pragma omp parallel for num_threads(threads) reduction(+ : flops)
#endif
        for (int thread = 0; thread < threads; thread++) {
            flops += burn(300000);
        }
        const double rate = flops / (now() - start);
        best = rate > best ? rate : best;
    }
    return best;
}

static void print_peak(int threads)
{
    const double single = peak(esv_burn_f32, threads);
    printf("peak %d %.6g %.6g\n", threads, single, peak(esv_burn_f64, threads));
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* A kernel with its operands. */
typedef struct {
    const esv_timed *timed;
    const esv_problem *problem;
    const esv_sets *sets;
    void *kept[ESV_MAX_OPERANDS]; /* old outputs, to put back before each call if it `restores` */
    bool restores;
    int error; /* of any call so far */
} bench;

static void call_form(bench *b, int form, size_t count)
{
    const int status = b->timed->repeat(form, b->sets, b->problem->sizes, count);
    b->error = status ? status : b->error;
}

static double seconds_a_call(bench *b, int form, size_t count)
{
    const double start = now();
    if (!b->restores) {
        call_form(b, form, count);
    }
    for (size_t call = 0; b->restores && call < count; call++) {
        for (int i = 0; i < b->timed->kernel->operand_count; i++) {
            if (b->kept[i]) {
                memcpy(b->sets->data[0][i], b->kept[i], b->problem->layouts[i].bytes);
            }
        }
        call_form(b, form, 1);
    }
    return (now() - start) / (double)count;
}

typedef struct {
    size_t calls; /* in each sample */
    double samples[MOST_SAMPLES];
} record;

/* The seconds that a call of each form takes. */
static void measure(bench *b, double *seconds)
{
    const int forms = b->timed->forms;
    record *records = esv_allocate((size_t)forms, sizeof *records);
    for (int form = 0; form < forms; form++) {
        size_t calls = 1;
        while (seconds_a_call(b, form, calls) * (double)calls < sample_seconds) {
            calls *= 2;
        }
        records[form].calls = calls;
    }
    const double start = now();
    size_t taken = 0;
    do {
        for (int form = 0; form < forms; form++) {
            const size_t calls = records[form].calls;
            /* Another form has just had the caches and the predictors, so warm them again. */
            if (calls > 1) {
                seconds_a_call(b, form, 1);
            }
            records[form].samples[taken] = seconds_a_call(b, form, calls);
        }
        taken++;
    } while (taken < MOST_SAMPLES &&
             now() - start < forms * (taken < ENOUGH_SAMPLES ? patience_seconds : form_seconds));
    for (int form = 0; form < forms; form++) {
        qsort(records[form].samples, taken, sizeof(double), ascending);
        seconds[form] = records[form].samples[taken / 10];
    }
    free(records);
}

static bool alike(const void *a, const void *b, size_t count, esv_dtype type, double tolerance)
{
    double largest = 0;
    double gap = 0;
    for (size_t i = 0; i < count; i++) {
        const esv_number x = esv_load(a, i, type);
        const esv_number y = esv_load(b, i, type);
        if (x.bits != y.bits || esv_is_finite(x) != esv_is_finite(y)) {
            return false;
        }
        if (esv_is_finite(x)) {
            const double own = esv_complex(x.re - y.re, x.im - y.im).mass;
            gap = own > gap ? own : gap;
            largest = x.mass > largest ? x.mass : largest;
        }
    }
    return gap <= largest * tolerance;
}

/* The operands, with a structure's own entries where it has them, as the loops need. */
static void fill(const esv_problem *problem, void *const *data, esv_data kind)
{
    uint64_t state = 1;
    for (int i = 0; i < problem->kernel->operand_count; i++) {
        const esv_layout *layout = &problem->layouts[i];
        const esv_dtype type = layout->operand->dtype;
        if (layout->bytes) {
            void *dense = esv_allocate(layout->elements, esv_size(type));
            esv_fill(dense, problem, i, kind, &state);
            for (size_t e = 0; layout->operand->known && e < layout->elements; e++) {
                esv_number x;
                if (esv_is_known(layout, e, &x)) {
                    esv_store(dense, e, type, x);
                }
            }
            esv_scatter(layout, data[i], dense);
            free(dense);
        }
    }
}

/* Small integers keep denormals away, but would make matrices singular and recurrences overflow. */
static esv_data usual_data(const esv_problem *problem)
{
    return problem->staged ? ESV_RANDOM : ESV_SMALL;
}

static bool has_moderate_outputs(const esv_problem *problem, void *const *data)
{
    bool all = true;
    for (int i = 0; i < problem->kernel->operand_count; i++) {
        const esv_operand *operand = &problem->kernel->operands[i];
        const size_t count = problem->layouts[i].bytes / esv_size(operand->dtype);
        for (size_t e = 0; operand->role == ESV_OUTPUT && e < count; e++) {
            all &= esv_load(data[i], e, operand->dtype).mass < 0x1p20;
        }
    }
    return all;
}

/* Choose an attempt at fitting data on which the kernel runs to its end, with moderate results if
 * any gives those. Returns its error if there is none. */
static int choose_attempt(const esv_timed *timed, esv_problem *problem, const esv_sets *sets)
{
    int error = ESV_OK;
    int first = ESV_NONE;
    for (int attempt = 0; attempt < (problem->staged ? ESV_ATTEMPTS : 1); attempt++) {
        problem->attempt = attempt;
        fill(problem, sets->data[0], usual_data(problem));
        error = timed->repeat(0, sets, problem->sizes, 1);
        if (!error && (!problem->staged || has_moderate_outputs(problem, sets->data[0]))) {
            return ESV_OK;
        }
        first = !error && first == ESV_NONE ? attempt : first;
    }
    problem->attempt = first;
    return first == ESV_NONE ? error : ESV_OK;
}

/* Whether the other forms do the kernel's job. Small integers would hide a difference in rounding,
 * so they serve only for the rough check that like is timed against like. */
static bool agrees(const esv_timed *timed, const esv_problem *problem, const esv_sets *sets)
{
    const bool exact = timed->agreement == ESV_SAME_BITS;
    void *const *data = sets->data[0];
    void *first[ESV_MAX_OPERANDS] = {0};
    bool same = true;
    for (int form = 0; form < timed->forms; form++) {
        fill(problem, data, exact ? ESV_RANDOM : usual_data(problem));
        timed->repeat(form, sets, problem->sizes, 1);
        for (int i = 0; i < timed->kernel->operand_count; i++) {
            const esv_operand *operand = &timed->kernel->operands[i];
            const size_t bytes = problem->layouts[i].bytes;
            const size_t count = bytes / esv_size(operand->dtype);
            if (operand->role == ESV_OUTPUT && form == 0) {
                first[i] = memcpy(esv_allocate(bytes, 1), data[i], bytes);
            } else if (operand->role == ESV_OUTPUT) {
                same &= alike(first[i], data[i], count, operand->dtype, exact ? 0 : 1.0 / 64);
            }
        }
    }
    for (int i = 0; i < timed->kernel->operand_count; i++) {
        free(first[i]);
    }
    return same;
}

/* Calls that update an operand may drift, until they fail. Each then starts afresh. */
static void print_seconds(bench *b, size_t distinct_sets)
{
    const esv_kernel *kernel = b->timed->kernel;
    const bool same =
        b->timed->agreement == ESV_UNCOMPARED || agrees(b->timed, b->problem, b->sets);
    for (size_t set = 0; set < distinct_sets; set++) {
        fill(b->problem, b->sets->data[set], usual_data(b->problem));
    }
    for (int i = 0; b->problem->staged && i < kernel->operand_count; i++) {
        const size_t bytes = b->problem->layouts[i].bytes;
        if (kernel->operands[i].updated) {
            b->kept[i] = memcpy(esv_allocate(bytes, 1), b->sets->data[0][i], bytes);
        }
    }
    double *seconds = esv_allocate((size_t)b->timed->forms, sizeof *seconds);
    measure(b, seconds);
    if (b->error) {
        b->restores = true;
        b->error = ESV_OK;
        measure(b, seconds);
    }
    printf("time %s %d", kernel->name, same && !b->error);
    for (int form = 0; form < b->timed->forms; form++) {
        printf(" %.6g", seconds[form]);
    }
    printf("\n");
    free(seconds);
    for (int i = 0; i < kernel->operand_count; i++) {
        free(b->kept[i]);
    }
}

static void print_time(const esv_timed *timed)
{
    const esv_kernel *kernel = timed->kernel;
    esv_problem problem = esv_problem_new(kernel, kernel->cases->sizes);
    /* One block, so that the operands' places in the cache do not vary from run to run. */
    size_t offsets[ESV_MAX_OPERANDS + 1] = {0};
    for (int i = 0; i < kernel->operand_count; i++) {
        offsets[i + 1] = offsets[i] + (problem.layouts[i].bytes / CACHE_LINE + 1) * CACHE_LINE;
    }
    const size_t set_bytes = offsets[kernel->operand_count];
    const size_t distinct = set_bytes <= ROTATED_BYTES / ESV_SETS ? ESV_SETS : 1;
    char *block = esv_allocate(distinct * set_bytes + PAGE, 1);
    char *aligned = block + (0 - (uintptr_t)block) % PAGE;
    esv_sets sets = {0};
    for (size_t set = 0; set < ESV_SETS; set++) {
        for (int i = 0; i < kernel->operand_count; i++) {
            sets.data[set][i] = aligned + set % distinct * set_bytes + offsets[i];
        }
    }
    const int error = choose_attempt(timed, &problem, &sets);
    if (error) {
        printf("fails %s %d\n", kernel->name, error);
    } else {
        print_seconds(&(bench){.timed = timed, .problem = &problem, .sets = &sets}, distinct);
    }
    (void)fflush(stdout);
    free(block);
    esv_problem_free(&problem);
}

int main(int argc, char **argv)
{
    printf("level %d\n", esv_timed_level());
    if (argc < 2 || strcmp(argv[1], "--no-peaks") != 0) {
        print_peak(1);
#ifdef _OPENMP
        if (omp_get_max_threads() > 1) {
            print_peak(omp_get_max_threads());
        }
#endif
    }
    for (const esv_timed *timed = esv_timed_kernels; timed->kernel; timed++) {
        print_time(timed);
    }
    return 0;
}
