#include "expect.h"

#include <stdio.h>

esv_expected esv_expect(esv_reference *reference, int operand, esv_dtype result, size_t element)
{
    esv_dtype type;
    const esv_value v = esv_reference_element(reference, operand, element, &type);
    esv_expected expected = {.element = element, .demand = ESV_BETWEEN};
    expected.value = esv_convert(esv_convert(v.x, type, type), type, result);
    expected.low = expected.high = expected.value;
    if (v.error == 0) {
        return expected;
    }
    /* The two ends are converted apart, which is tighter than one error for both sides. */
    const esv_value stored = esv_converted(v, type, result);
    esv_number low;
    esv_number high;
    if (!esv_is_finite(v.x) && !esv_is_anything(stored)) {
        expected.demand = ESV_NOT_FINITE;
    } else if (!esv_ends(v, type, &low, &high) ||
               (!esv_is_inexact(result) && esv_is_anything(stored))) {
        expected.demand = ESV_ANYTHING;
    } else {
        expected.low = esv_convert(low, type, result);
        expected.high = esv_convert(high, type, result);
    }
    return expected;
}

static bool between(double low, double x, double high)
{
    return isnan(low) ? isnan(x) : low <= x && x <= high;
}

bool esv_allows(const esv_expected *expected, esv_number got, esv_dtype type)
{
    const esv_number low = expected->low;
    const esv_number high = expected->high;
    if (expected->demand != ESV_BETWEEN) {
        return expected->demand == ESV_ANYTHING || !esv_is_finite(got);
    }
    if (esv_is_inexact(type)) {
        return between(low.re, got.re, high.re) && between(low.im, got.im, high.im);
    }
    /* A range of integers may wrap round. */
    const uint64_t mask = UINT64_MAX >> (64 - 8 * esv_size(type));
    return ((got.bits - low.bits) & mask) <= ((high.bits - low.bits) & mask);
}

void esv_format_expected(char *text, size_t capacity, const esv_expected *expected, esv_dtype type)
{
    char value[64];
    char low[64];
    char high[64];
    esv_format(value, sizeof value, expected->value, type);
    esv_format(low, sizeof low, expected->low, type);
    esv_format(high, sizeof high, expected->high, type);
    if (expected->demand == ESV_NOT_FINITE) {
        (void)snprintf(text, capacity, "NaN or infinity");
    } else if (esv_compare(ESV_LT, expected->low, type, expected->high, type)) {
        (void)snprintf(text, capacity, "%s (from %s to %s)", value, low, high);
    } else {
        (void)snprintf(text, capacity, "%s", value);
    }
}
