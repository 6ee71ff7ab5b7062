#include "random.h"

#include <math.h> /* for its macros only */
#include <string.h>

/* SplitMix64. */
uint64_t esv_random(uint64_t *state)
{
    uint64_t x = *state += UINT64_C(0x9e3779b97f4a7c15);
    x = (x ^ x >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ x >> 27) * UINT64_C(0x94d049bb133111eb);
    return x ^ x >> 31;
}

uint32_t esv_below(uint32_t limit, uint64_t *state)
{
    return (uint32_t)((esv_random(state) >> 32) * limit >> 32);
}

double esv_uniform(uint64_t *state)
{
    return (double)(int64_t)(esv_random(state) >> 11) * 0x1p-53;
}

esv_number esv_small(esv_dtype type, uint32_t most, uint64_t *state)
{
    if (type == ESV_BOOL) {
        return esv_integer(esv_below(2, state), type);
    }
    if (!esv_is_inexact(type) && !esv_is_signed(type)) {
        return esv_integer(esv_below(most + 1, state), type);
    }
    const int64_t re = (int64_t)esv_below(2 * most + 1, state) - most;
    const int64_t im = esv_is_complex(type) ? (int64_t)esv_below(2 * most + 1, state) - most : 0;
    return (esv_number){(uint64_t)re, (double)re, (double)im, 0};
}

esv_number esv_any_integer(esv_dtype type, uint64_t *state)
{
    const uint64_t bits = esv_random(state);
    switch (type == ESV_BOOL ? 0 : esv_below(16, state)) {
    case 0:
        return esv_integer(bits & 1, type);
    case 1:
    case 2:
        return esv_least(type);
    case 3:
    case 4:
        return esv_greatest(type);
    case 5:
    case 6:
        return esv_integer(UINT64_MAX, type);
    case 7:
        return esv_integer(0, type);
    case 8:
        return esv_integer(bits >> esv_below(64, state), type);
    default:
        return esv_integer(bits, type);
    }
}

/* Between 1/16 and 1 in size, so that nothing overflows or underflows. */
double esv_moderate(uint64_t *state)
{
    static const double scales[] = {0.5, -0.5, 0.5, -0.5, 0.25, -0.25, 0.0625, -0.0625};
    const uint64_t bits = esv_random(state);
    return (1 + (double)(int64_t)(bits >> 12) * 0x1p-52) * scales[bits & 7];
}

/* Of any size, most often near a limit of some dtype, and often a tie when it is narrowed. */
double esv_wild(bool flushes, uint64_t *state)
{
    const double specials[] = {0.0, -0.0, 1.0, -1.0, INFINITY, -INFINITY, NAN, 65520.0};
    static const int exponents[] = {-1024, -149, -133, -126, -24, -14, 0, 0, 0, 7, 15, 31, 63, 127};
    static const int digits[] = {0, 8, 11, 24, 52, 52, 52, 52};
    if (esv_below(8, state) == 0) {
        return specials[esv_below(8, state)];
    }
    int exponent = 1023 + exponents[esv_below(sizeof exponents / sizeof *exponents, state)];
    if (flushes && (exponent < 1023 - 24 || exponent > 1023 + 63)) {
        exponent = 1023; /* or it, a product or a quotient could be subnormal */
    }
    exponent += (int)esv_below(5, state) - 2;
    uint64_t bits = esv_random(state) & ~(UINT64_C(0x7ff) << 52);
    bits &= UINT64_MAX << (52 - digits[esv_below(8, state)]);
    bits |= (uint64_t)(exponent < 0 ? 0 : exponent) << 52;
    double x;
    memcpy(&x, &bits, sizeof x);
    return x;
}
