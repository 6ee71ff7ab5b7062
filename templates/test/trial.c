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

#include "fitting.h"
#include "isolate.h"
#include "output.h"
#include "region.h"
#include "residual.h"

typedef enum {
    AT_END,
    AT_START,
    ODD,
    IN_PARALLEL,
    POOL,
    NO_HEAP,
    ARENA,
    SHORT_ARENA,
    SETTINGS
} setting;

static const char *const setting_names[] = {"operands before a guard page",
                                            "operands after a guard page",
                                            "odd alignment and any look-up",
                                            "inside a parallel region",
                                            "a pool that runs tasks in reverse",
                                            "malloc failing",
                                            "an arena and no heap",
                                            "too small an arena and no heap"};

/* From this much work on, a case is tried in fewer settings. */
enum { HEAVY = 1 << 20 };
enum { FEW_CASES = 8 };
enum { OUTLIER_ATTEMPTS = 6 };

/* Loosenesses of samples: one that ends the search for fitting data, and one that still counts as a
 * check of an output. */
static const double tight = 0x1p-8;
static const double telling = 0x1p-3;

/* What the cases of a kernel have checked so far. */
typedef struct {
    bool is_wanting; /* whether some case that is not empty has needed the data to fit */
    bool has_ended;  /* whether a call has had to run to its end */
    bool is_checked[ESV_MAX_OPERANDS];
} coverage;

void *(*esv_lend)(size_t *bytes);
esv_pool esv_lent_pool;
bool esv_looks_up;

/* The arena of the call that is being made. */
static struct {
    bool is_short, is_lent;
    esv_region region;
} lent_arena;

typedef struct {
    bool is_busy, was_reentered;
} serial_pool;

