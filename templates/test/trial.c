/* Each case is run on several kinds of data, and each of those in several settings. The first
 * setting is compared with the reference, and the others with the first, bit for bit. The output
 * is poisoned differently each time, so an element that is read or left unwritten shows even
 * where the reference only samples. */
#include "trial.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef _OPENMP
#include <omp.h>
#endif

#include "isolate.h"
#include "region.h"
#include "sample.h"

typedef enum { AT_END, AT_START, ODD, IN_PARALLEL, NO_HEAP, SETTINGS } setting;

static const char *const setting_names[] = {"operands before a guard page",
                                            "operands after a guard page", "odd alignment",
                                            "inside a parallel region", "malloc failing"};

/* From this much work on, a case is tried in fewer settings. */
enum { HEAVY = 1 << 20 };
enum { FEW_CASES = 8 };

typedef struct {
    const esv_suite *suite;
    size_t kernel;
    esv_record *record;
    const esv_case *chosen;
    esv_problem problem;
    esv_region regions[ESV_MAX_OPERANDS];
    void *data[ESV_MAX_OPERANDS];
    void *old;
    void *first[ESV_MAX_LEVELS];    /* each level's output in the first setting */
    bool allocates[ESV_MAX_LEVELS]; /* whether it has called malloc at these sizes */
    esv_sample sample;
} trial;

static void append_list(char *text, size_t capacity, const char *format, va_list arguments)
{
    const size_t used = strlen(text);
    (void)vsnprintf(text + used, capacity - used, format, arguments);
}

static void append(char *text, size_t capacity, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    append_list(text, capacity, format, arguments);
    va_end(arguments);
}

void esv_fail(esv_record *record, int level, const char *format, ...)
{
    esv_verdict *verdict = &record->verdicts[level];
    verdict->outcome = ESV_FAIL;
    (void)snprintf(verdict->why, sizeof verdict->why, "%s: ", record->situation);
    va_list arguments;
    va_start(arguments, format);
    append_list(verdict->why, sizeof verdict->why, format, arguments);
    va_end(arguments);
}

static void fail_element(trial *t, int level, size_t element, const void *got, const char *expected)
{
    const esv_operand *output = t->problem.output;
    size_t at[ESV_MAX_LETTERS];
    char place[256] = "";
    char value[64];
    esv_locate(&t->problem, element, at);
    for (int axis = 0; axis < output->rank; axis++) {
        append(place, sizeof place, axis ? ",%lu" : "%lu",
               (unsigned long)at[output->letters[axis]]);
    }
    esv_format(value, sizeof value, esv_load(got, element, output->dtype), output->dtype);
    esv_fail(t->record, level, "out[%s]: expected %s, got %s", place, expected, value);
}

static int threads_in(setting s)
{
    return s == AT_END ? 1 : s == AT_START ? 3 : 2;
}

static bool is_threaded(const esv_kernel *kernel)
{
#ifdef _OPENMP
    return kernel->threads;
#else
    (void)kernel;
    return false;
#endif
}

static void describe(trial *t, setting s)
{
    const esv_kernel *kernel = t->problem.kernel;
    char *text = t->record->situation;
    const size_t capacity = sizeof t->record->situation;
    text[0] = '\0';
    for (int letter = 0; letter < kernel->letters; letter++) {
        append(text, capacity, "%s=%lu%s", kernel->letter_names[letter],
               (unsigned long)t->problem.sizes[letter], letter + 1 < kernel->letters ? " " : ", ");
    }
    append(text, capacity, "%s, %s", esv_data_name(t->sample.data), setting_names[s]);
    if (is_threaded(kernel)) {
        append(text, capacity, ", threads=%d", threads_in(s));
    }
}

/* Move the operands to where a setting wants them, and make the inputs read-only. */
static void arrange(trial *t, setting s)
{
    const esv_kernel *kernel = t->problem.kernel;
    for (int i = 0; i <= kernel->inputs; i++) {
        esv_region *region = &t->regions[i];
        const size_t odd = (size_t)(2 * (i % 4) + 1) * esv_alignment(kernel->operands[i].dtype);
        if (s == AT_START || s == ODD) {
            esv_region_protect(region, true);
            esv_region_place(region, s == ODD ? odd : 0);
        }
        if (i < kernel->inputs) {
            esv_region_protect(region, false);
        }
        t->data[i] = region->bytes || s == AT_END ? region->data : NULL;
        t->record->operands[i] = t->data[i];
        t->record->bytes[i] = region->bytes;
    }
    describe(t, s);
}

