/* What the generated benchmark files tell the timing program. */
#ifndef ESV_BENCH_H
#define ESV_BENCH_H

#include "../test/vectors.h"

enum { ESV_MAX_FORMS = 12 };

typedef struct {
    const esv_kernel *kernel; /* with one case */
    /* Call a form `count` times. Form 0 is the kernel; the rest are plain loops or its rivals. */
    void (*repeat)(int form, void *const *data, const size_t *sizes, size_t count);
    int forms;
    bool whole; /* whether the loops compute every element, and not just a part */
} esv_timed;

extern const esv_timed esv_timed_kernels[]; /* ends with a null kernel */
int esv_timed_level(void);

/* Run `rounds` rounds of independent multiply-adds, and return the number of flops. */
double esv_burn_f32(size_t rounds);
double esv_burn_f64(size_t rounds);

#endif
