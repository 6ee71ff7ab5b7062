/* What the generated benchmark files tell the timing program. */
#ifndef ESV_BENCH_H
#define ESV_BENCH_H

#include "../test/vectors.h"

/* Successive calls take these sets of operands in turn, so that no call waits for the stores of
 * the one before. The times are then those of throughput, and not of latency. */
enum { ESV_SETS = 4 };

typedef struct {
    void *data[ESV_SETS][ESV_MAX_OPERANDS];
} esv_sets;

/* How the other forms' results must compare with the kernel's. */
typedef enum {
    ESV_UNCOMPARED, /* the loops compute just a part */
    ESV_ALIKE,
    ESV_SAME_BITS
} esv_agreement;

typedef struct {
    const esv_kernel *kernel; /* with one case */
    /* Call a form `count` times, and return an error if any call does. Form 0 is the kernel; the
     * rest are plain loops or its rivals. */
    int (*repeat)(int form, const esv_sets *sets, const size_t *sizes, size_t count);
    int forms;
    esv_agreement agreement;
} esv_timed;

extern const esv_timed esv_timed_kernels[]; /* ends with a null kernel */
int esv_timed_level(void);

/* Run `rounds` rounds of independent multiply-adds, and return the number of flops. */
double esv_burn_f32(size_t rounds);
double esv_burn_f64(size_t rounds);

#endif
