/* The functions of the formula language. Each has a name in esv_function, a definition on plain
 * numbers here, and a row in the table below. */
#include "functions.h"
#include "value.h"

enum { MOST_ARGUMENTS = 8 };

static esv_number negative(const esv_number *x, const esv_dtype *types)
{
    return esv_is_inexact(types[0]) ? esv_complex(-x->re, -x->im)
                                    : esv_integer(0 - x->bits, types[0]);
}

static esv_number conjugate(const esv_number *x, const esv_dtype *types)
{
    (void)types;
    return esv_complex(x->re, -x->im);
}

/* The series for what is left after whole multiples of ln 2, which has a head of few bits. */
static esv_number exponential(const esv_number *x, const esv_dtype *types)
{
    (void)types;
    if (x->re != x->re) {
        return esv_complex(x->re, 0);
    }
    const double limited = x->re > 800 ? 800 : x->re < -800 ? -800 : x->re;
    const int twos = (int)(limited * 1.4426950408889634 + (limited < 0 ? -0.5 : 0.5));
    const double rest = limited - twos * 0.6931471803691238 - twos * 1.9082149292705877e-10;
    double sum = 1;
    for (int term = 20; term > 0; term--) {
        sum = 1 + sum * rest / term;
    }
    double half = 1;
    for (int i = 0; i < (twos < 0 ? -twos : twos) / 2; i++) {
        half *= twos < 0 ? 0.5 : 2;
    }
    const double odd = twos % 2 == 0 ? 1 : twos < 0 ? 0.5 : 2;
    return esv_complex(sum * odd * half * half, 0);
}

/* The function of functions.h with this name, on the arguments that follow. */
#define WHOLE(n) esv_wrapped((int64_t)(x[n].bits & 0xffffffffu))
#define REAL(n) (float)x[n].re
#define OF_I32(name, ...)                                                                          \
    static esv_number name(const esv_number *x, const esv_dtype *types)                            \
    {                                                                                              \
        return esv_integer((uint64_t)esv_##name(__VA_ARGS__), types[0]);                           \
    }
OF_I32(rescale, WHOLE(0), WHOLE(1), WHOLE(2))
OF_I32(rescale_up, WHOLE(0), WHOLE(1), WHOLE(2))
OF_I32(rescale_float, WHOLE(0), REAL(1))
OF_I32(quantise_away, WHOLE(0), REAL(1), REAL(2))
OF_I32(quantise_even, WHOLE(0), REAL(1), REAL(2))
OF_I32(add_saturate, WHOLE(0), WHOLE(1))
OF_I32(div_round, WHOLE(0), WHOLE(1))
OF_I32(fit_i8, WHOLE(0))
OF_I32(fit_u8, WHOLE(0))
OF_I32(fit_i16, WHOLE(0))
OF_I32(headroom, WHOLE(0))
OF_I32(shift_left, WHOLE(0), WHOLE(1))
OF_I32(shift_round, WHOLE(0), WHOLE(1))
OF_I32(fixed_exp, WHOLE(0))
OF_I32(fixed_reciprocal, WHOLE(0))

static const struct {
    esv_number (*apply)(const esv_number *x, const esv_dtype *types); /* gives types[0] */
    /* A linear one may move within a sum of products. Any other must be monotonic in each
     * argument that can have an error. */
    bool linear;
    int roundings; /* that a kernel's float result may be off by, in halves of its last place */
} functions[] = {
    [ESV_NEG] = {negative, true, 0},
    [ESV_CONJ] = {conjugate, true, 0},
    [ESV_EXP] = {exponential, false, 7},
    [ESV_RESCALE] = {rescale, false, 0},
    [ESV_RESCALE_UP] = {rescale_up, false, 0},
    [ESV_RESCALE_FLOAT] = {rescale_float, false, 0},
    [ESV_QUANTISE_AWAY] = {quantise_away, false, 0},
    [ESV_QUANTISE_EVEN] = {quantise_even, false, 0},
    [ESV_ADD_SATURATE] = {add_saturate, false, 0},
    [ESV_DIV_ROUND] = {div_round, false, 0},
    [ESV_FIT_I8] = {fit_i8, false, 0},
    [ESV_FIT_U8] = {fit_u8, false, 0},
    [ESV_FIT_I16] = {fit_i16, false, 0},
    [ESV_HEADROOM] = {headroom, false, 0},
    [ESV_SHIFT_LEFT] = {shift_left, false, 0},
    [ESV_SHIFT_ROUND] = {shift_round, false, 0},
    [ESV_FIXED_EXP] = {fixed_exp, false, 0},
    [ESV_FIXED_RECIPROCAL] = {fixed_reciprocal, false, 0},
};

esv_value esv_call(esv_function function, int count, const esv_value *arguments,
                   const esv_dtype *types)
{
    esv_number x[MOST_ARGUMENTS] = {{0}};
    int loose = 0; /* the one argument that has an error, if any */
    for (int i = 0; i < count; i++) {
        if (i > 0 && arguments[i].error != 0) {
            if (arguments[loose].error != 0) {
                return esv_anything();
            }
            loose = i;
        }
        x[i] = arguments[i].x;
    }
    esv_value v = arguments[loose];
    const esv_number result = functions[function].apply(x, types);
    esv_number low;
    esv_number high;
    if (functions[function].linear) {
        v.x = (esv_number){result.bits, result.re, result.im, v.x.mass};
        return v;
    }
    if (v.error == 0) {
        v = esv_exactly(result);
    } else if (esv_ends(v, types[loose], &x[loose], &high)) {
        low = functions[function].apply(x, types);
        x[loose] = high;
        v = esv_between(result, low, functions[function].apply(x, types), types[0]);
    } else {
        return esv_anything();
    }
    v.whole &= functions[function].roundings == 0;
    return esv_is_inexact(types[0]) ? esv_rounded(v, functions[function].roundings, types[0]) : v;
}
