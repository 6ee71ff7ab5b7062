/* The formula of test_formula_faults.py by hand, with a different fault in each form, or none.
 * That test's generated suite includes this. */
#include <string.h>

#include "../../templates/test/vectors.h"

enum {
    none,
    other_grouping,
    multiplies_by_zeros,
    reads_fixed_entry,
    reads_absent_entry,
    coarse_temporary,
    wrong_constant,
    reads_at_beta_zero,
    ignores_stride,
    writes_padding,
    takes_upper_triangle,
    inexact_mirror,
    wrong_fill,
    clamps_index,
    refuses_last_word,
    writes_before_error
};

/* Places in a thunk's data and sizes, which that suite asserts. */
enum {
    at_F,
    at_P,
    at_alpha,
    at_c,
    at_beta,
    at_x,
    at_E,
    at_ids,
    at_y,
    at_S,
    at_g,
    at_h,
    at_w,
    at_stride = 4
};

enum { N = 3, TOKENS = 4, WORDS = 5 };

typedef struct {
    const float *f, *p, *x, *e;
    const int32_t *ids;
    float alpha, beta;
    float *y, *s, *g, *h;
    size_t stride;
} operands;

static float product(int fault, const operands *o, size_t i, size_t j)
{
    /* F is read on its diagonal, is 2 at [0,1], and is 0 elsewhere. */
    const float corner = fault == reads_fixed_entry ? o->f[1] : 2;
    float sum = o->f[i * N + i] * o->p[i * N + j] + (i == 0 ? corner * o->p[N + j] : 0);
    if (fault == reads_absent_entry) {
        sum += o->f[2] * o->p[j];
    } else if (fault == multiplies_by_zeros) {
        sum += 0 * o->p[(i + 2) % N * N + j];
    } else if (fault == coarse_temporary) {
        uint32_t bits;
        memcpy(&bits, &sum, sizeof bits);
        bits &= ~UINT32_C(0xff);
        memcpy(&sum, &bits, sizeof sum);
    }
    return sum;
}

static void update(int fault, const operands *o)
{
    const size_t stride = fault == ignores_stride ? N : o->stride;
    const float c[N] = {0.5F, fault == wrong_constant ? 0.25F : 0, -3};
    for (size_t i = 0; i < N; i++) {
        for (size_t j = 0; j < N; j++) {
            float *y = &o->y[i * stride + j];
            const float w = product(fault, o, i, j);
            const float old = o->beta != 0 || fault == reads_at_beta_zero ? o->beta * *y : 0;
            *y = old + (fault == other_grouping ? o->alpha * (w * c[j]) : o->alpha * w * c[j]);
        }
    }
    if (fault == writes_padding && stride > N) {
        o->y[N] = 0;
    }
}

static void mirror(int fault, const operands *o)
{
    for (size_t i = 0; i < N; i++) {
        for (size_t j = 0; j <= i; j++) {
            const size_t row = fault == takes_upper_triangle ? j : i;
            const float x = o->x[i + j - row];
            const float *p = o->p;
            o->s[j * N + i] = o->s[i * N + j] = p[row * N] * x * p[0];
            if (fault == inexact_mirror && j < i) {
                o->s[j * N + i] = p[row * N] * (x * p[0]);
            }
        }
    }
}

static int formula(int fault, void *const *data, const size_t *sizes)
{
    const operands o = {data[at_F],
                        data[at_P],
                        data[at_x],
                        data[at_E],
                        data[at_ids],
                        *(float *)data[at_alpha],
                        *(float *)data[at_beta],
                        data[at_y],
                        data[at_S],
                        data[at_g],
                        data[at_h],
                        sizes[at_stride]};
    if (fault == writes_before_error) {
        update(fault, &o);
    }
    for (size_t t = 0; t < TOKENS; t++) {
        const bool outside = o.ids[t] < 0 || o.ids[t] >= WORDS - (fault == refuses_last_word);
        if (outside && fault != clamps_index) {
            return ESV_ERROR_INDEX;
        }
    }
    if (fault != writes_before_error) {
        update(fault, &o);
    }
    mirror(fault, &o);
    for (size_t t = 0; t < TOKENS; t++) {
        o.g[t] = o.e[(uint32_t)o.ids[t] % WORDS];
    }
    for (size_t i = 0; i < N; i++) {
        o.h[i] = i > 0 ? o.x[i - 1] : fault == wrong_fill ? 0 : 7;
    }
    return 0;
}

const esv_thunk esv_thunks_faulty[] = {formula};

int esv_cpu_runs(int level)
{
    return level == 0;
}
