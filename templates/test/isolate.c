/* For fork and sigaction. */
#define _DEFAULT_SOURCE 1

#include "isolate.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "problem.h"
#include "region.h"

#if ESV_POSIX
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#endif

static const esv_suite *const suite = &esv_generated;
static bool forks = true;
static unsigned long share = 0;
static unsigned long shares = 1;
static const char *only;
static esv_record *record;

static size_t record_bytes(void)
{
    return sizeof *record + (size_t)suite->level_count * sizeof *record->verdicts;
}

bool esv_configure(int argc, char **argv)
{
    bool valid = true;
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--no-fork") == 0) {
            forks = false;
        } else if (strcmp(argv[i], "--share") == 0 && i + 2 < argc) {
            share = strtoul(argv[++i], NULL, 10);
            shares = strtoul(argv[++i], NULL, 10);
        } else {
            valid &= !only;
            only = argv[i];
        }
    }
    bool known = !only;
    for (size_t k = 0; only && k < suite->kernel_count; k++) {
        known |= strcmp(only, suite->kernels[k]->name) == 0;
    }
    if (!valid || !known || share >= shares) {
        (void)fprintf(stderr, "usage: %s [--no-fork] [--share I N] [KERNEL]\n", argv[0]);
        return false;
    }
    record = esv_allocate_shared(record_bytes());
    return true;
}

bool esv_is_selected(size_t kernel, int level)
{
    return kernel % shares == share && suite->levels[level].thunks[kernel] &&
           (!only || strcmp(only, suite->kernels[kernel]->name) == 0);
}

#if ESV_POSIX

void esv_set_deadline(uint64_t work)
{
    const uint64_t seconds = 120 + work / 200000;
    if (forks) {
        alarm(seconds < 1000000 ? (unsigned)seconds : 1000000);
    }
}

/* Returning repeats the access, which then ends the process. */
static void note_fault(int number, siginfo_t *information, void *context)
{
    (void)number;
    (void)context;
    record->fault = information->si_addr;
}

/* The operand that is nearest to the address of a fault, with the offset from it. */
static int nearest_operand(const esv_kernel *kernel, long long *offset)
{
    int nearest = -1;
    long long least = 1 << 18;
    for (int i = 0; i < kernel->operand_count; i++) {
        const long long from =
            (intptr_t)((uintptr_t)record->fault - (uintptr_t)record->operands[i]);
        const long long distance = from < 0 ? -from : from - (long long)record->bytes[i];
        if (esv_is_passed(&kernel->operands[i]) && distance < least) {
            nearest = i;
            least = distance;
            *offset = from;
        }
    }
    return nearest;
}

static void fail_crashed(const esv_kernel *kernel, int level, int status)
{
    const int number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    long long offset = 0;
    const int operand = record->fault ? nearest_operand(kernel, &offset) : -1;
    const char *who = record->running < 0 ? "the test itself " : "";
    if (operand >= 0) {
        esv_fail(record, level, "%scrashed at byte %lld of %s, which has %lu bytes", who, offset,
                 kernel->operands[operand].name, (unsigned long)record->bytes[operand]);
    } else if (number == SIGALRM) {
        esv_fail(record, level, "%sdid not return", who);
    } else if (number) {
        esv_fail(record, level, "%scrashed: %s", who, strsignal(number));
    } else {
        esv_fail(record, level, "%sexited with status %d", who, WEXITSTATUS(status));
    }
}

static void run_child(size_t kernel)
{
    const struct rlimit no_core = {0, 0};
    struct sigaction action = {.sa_flags = (int)(SA_SIGINFO | SA_RESETHAND)};
    action.sa_sigaction = note_fault;
    setrlimit(RLIMIT_CORE, &no_core);
    sigaction(SIGSEGV, &action, NULL);
    sigaction(SIGBUS, &action, NULL);
    /* The test framework's handlers would carry on with its other tests in this process. */
    (void)signal(SIGILL, SIG_DFL);
    (void)signal(SIGFPE, SIG_DFL);
    (void)signal(SIGSYS, SIG_DFL);
    esv_try_kernel(suite, kernel, record);
    _exit(0);
}

/* One attempt at the open verdicts. A crash settles one, or all if no kernel was running. */
static void attempt(size_t kernel)
{
    (void)fflush(NULL);
    record->running = -1;
    record->fault = NULL;
    const pid_t child = forks ? fork() : -1;
    int status = 0;
    if (child < 0) {
        forks = false;
        esv_try_kernel(suite, kernel, record);
        return;
    }
    if (child == 0) {
        run_child(kernel);
    }
    waitpid(child, &status, 0);
    for (int level = 0; level < suite->level_count; level++) {
        const bool blamed = record->running < 0 || record->running == level;
        if (blamed && record->verdicts[level].outcome == ESV_OPEN) {
            fail_crashed(suite->kernels[kernel], level, status);
        }
    }
}

#else

void esv_set_deadline(uint64_t work)
{
    (void)work;
}

#if ESV_BOARD

/* The smallest cases come first, so those that fit are done by the time that memory runs out. */
static void attempt(size_t kernel)
{
    enum { ENOUGH_CASES = 8 }; /* fewer are little but sizes of 0 and 1 */
    jmp_buf exhausted;
    esv_exhausted = &exhausted;
    if (setjmp(exhausted) == 0) {
        esv_try_kernel(suite, kernel, record);
    }
    esv_exhausted = NULL;
    for (int level = 0; level < suite->level_count; level++) {
        esv_verdict *verdict = &record->verdicts[level];
        if (verdict->outcome == ESV_OPEN) {
            verdict->outcome = record->cases_done < ENOUGH_CASES ? ESV_SKIP : ESV_PASS;
            (void)snprintf(verdict->why, sizeof verdict->why,
                           "the memory ran out after %lu of the %lu cases of %s",
                           (unsigned long)record->cases_done,
                           (unsigned long)suite->kernels[kernel]->case_count,
                           suite->kernels[kernel]->name);
        }
    }
}

#else

static void attempt(size_t kernel)
{
    esv_try_kernel(suite, kernel, record);
}

#endif

#endif

static void settle(size_t kernel)
{
    memset(record, 0, record_bytes());
    for (int level = 0; level < suite->level_count; level++) {
        const esv_level *way = &suite->levels[level];
        if (!way->thunks[kernel]) {
            record->verdicts[level].outcome = ESV_ABSENT;
        } else if (!way->built) {
            record->verdicts[level] = (esv_verdict){ESV_SKIP, "this build leaves it out"};
        } else if (!suite->cpu_runs(way->needs)) {
            record->verdicts[level] = (esv_verdict){ESV_SKIP, "this CPU lacks it"};
        }
    }
    printf("esv BEGIN %s\n", suite->kernels[kernel]->name);
    (void)fflush(stdout);
    for (int level = 0; level < suite->level_count; level++) {
        while (record->verdicts[level].outcome == ESV_OPEN) {
            attempt(kernel);
        }
    }
}

const esv_verdict *esv_report(size_t kernel, int level)
{
    static const char *const words[] = {"OPEN", "PASS", "FAIL", "SKIP", "ABSENT"};
    static size_t settled = SIZE_MAX;
    if (settled != kernel) {
        settle(kernel);
        settled = kernel;
    }
    const esv_verdict *verdict = &record->verdicts[level];
    printf("esv %s %s %s %s\n", words[verdict->outcome], suite->kernels[kernel]->name,
           suite->levels[level].name, verdict->why);
    (void)fflush(stdout);
    return verdict;
}

void esv_report_end(void)
{
    printf("esv END\n");
    (void)fflush(stdout);
}