static void prepare_output(const trial *t, void *output, setting s)
{
    /* 0xff makes NaN of every float. No two of these are the same, or a valid bool. */
    static const unsigned char poisons[] = {0xff, 0x5a, 0xc3, 0x66, 0x99};
    const size_t bytes = t->regions[t->problem.kernel->inputs].bytes;
    if (t->old) {
        memcpy(output, t->old, bytes);
    } else {
        memset(output, poisons[s], bytes);
    }
}

/* Call the kernel. In a parallel region, a second thread calls it too, to write `twin`. */
static void call(trial *t, int level, setting s, void *twin)
{
    const esv_level *way = &t->suite->levels[level];
    const esv_thunk thunk = way->thunks[t->kernel];
    esv_kernel_heap = (esv_heap){.refuse = s == NO_HEAP};
    t->record->running = level;
#ifdef _OPENMP
    omp_set_num_threads(threads_in(s));
#endif
    if (twin) {
#ifdef _OPENMP
#pragma omp parallel for num_threads(2) schedule(static, 1)
#endif
        for (int caller = 0; caller < 2; caller++) {
            void *data[ESV_MAX_OPERANDS];
            memcpy(data, t->data, sizeof data);
            if (caller) {
                data[t->problem.kernel->inputs] = twin;
            }
            thunk(way->form, data, t->problem.sizes);
        }
    } else {
        thunk(way->form, t->data, t->problem.sizes);
    }
    t->record->running = -1;
}

static void check_values(trial *t, int level, const void *got, const void *peer)
{
    esv_expected wrong;
    if (esv_sample_refutes(&t->sample, got, peer, &wrong)) {
        char expected[256];
        esv_format_expected(expected, sizeof expected, &wrong, t->problem.output->dtype);
        fail_element(t, level, wrong.element, got, expected);
    }
}

static void check_same_bits(trial *t, int level, const unsigned char *got)
{
    const esv_dtype type = t->problem.output->dtype;
    const unsigned char *first = t->first[level];
    if (memcmp(got, first, t->regions[t->problem.kernel->inputs].bytes) != 0) {
        size_t byte = 0;
        while (got[byte] == first[byte]) {
            byte++;
        }
        const size_t element = byte / esv_size(type);
        char expected[256];
        esv_format(expected, sizeof expected, esv_load(first, element, type), type);
        append(expected, sizeof expected, " (the bits of an earlier call on the same data)");
        fail_element(t, level, element, got, expected);
    }
}

static bool is_open(const trial *t, int level)
{
    return t->record->verdicts[level].outcome == ESV_OPEN;
}

/* The output of the nearest level before this one that has not failed, if there is one. */
static const void *peer_of(const trial *t, int level)
{
    while (--level >= 0) {
        if (is_open(t, level)) {
            return t->first[level];
        }
    }
    return NULL;
}

static void try_level(trial *t, int level, setting s)
{
    esv_region *output = &t->regions[t->problem.kernel->inputs];
    void *twin = s == IN_PARALLEL ? esv_allocate(output->bytes, 1) : NULL;
    if (twin) {
        prepare_output(t, twin, s);
    }
    prepare_output(t, output->data, s);
    call(t, level, s, twin);
    t->allocates[level] |= esv_kernel_heap.requests > 0;

    ptrdiff_t where;
    if (esv_region_damaged(output, &where)) {
        esv_fail(t->record, level, "wrote to byte %ld of out, which has %lu bytes", (long)where,
                 (unsigned long)output->bytes);
    } else if (t->allocates[level] && !t->suite->heap) {
        esv_fail(t->record, level, "called malloc, although the table has heap = false");
    } else if (esv_kernel_heap.held) {
        esv_fail(t->record, level, "did not free what it allocated");
    } else if (s == AT_END) {
        memcpy(t->first[level], output->data, output->bytes);
        check_values(t, level, output->data, peer_of(t, level));
    } else {
        check_same_bits(t, level, output->data);
        if (twin && is_open(t, level)) {
            check_same_bits(t, level, twin);
        }
    }
    free(twin);
}

/* Random data shows a change of order, so it gets every setting. */
static bool is_wanted(const trial *t, esv_data data, setting s)
{
    if (s == IN_PARALLEL) {
        return data == ESV_RANDOM && is_threaded(t->problem.kernel);
    }
    if (s == AT_END || data == ESV_RANDOM) {
        return true;
    }
    return s == NO_HEAP ? data == ESV_SMALL : s == AT_START && t->chosen->work < HEAVY;
}

