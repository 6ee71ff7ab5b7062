#include "value.h"

#include <float.h>

static double norm(esv_number x)
{
    return esv_complex(x.re, x.im).mass;
}

static double greater(double a, double b)
{
    return a > b ? a : b;
}

static double real_part(esv_number x, esv_dtype type)
{
    return esv_convert(x, type, ESV_F64).re;
}

static bool is_whole(double x)
{
    return !(x > -0x1p52 && x < 0x1p52) || x == (double)(int64_t)x;
}

esv_value esv_exactly(esv_number x)
{
    x.mass = norm(x);
    return (esv_value){x, 0, is_whole(x.re) && is_whole(x.im)};
}

static bool is_vague(esv_value v)
{
    return esv_is_anything(v) || (v.error > 0 && !esv_is_finite(v.x));
}

bool esv_ends(esv_value v, esv_dtype type, esv_number *low, esv_number *high)
{
    if (is_vague(v) || (!esv_is_inexact(type) && v.error > 0x1p30)) {
        return false;
    }
    if (esv_is_inexact(type)) {
        const double im_error = esv_is_complex(type) ? v.error : 0;
        *low = esv_complex(v.x.re - v.error, v.x.im - im_error);
        *high = esv_complex(v.x.re + v.error, v.x.im + im_error);
        return true;
    }
    *low = esv_integer(v.x.bits - (uint64_t)v.error, type);
    *high = esv_integer(v.x.bits + (uint64_t)v.error, type);
    return v.error == 0 || (type != ESV_BOOL && high->bits - low->bits == 2 * (uint64_t)v.error &&
                            esv_compare(ESV_LT, *low, type, *high, type));
}

static double distance(esv_number a, esv_number b, esv_dtype type)
{
    if (esv_is_inexact(type)) {
        return greater(esv_complex(a.re - b.re, 0).mass, esv_complex(a.im - b.im, 0).mass);
    }
    return (double)(esv_compare(ESV_LT, a, type, b, type) ? b.bits - a.bits : a.bits - b.bits);
}

esv_value esv_between(esv_number x, esv_number low, esv_number high, esv_dtype type)
{
    if (!esv_is_finite(x) || !esv_is_finite(low) || !esv_is_finite(high)) {
        return esv_anything();
    }
    x.mass = norm(x);
    return (esv_value){x, greater(distance(x, low, type), distance(x, high, type)), false};
}

esv_value esv_hermitian_image(esv_value v, bool on_diagonal)
{
    if (on_diagonal && v.error != 0 && !esv_is_finite(v.x)) {
        return esv_anything(); /* a kernel may have the NaN or infinity in the part that it drops */
    }
    v.x.im = on_diagonal ? 0 : -v.x.im;
    return v;
}

esv_value esv_either(esv_value a, esv_value b, esv_dtype type)
{
    esv_number low;
    esv_number high;
    if (type == ESV_BOOL || is_vague(a) || !esv_ends(b, type, &low, &high)) {
        return esv_anything();
    }
    esv_value v = esv_between(a.x, low, high, type);
    v.error = greater(v.error, a.error);
    v.x.mass = greater(a.x.mass, b.x.mass);
    return v.error > 0 ? esv_rounded(v, esv_is_inexact(type), ESV_F64) : v; /* of the distance */
}

esv_value esv_converted(esv_value v, esv_dtype from, esv_dtype to)
{
    if (from == to) {
        return v;
    }
    const esv_number x = esv_convert(v.x, from, to);
    if (v.error == 0) {
        return (esv_value){x, 0, v.whole || !esv_is_inexact(to)};
    }
    esv_number low;
    esv_number high;
    if (!esv_ends(v, from, &low, &high)) {
        const bool stays = esv_is_inexact(to) && (esv_is_complex(to) || !esv_is_complex(from));
        return stays && !esv_is_anything(v) ? (esv_value){x, v.error, false} : esv_anything();
    }
    if (to == ESV_BOOL) {
        const double size = esv_complex(real_part(v.x, from), v.x.im).mass;
        return size > 2 * v.error ? esv_exactly(x) : esv_anything();
    }
    low = esv_convert(low, from, to);
    high = esv_convert(high, from, to);
    esv_value result = esv_between(x, low, high, to);
    if (!esv_is_inexact(to) && real_part(high, to) - real_part(low, to) < 2 * v.error - 2) {
        return esv_anything(); /* it wraps round */
    }
    result.x.mass = x.mass;
    return result;
}

