/* Put a kernel through its cases, on every level at once. */
#ifndef ESV_TRIAL_H
#define ESV_TRIAL_H

#include "region.h"
#include "vectors.h"

typedef enum { ESV_OPEN, ESV_PASS, ESV_FAIL, ESV_SKIP, ESV_ABSENT } esv_outcome;

typedef struct {
    esv_outcome outcome;
    char why[ESV_BOARD ? 256 : 1024];
} esv_verdict;

/* This outlives a crash, to say what was running. */
typedef struct {
    int running; /* a level, or -1 outside the kernel */
    char situation[ESV_BOARD ? 128 : 512];
    const void *operands[ESV_MAX_OPERANDS];
    size_t bytes[ESV_MAX_OPERANDS];
    const void *fault; /* the address that a crash touched, if it is known */
    size_t cases_done;
    esv_verdict verdicts[]; /* by level */
} esv_record;

/* Settle every verdict that is open. */
void esv_try_kernel(const esv_suite *suite, size_t kernel, esv_record *record);

/* Fail `level`, for a reason that follows the situation. */
void esv_fail(esv_record *record, int level, const char *format, ...);

#endif