typedef struct {
    const esv_suite *suite;
    size_t kernel;
    esv_record *record;
    const esv_case *chosen;
    esv_problem problem;
    esv_reference *reference;
    esv_data kind;
    esv_ending ending;
    coverage *covered;
    esv_region *regions; /* by operand */
    esv_output *outputs;
    int output_count;
    void *data[ESV_MAX_OPERANDS];
    bool allocates[ESV_MAX_LEVELS]; /* whether a level has called malloc at these sizes */
    serial_pool pool;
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

static int threads_in(const trial *t, setting s)
{
    if (s == POOL) {
        return t->kind == ESV_RANDOM ? 6 : 0; /* enough for a grid; or not stated */
    }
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
    for (int i = 0; kernel->size_names[i]; i++) {
        if (kernel->size_names[i][0]) {
            append(text, capacity, "%s%s=%lu", text[0] ? " " : "", kernel->size_names[i],
                   (unsigned long)t->problem.sizes[i]);
        }
    }
    append(text, capacity, "%s%s, %s", text[0] ? ", " : "", esv_data_name(t->kind),
           setting_names[s]);
    if (is_threaded(kernel) || s == POOL) {
        append(text, capacity, ", threads=%d", threads_in(t, s));
    }
}

/* Move the operands to where a setting wants them, and make the inputs read-only. */
static void arrange(trial *t, setting s)
{
    const esv_kernel *kernel = t->problem.kernel;
    for (int i = 0; i < kernel->operand_count; i++) {
        if (!esv_is_passed(&kernel->operands[i])) {
            continue;
        }
        esv_region *region = &t->regions[i];
        const size_t odd = (size_t)(2 * (i % 4) + 1) * esv_alignment(kernel->operands[i].dtype);
        /* Where values are checked again, the inputs go back to where the reference reads them. */
        const bool goes_back = s >= NO_HEAP && kernel->may_borrow;
        if (s == AT_START || s == ODD || goes_back) {
            esv_region_protect(region, true);
            esv_region_place(region, goes_back ? SIZE_MAX : s == ODD ? odd : 0);
        }
        if (kernel->operands[i].role != ESV_OUTPUT) {
            esv_region_protect(region, false);
        }
        t->data[i] = region->bytes || s == AT_END ? region->data : NULL;
        t->record->operands[i] = t->data[i];
        t->record->bytes[i] = region->bytes;
    }
    describe(t, s);
}

/* 0xff makes NaN of every float. No two of these are the same, or a valid bool. */
static const unsigned char poisons[] = {0xff, 0x5a, 0xc3, 0x66, 0x99, 0x7e, 0xa5, 0x3c};

/* Flush against a guard page, which leaves it at an odd address, and full of NaN. */
static void *lend(size_t *bytes)
{
    lent_arena.is_short &= *bytes > 0;
    *bytes -= lent_arena.is_short;
    lent_arena.region = esv_region_new(*bytes);
    lent_arena.is_lent = true;
    return *bytes ? memset(lent_arena.region.data, 0xff, *bytes) : NULL;
}

static void in_reverse(void *pool, size_t count, void (*task)(void *data, size_t i), void *data)
{
    serial_pool *own = pool;
    own->was_reentered |= own->is_busy;
    own->is_busy = true;
    while (count > 0) {
        task(data, --count);
    }
    own->is_busy = false;
}

/* A kernel that needs scratch gets an arena in some settings, since there may be no heap. */
static bool has_arena(const esv_kernel *kernel, setting s)
{
    return s >= ARENA || (kernel->needs_scratch && (s <= AT_START || s == POOL));
}

/* Call the kernel. In a parallel region, a second thread calls it too, on `twin`. */
static int call(trial *t, int level, setting s, void *const *twin)
{
    const esv_level *way = &t->suite->levels[level];
    const esv_thunk thunk = way->thunks[t->kernel];
    int status[2] = {0, 0};
    esv_kernel_heap = (esv_heap){.refuse = s >= NO_HEAP};
    esv_lend = has_arena(t->problem.kernel, s) ? lend : NULL;
    lent_arena.is_short = s == SHORT_ARENA;
    lent_arena.is_lent = false;
    esv_looks_up = s == ODD;
    t->pool = (serial_pool){0};
    esv_lent_pool =
        s == POOL ? (esv_pool){in_reverse, &t->pool, (size_t)threads_in(t, s)} : (esv_pool){0};
    t->record->running = level;
#ifdef _OPENMP
    omp_set_num_threads(s == POOL ? 1 : threads_in(t, s));
#endif
    if (s == IN_PARALLEL) {
#ifdef _OPENMP
#pragma omp parallel for num_threads(2) schedule(static, 1)
#endif
        for (int caller = 0; caller < 2; caller++) {
            status[caller] = thunk(way->form, caller ? twin : t->data, t->problem.sizes);
        }
    } else {
        status[0] = thunk(way->form, t->data, t->problem.sizes);
    }
    t->record->running = -1;
    return status[0] ? status[0] : status[1];
}

static bool is_open(const trial *t, int level)
{
    return t->record->verdicts[level].outcome == ESV_OPEN;
}

/* The nearest level before this one that has not failed, or ESV_NONE. */
static int peer_of(const trial *t, int level)
{
    while (--level >= 0) {
        if (is_open(t, level)) {
            return level;
        }
    }
    return ESV_NONE;
}

static bool may_return(const trial *t, int status)
{
    return status >= 0 && status <= ESV_ERROR_REQUIRE && t->ending.statuses >> status & 1;
}

static bool must_return(const trial *t, int status)
{
    return t->ending.statuses == 1U << status;
}

/* Whether the reference knows what the outputs must hold. */
static bool has_values(const trial *t)
{
    return !t->ending.is_open && !must_return(t, ESV_ERROR_INDEX);
}

static void fail_status(trial *t, int level, int status)
{
    const char *fact = "all is in range";
    if (must_return(t, ESV_ERROR_INDEX)) {
        fact = "an index is out of range";
    } else if (may_return(t, ESV_ERROR_REQUIRE)) {
        fact = "a requirement is not met";
    } else if (may_return(t, ESV_ERROR_SINGULAR)) {
        fact = "a matrix is singular";
    } else if (status == ESV_ERROR_REQUIRE) {
        fact = "every requirement is met";
    } else if (status == ESV_ERROR_SINGULAR) {
        fact = "no matrix is singular";
    }
    if (status == ESV_OK) {
        esv_fail(t->record, level, "returned no error, although %s", fact);
    } else {
        esv_fail(t->record, level, "returned the error %d, although %s", status, fact);
    }
}

static void check_conduct(trial *t, int level, int status)
{
    t->allocates[level] |= esv_kernel_heap.requests > 0;
    for (int i = 0; i < t->output_count; i++) {
        const int operand = t->outputs[i].sample.operand;
        ptrdiff_t where;
        if (esv_region_damaged(&t->regions[operand], &where)) {
            esv_fail(t->record, level, "wrote to byte %ld of %s, which has %lu bytes", (long)where,
                     t->problem.kernel->operands[operand].name,
                     (unsigned long)t->regions[operand].bytes);
        }
    }
    if (lent_arena.is_lent) {
        ptrdiff_t where;
        if (esv_region_damaged(&lent_arena.region, &where)) {
            esv_fail(t->record, level, "wrote to byte %ld of its arena, which has %lu bytes",
                     (long)where, (unsigned long)lent_arena.region.bytes);
        }
        esv_region_free(&lent_arena.region);
    }
    const bool no_heap = esv_kernel_heap.refuse || esv_kernel_heap.requests == 0;
    const bool no_arena = !lent_arena.is_lent || lent_arena.is_short;
    const bool starved = t->problem.kernel->needs_scratch && no_heap && no_arena;
    if (t->allocates[level] && !t->suite->heap) {
        esv_fail(t->record, level, "called malloc, although the table has heap = false");
    } else if (esv_kernel_heap.held) {
        esv_fail(t->record, level, "did not free what it allocated");
    } else if (t->pool.was_reentered) {
        esv_fail(t->record, level, "called the pool from one of its tasks");
    } else if (!may_return(t, status) && !(starved && status == ESV_ERROR_MEMORY) &&
               !(t->problem.empty && must_return(t, ESV_ERROR_INDEX))) {
        fail_status(t, level, status);
    }
}

static void try_level(trial *t, int level, setting s)
{
    void *twin[ESV_MAX_OPERANDS];
    memcpy(twin, t->data, sizeof twin);
    for (int i = 0; i < t->output_count; i++) {
        const int operand = t->outputs[i].sample.operand;
        esv_output_prepare(&t->outputs[i], t->regions[operand].data, poisons[s]);
        if (s == IN_PARALLEL) {
            twin[operand] = esv_allocate(t->regions[operand].bytes, 1);
            esv_output_prepare(&t->outputs[i], twin[operand], poisons[s]);
        }
    }
    const int status = call(t, level, s, twin);
    check_conduct(t, level, status);
    /* Whether a kernel has scratch decides how it is blocked, and so how it rounds. */
    const esv_kernel *kernel = t->problem.kernel;
    const bool is_new =
        s == AT_END || (s >= NO_HEAP && kernel->may_borrow && !kernel->reproducible);
    const bool is_refused = status == ESV_ERROR_INDEX || status == ESV_ERROR_MEMORY;
    for (int i = 0; i < t->output_count; i++) {
        esv_output *output = &t->outputs[i];
        void *got = t->regions[output->sample.operand].data;
        const esv_call_made made = {t->record, level, poisons[s]};
        if (!is_open(t, level)) {
            /* One reason is enough. */
        } else if (is_refused) {
            esv_output_check_untouched(output, &made, got);
        } else if (has_values(t) && (is_new || !output->first[level])) {
            esv_output_check_values(output, &made, got, peer_of(t, level));
        } else if (has_values(t)) {
            esv_output_check_same_bits(output, &made, got);
        }
        if (s == IN_PARALLEL) {
            if (is_open(t, level) && has_values(t) && !is_refused) {
                esv_output_check_same_bits(output, &made, twin[output->sample.operand]);
            }
            free(twin[output->sample.operand]);
        }
    }
}

/* Random data shows a change of order, so it gets every setting. */
static bool is_wanted(const trial *t, esv_data data, setting s)
{
    if (s == IN_PARALLEL) {
        return data == ESV_RANDOM && is_threaded(t->problem.kernel);
    }
    if (s == POOL) {
        return (data <= ESV_RANDOM || data == ESV_SINGULAR_MATRIX) && t->problem.kernel->threads;
    }
    if (s >= NO_HEAP && t->problem.kernel->may_borrow) {
        /* With no scratch, it may repeat much work. */
        const bool is_cheap = t->chosen->work < HEAVY;
        return data == ESV_RANDOM ? is_cheap || s != SHORT_ARENA : data == ESV_SMALL && is_cheap;
    }
    if (s >= ARENA) {
        return false;
    }
    if (s == AT_END || data == ESV_RANDOM) {
        return true;
    }
    return s == NO_HEAP ? data == ESV_SMALL : s == AT_START && t->chosen->work < HEAVY;
}

/* New data, where the first setting has them, and what the reference makes of them. */
static void draw(trial *t, esv_data data, uint64_t *state)
{
    const esv_kernel *kernel = t->problem.kernel;
    void *before[ESV_MAX_OPERANDS] = {0};
    t->kind = data;
    t->problem.victim = esv_choose_victim(data, &t->problem, state);
    for (int i = 0; i < kernel->operand_count; i++) {
        if (esv_is_passed(&kernel->operands[i])) {
            esv_region_protect(&t->regions[i], true);
            esv_region_place(&t->regions[i], SIZE_MAX);
        }
        if (kernel->operands[i].role <= ESV_SCALAR) {
            before[i] = t->regions[i].data;
            esv_fill_passed(before[i], &t->problem, i, data, state);
        }
    }
    for (int i = 0; i < t->output_count; i++) {
        esv_output_draw(&t->outputs[i], before, data, state);
        before[t->outputs[i].sample.operand] = t->outputs[i].old;
    }
    describe(t, AT_END);
    esv_set_deadline(t->chosen->work);
    esv_reference_bind(t->reference, before, esv_data_is_whole(data, &t->problem),
                       !esv_data_is_planted(data) && data != ESV_WILD);
    t->ending = esv_reference_run(t->reference);
    for (int i = 0; i < t->output_count; i++) {
        if (t->problem.staged && (t->problem.empty || !must_return(t, ESV_OK))) {
            esv_output_may_be_left(&t->outputs[i]);
        }
        esv_sample_free(&t->outputs[i].sample);
        if (has_values(t)) {
            esv_sample_take(&t->outputs[i].sample, t->chosen, state);
        }
    }
}

static double looseness_of(const trial *t, int output)
{
    const esv_sample *sample = &t->outputs[output].sample;
    return esv_has_residual(t->reference, sample->operand) ? 0 : esv_sample_looseness(sample);
}

/* The sum over the outputs. A call that may not run to its end counts as worse than any. */
static double looseness(const trial *t)
{
    if (!must_return(t, ESV_OK)) {
        return t->output_count + 1;
    }
    double sum = 0;
    for (int i = 0; i < t->output_count; i++) {
        sum += looseness_of(t, i);
    }
    return sum;
}

/* Draw until the data fit, or else take the best. The other kinds of data keep to that attempt. */
static void draw_fitting(trial *t, uint64_t *state)
{
    const uint64_t first_state = *state;
    const uint64_t first_spent = esv_reference_spent(t->reference);
    int best = 0;
    double least = INFINITY;
    for (int attempt = 0; attempt < ESV_ATTEMPTS; attempt++) {
        const uint64_t spent = esv_reference_spent(t->reference) - first_spent;
        if (attempt >= ESV_ORDERLY_ATTEMPTS &&
            (t->problem.empty || spent > 8 * t->chosen->effort)) {
            break;
        }
        t->problem.attempt = attempt;
        *state = first_state;
        draw(t, ESV_RANDOM, state);
        const double own = looseness(t);
        if (own <= tight || (t->problem.empty && must_return(t, ESV_OK))) {
            return;
        }
        best = own < least ? attempt : best;
        least = own < least ? own : least;
    }
    t->problem.attempt = best;
    *state = first_state;
    draw(t, ESV_RANDOM, state);
}

static void draw_with_effect(trial *t, esv_data data, uint64_t *state)
{
    if (data == ESV_RANDOM && t->problem.staged) {
        draw_fitting(t, state);
        return;
    }
    draw(t, data, state);
    for (int n = 1; data == ESV_UNMET && n < OUTLIER_ATTEMPTS && !must_return(t, ESV_ERROR_REQUIRE);
         n++) {
        draw(t, data, state);
    }
}

static void note_coverage(trial *t)
{
    const bool counts = !t->problem.empty && (t->problem.staged || t->problem.kernel->check_count);
    t->covered->is_wanting |= counts;
    for (int i = 0; counts && must_return(t, ESV_OK) && i < t->output_count; i++) {
        t->covered->has_ended = true;
        t->covered->is_checked[t->outputs[i].sample.operand] |= looseness_of(t, i) <= telling;
    }
}

static void try_data(trial *t, esv_data data, uint64_t *state)
{
    const esv_kernel *kernel = t->problem.kernel;
    draw_with_effect(t, data, state);
    note_coverage(t);
    for (setting s = AT_END; s < SETTINGS; s++) {
        if (!is_wanted(t, data, s)) {
            continue;
        }
        arrange(t, s);
        esv_set_deadline(t->chosen->work);
        const bool is_slow = kernel->may_borrow && s >= NO_HEAP;
        const bool once = t->chosen->work >= HEAVY && (is_slow || kernel->cases[0].work < HEAVY);
        for (int level = 0; level < t->suite->level_count; level++) {
            const bool spared = once && t->suite->levels[level].repeats;
            if (is_open(t, level) && !spared && (s != NO_HEAP || t->allocates[level])) {
                try_level(t, level, s);
            }
        }
    }
    for (int i = 0; i < t->output_count; i++) {
        esv_sample_free(&t->outputs[i].sample);
    }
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
    if (data >= ESV_PIVOTING) {
        return thorough ? 3 : 1;
    }
    if (data >= ESV_ZEROS) {
        return thorough ? 6 : 1;
    }
    return thorough && esv_data_is_planted(data) ? 3 : 1;
}

static void try_case(const esv_suite *suite, size_t number, const esv_case *chosen,
                     esv_record *record, coverage *covered)
{
    const esv_kernel *kernel = suite->kernels[number];
    trial t = {
        .suite = suite, .kernel = number, .record = record, .chosen = chosen, .covered = covered};
    t.problem = esv_problem_new(kernel, chosen->sizes);
    for (int i = 0; i < kernel->node_count; i++) {
        const esv_node *node = &kernel->nodes[i];
        const esv_dtype stored =
            node->kind == ESV_ELEMENT ? kernel->operands[node->operand].dtype : node->dtype;
        t.problem.flushes |= (suite->flushes >> node->dtype | suite->flushes >> stored) & 1;
    }
    t.reference = esv_reference_new(&t.problem);
    t.regions = esv_allocate((size_t)kernel->operand_count, sizeof *t.regions);
    t.outputs = esv_allocate((size_t)kernel->statement_count, sizeof *t.outputs);
    for (int i = 0; i < kernel->operand_count; i++) {
        if (esv_is_passed(&kernel->operands[i])) {
            t.regions[i] = esv_region_new(t.problem.layouts[i].bytes);
        }
        if (kernel->operands[i].role == ESV_OUTPUT) {
            t.outputs[t.output_count++] = esv_output_new(&t.problem, t.reference, i);
        }
    }

    uint64_t state = seed_of(&t.problem);
    for (esv_data data = ESV_SMALL; data < ESV_DATA_KINDS; data++) {
        /* Among many cases, the cheaper ones try the other kinds of data. */
        if (data > ESV_RANDOM && kernel->case_count > FEW_CASES &&
            esv_reference_spent(t.reference) > 4 * chosen->effort + HEAVY) {
            break;
        }
        for (int round = 0; round < rounds_of(&t, data); round++) {
            try_data(&t, data, &state);
        }
    }

    for (int i = 0; i < t.output_count; i++) {
        esv_output_free(&t.outputs[i]);
    }
    for (int i = 0; i < kernel->operand_count; i++) {
        if (esv_is_passed(&kernel->operands[i])) {
            esv_region_free(&t.regions[i]);
        }
    }
    free(t.outputs);
    free(t.regions);
    esv_reference_free(t.reference);
    esv_problem_free(&t.problem);
}

/* A pass says so if no data let the reference check an output. */
static void pass(esv_verdict *verdict, const esv_kernel *kernel, const coverage *covered)
{
    verdict->outcome = ESV_PASS;
    for (int i = 0; covered->is_wanting && !verdict->why[0] && i < kernel->operand_count; i++) {
        if (kernel->operands[i].role == ESV_OUTPUT && !covered->is_checked[i]) {
            append(verdict->why, sizeof verdict->why, "%s of %s is not checked: %s",
                   kernel->operands[i].name, kernel->name,
                   covered->has_ended
                       ? "its error bound is too wide on all the data that were drawn"
                       : "on no data that were drawn must the kernel run to its end");
        }
    }
}

void esv_try_kernel(const esv_suite *suite, size_t kernel, esv_record *record)
{
    coverage covered = {0};
    for (size_t i = 0; i < suite->kernels[kernel]->case_count; i++) {
        try_case(suite, kernel, &suite->kernels[kernel]->cases[i], record, &covered);
        record->cases_done = i + 1;
    }
    for (int level = 0; level < suite->level_count; level++) {
        if (record->verdicts[level].outcome == ESV_OPEN) {
            pass(&record->verdicts[level], suite->kernels[kernel], &covered);
        }
    }
}
