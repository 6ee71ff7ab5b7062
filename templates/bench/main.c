/* Time each kernel and its plain loops. Samples of them take turns, so that a slow spell of the
 * machine touches all alike, and a low percentile is kept, since noise only ever adds time.
 *
 * Prints `level N`, `peak THREADS F32 F64` in flops a second, and for each kernel
 * `time NAME AGREES SECONDS...`, with the seconds that a call of each form takes. */
#define _DEFAULT_SOURCE 1

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifdef _OPENMP
#include <omp.h>
#endif

#include "../test/data.h"
#include "../test/region.h"
#include "bench.h"

enum { MOST_SAMPLES = 512, FEWEST_SAMPLES = 3, PEAK_SAMPLES = 60, CACHE_LINE = 64 };

static const double sample_seconds = 2e-4; /* at least, so that reading the clock is lost in it */
static const double kernel_seconds = 0.1;
static const double patience_seconds = 2; /* beyond which fewer samples will do */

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

static double seconds_a_call(const esv_timed *timed, int form, void *const *data, size_t count)
{
    const double start = now();
    timed->repeat(form, data, timed->kernel->cases->sizes, count);
    return (now() - start) / (double)count;
}

static void measure(const esv_timed *timed, void *const *data, double *seconds)
{
    const int forms = timed->forms;
    static double samples[ESV_MAX_FORMS][MOST_SAMPLES];
    size_t counts[ESV_MAX_FORMS] = {0};
    for (int form = 0; form < forms; form++) {
        counts[form] = 1;
        while (seconds_a_call(timed, form, data, counts[form]) * (double)counts[form] <
               sample_seconds) {
            counts[form] *= 2;
        }
    }
    const double start = now();
    size_t taken = 0;
    do {
        for (int form = 0; form < forms; form++) {
            /* Another form has just had the caches and the predictors, so warm them again. */
            if (counts[form] > 1) {
                seconds_a_call(timed, form, data, 1);
            }
            samples[form][taken] = seconds_a_call(timed, form, data, counts[form]);
        }
        taken++;
    } while (taken < MOST_SAMPLES &&
             now() - start < (taken < FEWEST_SAMPLES ? patience_seconds : kernel_seconds));
    for (int form = 0; form < forms; form++) {
        qsort(samples[form], taken, sizeof **samples, ascending);
        seconds[form] = samples[form][taken / 10];
    }
}

static bool alike(const void *a, const void *b, size_t count, esv_dtype type)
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
    return gap <= largest / 64;
}

/* Small integers, with a structure's own entries where it has them, as the loops need. */
static void fill(const esv_problem *problem, void *const *data)
{
    uint64_t state = 1;
    for (int i = 0; i < problem->kernel->operand_count; i++) {
        const esv_layout *layout = &problem->layouts[i];
        const esv_dtype type = layout->operand->dtype;
        if (layout->bytes) {
            void *dense = esv_allocate(layout->elements, esv_size(type));
            esv_fill(dense, problem, i, ESV_SMALL, &state);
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

/* Whether the loops do the kernel's job: a rough check that like is timed against like. */
static bool agrees(const esv_timed *timed, const esv_problem *problem, void *const *data)
{
    void *first[ESV_MAX_OPERANDS] = {0};
    bool same = true;
    for (int form = 0; form < timed->forms; form++) {
        fill(problem, data);
        timed->repeat(form, data, problem->sizes, 1);
        for (int i = 0; i < timed->kernel->operand_count; i++) {
            const esv_operand *operand = &timed->kernel->operands[i];
            const size_t bytes = problem->layouts[i].bytes;
            if (operand->role == ESV_OUTPUT && form == 0) {
                first[i] = memcpy(esv_allocate(bytes, 1), data[i], bytes);
            } else if (operand->role == ESV_OUTPUT) {
                same &= alike(first[i], data[i], bytes / esv_size(operand->dtype), operand->dtype);
            }
        }
    }
    for (int i = 0; i < timed->kernel->operand_count; i++) {
        free(first[i]);
    }
    return same;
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
    char *block = esv_allocate(offsets[kernel->operand_count] + 4096, 1);
    void *data[ESV_MAX_OPERANDS] = {0};
    for (int i = 0; i < kernel->operand_count; i++) {
        data[i] = block + (0 - (uintptr_t)block) % 4096 + offsets[i];
    }
    const bool same = !timed->whole || agrees(timed, &problem, data);
    fill(&problem, data);
    double seconds[ESV_MAX_FORMS] = {0};
    measure(timed, data, seconds);
    printf("time %s %d", kernel->name, same);
    for (int form = 0; form < timed->forms; form++) {
        printf(" %.6g", seconds[form]);
    }
    printf("\n");
    (void)fflush(stdout);
    free(block);
    esv_problem_free(&problem);
}

int main(void)
{
    printf("level %d\n", esv_timed_level());
    print_peak(1);
#ifdef _OPENMP
    if (omp_get_max_threads() > 1) {
        print_peak(omp_get_max_threads());
    }
#endif
    for (const esv_timed *timed = esv_timed_kernels; timed->kernel; timed++) {
        print_time(timed);
    }
    return 0;
}
