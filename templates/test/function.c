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

static const struct {
    esv_number (*apply)(const esv_number *x, const esv_dtype *types); /* gives types[0] */
    /* A linear one may move within a sum of products. Any other must be monotonic in its first
     * argument, wherever that has an error. */
    bool linear;
    int roundings; /* that a kernel's float result may be off by, in halves of its last place */
} functions[] = {
    [ESV_NEG] = {negative, true, 0},
    [ESV_CONJ] = {conjugate, true, 0},
};

esv_value esv_call(esv_function function, int count, const esv_value *arguments,
                   const esv_dtype *types)
{
    esv_number x[MOST_ARGUMENTS] = {{0}};
    for (int i = 0; i < count; i++) {
        if (i > 0 && arguments[i].error != 0) {
            return esv_anything();
        }
        x[i] = arguments[i].x;
    }
    esv_value v = arguments[0];
    const esv_number result = functions[function].apply(x, types);
    esv_number low;
    esv_number high;
    if (functions[function].linear) {
        v.x = (esv_number){result.bits, result.re, result.im, v.x.mass};
        return v;
    }
    if (v.error == 0) {
        v = esv_exactly(result);
    } else if (esv_ends(v, types[0], &x[0], &high)) {
        low = functions[function].apply(x, types);
        x[0] = high;
        v = esv_between(result, low, functions[function].apply(x, types), types[0]);
    } else {
        return esv_anything();
    }
    v.whole &= functions[function].roundings == 0;
    return esv_is_inexact(types[0]) ? esv_rounded(v, functions[function].roundings, types[0]) : v;
}