/* Whether their errors leave it open which of two numbers has the greater real part. */
static bool are_close(esv_value a, esv_dtype a_type, esv_value b, esv_dtype b_type)
{
    const double gap = real_part(a.x, a_type) - real_part(b.x, b_type);
    return esv_complex(gap, 0).mass <= a.error + b.error;
}

static bool has_ends(esv_value v, esv_dtype type)
{
    esv_number low;
    esv_number high;
    return esv_ends(v, type, &low, &high);
}

esv_value esv_compared(esv_op op, esv_value a, esv_dtype a_type, esv_value b, esv_dtype b_type)
{
    if ((a.error != 0 || b.error != 0) &&
        (!has_ends(a, a_type) || !has_ends(b, b_type) || are_close(a, a_type, b, b_type))) {
        return esv_anything();
    }
    return (esv_value){esv_integer(esv_compare(op, a.x, a_type, b.x, b_type), ESV_BOOL), 0, true};
}

/* The error of `x`, the result of an operation on two numbers of which one has some. */
static double inherited(esv_op op, esv_dtype type, esv_value a, esv_value b, esv_number x)
{
    const bool adds = op == ESV_ADD || op == ESV_SUB;
    if (esv_is_inexact(type) && (adds || op == ESV_MUL) &&
        (!esv_is_finite(a.x) || !esv_is_finite(b.x))) {
        return 1;
    }
    if (!has_ends(a, type) || !has_ends(b, type)) {
        return INFINITY;
    }
    if (op >= ESV_MIN && op <= ESV_MAX_NUMBER) {
        const bool open = esv_is_complex(type) && are_close(a, type, b, type);
        return open ? INFINITY : greater(a.error, b.error);
    }
    if (!esv_is_finite(x)) {
        return INFINITY;
    }
    if (adds) {
        return a.error + b.error;
    }
    if (!esv_is_inexact(type)) {
        return INFINITY;
    }
    if (op == ESV_MUL) {
        return a.x.mass * b.error + a.error * b.x.mass + 2 * a.error * b.error;
    }
    const double least = norm(b.x) / (esv_is_complex(type) ? 4 : 1) - b.error;
    return least > b.error ? (a.error + norm(x) * b.error) / least : INFINITY;
}

esv_value esv_combined(esv_op op, esv_dtype type, esv_value a, esv_value b)
{
    esv_value v = {esv_apply(op, type, a.x, b.x), 0, a.whole && b.whole};
    if (a.error != 0 || b.error != 0) {
        v.error = inherited(op, type, a, b, v.x);
    }
    if (op == ESV_DIV && esv_is_inexact(type)) {
        v.whole = false;
        v.x.mass = norm(v.x) * (esv_is_complex(type) ? 2 : 1);
        if (esv_is_complex(type) && !esv_is_finite(v.x) && v.error == 0) {
            v.error = 1;
        }
    }
    return esv_is_anything(v) ? esv_anything() : v;
}

static double gamma_of(double k, double unit)
{
    return k * unit < 0.5 ? k * unit / (1 - k * unit) : 1;
}

esv_value esv_rounded(esv_value v, double roundings, esv_dtype type)
{
    const bool single = esv_alignment(type) < sizeof(double);
    const bool stays_whole = v.whole && v.error == 0 && v.x.mass <= (single ? 0x1p23 : 0x1p52);
    if (stays_whole || roundings == 0 || !esv_is_finite(v.x) || v.x.mass + v.error == 0) {
        return v;
    }
    if (!(v.x.mass <= (single ? 0x1p127 : 0x1p1023))) {
        return esv_anything(); /* some order may overflow */
    }
    /* The error that the kernel may have, that which the reference may have, and underflow. */
    const double own = gamma_of(roundings, single ? FLT_EPSILON / 2 : DBL_EPSILON / 2);
    v.error += (own + gamma_of(roundings + 1, DBL_EPSILON / 2)) * (v.x.mass + v.error);
    v.error += roundings * (single ? FLT_MIN : DBL_MIN);
    v.whole = false;
    return v;
}