static void try_data(trial *t, esv_data data, uint64_t *state)
{
    const esv_kernel *kernel = t->problem.kernel;
    for (int i = 0; i <= kernel->inputs; i++) {
        esv_region_protect(&t->regions[i], true);
        esv_region_place(&t->regions[i], SIZE_MAX);
        if (i < kernel->inputs || t->old) {
            esv_fill(i < kernel->inputs ? t->regions[i].data : t->old, &t->problem, i, data, state);
        }
    }
    t->sample.data = data;
    for (setting s = AT_END; s < SETTINGS; s++) {
        if (!is_wanted(t, data, s)) {
            continue;
        }
        arrange(t, s);
        esv_reference_bind(t->sample.reference, t->data, s == AT_END);
        if (s == AT_END) {
            esv_sample_take(&t->sample, t->chosen->effort, state);
        }
        esv_set_deadline(t->chosen->work);
        const bool once = t->chosen->work >= HEAVY && kernel->cases[0].work < HEAVY;
        for (int level = 0; level < t->suite->level_count; level++) {
            const bool spared = once && t->suite->levels[level].repeats;
            if (is_open(t, level) && !spared && (s != NO_HEAP || t->allocates[level])) {
                try_level(t, level, s);
            }
        }
    }
    esv_sample_free(&t->sample);
}

/* The same for a kernel and case whatever else the table holds, so that --only repeats a failure.
 */
static uint64_t seed_of(const esv_problem *problem)
{
    uint64_t state = 0;
    for (const char *c = problem->kernel->name; *c; c++) {
        state = esv_random(&state) + (unsigned char)*c;
    }
    for (int letter = 0; letter < problem->kernel->letters; letter++) {
        state = esv_random(&state) + problem->sizes[letter];
    }
    return state;
}

/* Where NaN is planted varies from case to case, so a kernel with few cases needs more rounds. */
static int rounds_of(const trial *t, esv_data data)
{
    const bool thorough = t->problem.kernel->case_count <= FEW_CASES && t->chosen->work < HEAVY;
    if (!esv_data_suits(data, &t->problem)) {
        return 0;
    }
    if (data == ESV_FIRST_NAN || data == ESV_LAST_NAN) {
        return thorough ? 1 : 0;
    }
    return thorough && esv_data_is_planted(data) ? 3 : 1;
}

static void try_case(const esv_suite *suite, size_t number, const esv_case *chosen,
                     esv_record *record)
{
    const esv_kernel *kernel = suite->kernels[number];
    trial t = {.suite = suite, .kernel = number, .record = record, .chosen = chosen};
    t.problem = esv_problem_of(kernel, chosen->sizes);
    for (int i = 0; i <= kernel->inputs; i++) {
        t.regions[i] = esv_region_new(t.problem.elements[i] * esv_size(kernel->operands[i].dtype));
    }
    const size_t bytes = t.regions[kernel->inputs].bytes;
    for (int level = 0; level < suite->level_count; level++) {
        t.first[level] = is_open(&t, level) ? esv_allocate(bytes, 1) : NULL;
    }
    t.old = kernel->accumulate ? esv_allocate(bytes, 1) : NULL;
    t.sample = (esv_sample){&t.problem, esv_reference_new(&t.problem), t.old, ESV_SMALL, 0, NULL};

    uint64_t state = seed_of(&t.problem);
    for (esv_data data = ESV_SMALL; data < ESV_DATA_KINDS; data++) {
        for (int round = 0; round < rounds_of(&t, data); round++) {
            try_data(&t, data, &state);
        }
    }

    esv_reference_free(t.sample.reference);
    free(t.old);
    for (int level = 0; level < suite->level_count; level++) {
        free(t.first[level]);
    }
    for (int i = 0; i <= kernel->inputs; i++) {
        esv_region_free(&t.regions[i]);
    }
}

void esv_try_kernel(const esv_suite *suite, size_t kernel, esv_record *record)
{
    for (size_t i = 0; i < suite->kernels[kernel]->case_count; i++) {
        try_case(suite, kernel, &suite->kernels[kernel]->cases[i], record);
        record->cases_done = i + 1;
    }
    for (int level = 0; level < suite->level_count; level++) {
        if (record->verdicts[level].outcome == ESV_OPEN) {
            record->verdicts[level].outcome = ESV_PASS;
        }
    }
}
