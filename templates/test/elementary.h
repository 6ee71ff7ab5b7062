/* The real functions of function_list.h, in double and without libm.
 *
 * They share no method or coefficient with the kernels' own. Each sums a textbook series, with
 * pairs of doubles wherever a single one would lose digits, and is within about one unit in the
 * last place. Those pairs need each operation to be rounded on its own, as it is in a test program.
 */
#ifndef ESV_ELEMENTARY_H
#define ESV_ELEMENTARY_H

#include <float.h>
#include <math.h> /* for its macros only */
#include <stdbool.h>
#include <stdint.h>

static inline bool esv_has_minus(double x)
{
    const union {
        double real;
        uint64_t bits;
    } pun = {x};
    return pun.bits >> 63;
}

static inline double esv_size_of(double x)
{
    return esv_has_minus(x) ? -x : x;
}

static inline double esv_signed_as(double size, double x)
{
    return esv_has_minus(x) ? -size : size;
}

/* 2^n, for n from -1022 to 1023. */
static inline double esv_two_to(int n)
{
    const union {
        uint64_t bits;
        double real;
    } pun = {(uint64_t)(n + 1023) << 52};
    return pun.real;
}

static inline double esv_times_two_to(double x, int n)
{
    return x * esv_two_to(n / 2) * esv_two_to(n - n / 2);
}

/* The n for which x / 2^n is at least 1 and below 2. x is positive and finite. */
static inline int esv_exponent(double x)
{
    const int lift = x < DBL_MIN ? 64 : 0; /* a subnormal has no exponent of its own */
    const union {
        double real;
        uint64_t bits;
    } pun = {x * esv_two_to(lift)};
    return (int)(pun.bits >> 52) - 1023 - lift;
}

static inline double esv_floor(double x)
{
    if (!(esv_size_of(x) < 0x1p52) || x == 0) {
        return x;
    }
    const double truncated = (double)(int64_t)x;
    return truncated > x ? truncated - 1 : truncated;
}

static inline bool esv_is_odd(double x)
{
    return esv_size_of(x) < 0x1p53 && esv_floor(x) == x && (int64_t)x % 2 != 0;
}

static inline double esv_round(double x)
{
    const double below = esv_floor(esv_size_of(x));
    const double rest = esv_size_of(x) - below;
    return esv_signed_as(below + (rest > 0.5 || (rest == 0.5 && esv_is_odd(below))), x);
}

/* The unrounded sum of two doubles, of which the second is too small to change the first. */
typedef struct {
    double high, low;
} esv_pair;

static inline esv_pair esv_single(double x)
{
    return (esv_pair){x, 0};
}

/* Knuth's exact sum. */
static inline esv_pair esv_exact_sum(double x, double y)
{
    const double sum = x + y;
    const double of_y = sum - x;
    return (esv_pair){sum, (x - (sum - of_y)) + (y - of_y)};
}

static inline esv_pair esv_plus(esv_pair x, esv_pair y)
{
    const esv_pair sum = esv_exact_sum(x.high, y.high);
    return esv_exact_sum(sum.high, sum.low + x.low + y.low);
}

/* Dekker's product, from halves whose own products are exact. */
static inline esv_pair esv_times(esv_pair x, esv_pair y)
{
    const double x_large = x.high * (0x1p27 + 1);
    const double y_large = y.high * (0x1p27 + 1);
    const double a = x_large - (x_large - x.high);
    const double c = y_large - (y_large - y.high);
    const double b = x.high - a;
    const double d = y.high - c;
    const double product = x.high * y.high;
    const double lost = a * c - product + a * d + b * c + b * d;
    return esv_exact_sum(product, lost + x.high * y.low + x.low * y.high);
}

static inline esv_pair esv_over(esv_pair x, esv_pair y)
{
    const double quotient = x.high / y.high;
    const esv_pair rest = esv_plus(x, esv_times(esv_single(-quotient), y));
    return esv_exact_sum(quotient, rest.high / y.high);
}

/* Heron's method. */
static inline double esv_root(double x)
{
    if (!(x > 0 && x <= DBL_MAX)) {
        return x < 0 ? NAN : x;
    }
    const int half = esv_exponent(x) / 2;
    const double near_1 = esv_times_two_to(x, -2 * half);
    double root = 1;
    for (int step = 0; step < 7; step++) {
        root = (root + near_1 / root) / 2;
    }
    return esv_times_two_to(root, half);
}

static inline double esv_hypotenuse(double x, double y)
{
    x = esv_size_of(x);
    y = esv_size_of(y);
    if (x > DBL_MAX || y > DBL_MAX) {
        return INFINITY;
    }
    if (!(x > 0 && y > 0)) {
        return x + y;
    }
    const int n = esv_exponent(x > y ? x : y);
    x = esv_times_two_to(x, -n);
    y = esv_times_two_to(y, -n);
    return esv_times_two_to(esv_root(x * x + y * y), n);
}

static inline esv_pair esv_ln_2s(int n)
{
    return esv_times(esv_single(n), (esv_pair){0.6931471805599453, 2.3190468138462996e-17});
}

/* exp x, as the result times 2^twos, for x within 800 of 0. */
static inline esv_pair esv_scaled_exponential(esv_pair x, int *twos)
{
    *twos = (int)(x.high * 1.4426950408889634 + (x.high < 0 ? -0.5 : 0.5));
    const esv_pair rest = esv_plus(x, esv_ln_2s(-*twos));
    double sum = 1;
    for (int term = 20; term > 2; term--) {
        sum = 1 + sum * rest.high / term;
    }
    const esv_pair less_1 = esv_times(rest, esv_exact_sum(1, sum * rest.high / 2));
    return esv_plus(esv_single(1), less_1);
}

static inline double esv_exponential_of_pair(esv_pair x)
{
    if (!(esv_size_of(x.high) < 800)) {
        return x.high < 0 ? 0 : x.high * INFINITY;
    }
    int twos = 0;
    const double near_1 = esv_scaled_exponential(x, &twos).high;
    return esv_times_two_to(near_1, twos);
}

static inline double esv_exponential(double x)
{
    return esv_exponential_of_pair(esv_single(x));
}

static inline double esv_logistic(double x)
{
    if (!(esv_size_of(x) < 40)) {
        return x > 0 ? 1 : esv_exponential(x);
    }
    return esv_over(esv_single(1), esv_exact_sum(1, esv_exponential(-x))).high;
}

/* Lambert's continued fraction. */
static inline double esv_hyperbolic_tangent(double x)
{
    if (!(esv_size_of(x) > 0x1p-30 && esv_size_of(x) < 20)) {
        return x > 1 ? 1 : x < -1 ? -1 : x;
    }
    const esv_pair square = esv_times(esv_single(x), esv_single(x));
    esv_pair below = esv_single(1);
    for (int odd = 25 + 4 * (int)esv_size_of(x); odd > 0; odd -= 2) {
        below = esv_plus(esv_single(odd), esv_over(square, below));
    }
    return esv_over(esv_single(x), below).high;
}

/* The series that has no signs, 2 / sqrt(pi) exp(-x^2) (x + 2 x^3 / 3 + 4 x^5 / 15 + ...). */
static inline double esv_error_function(double x)
{
    const esv_pair slope = {1.1283791670955126, 1.533545961316588e-17};
    if (!(esv_size_of(x) > 0x1p-30 && esv_size_of(x) < 6)) {
        return x > 1 ? 1 : x < -1 ? -1 : x * slope.high;
    }
    const esv_pair twice_square = esv_times(esv_single(2 * x), esv_single(x));
    esv_pair term = esv_single(x);
    esv_pair sum = term;
    for (int odd = 3; term.high / sum.high > 0x1p-60; odd += 2) {
        term = esv_over(esv_times(term, twice_square), esv_single(odd));
        sum = esv_plus(sum, term);
    }
    int twos = 0;
    const esv_pair bell = esv_scaled_exponential(esv_times(twice_square, esv_single(-0.5)), &twos);
    return esv_times_two_to(esv_times(esv_times(sum, slope), bell).high, twos);
}

/* The logarithm of a positive finite number, by the series of log(1 + f) for f from -1/3 to 1/3. */
static inline esv_pair esv_logarithm_of_pair(esv_pair x)
{
    int twos = esv_exponent(x.high);
    twos += esv_times_two_to(x.high, -twos) > 4.0 / 3;
    const esv_pair minus_f =
        esv_exact_sum(1 - esv_times_two_to(x.high, -twos), -esv_times_two_to(x.low, -twos));
    double tail = 0;
    for (int term = 44; term > 10; term--) {
        tail = (tail + 1.0 / term) * minus_f.high;
    }
    esv_pair sum = esv_single(-tail);
    for (int term = 10; term > 0; term--) {
        sum = esv_times(esv_plus(sum, esv_over(esv_single(-1), esv_single(term))), minus_f);
    }
    return esv_plus(esv_ln_2s(twos), sum);
}

/* log(offset + x), where the offset is 0 or 1. */
static inline double esv_logarithm(double offset, double x)
{
    if (!(offset + x > 0 && x <= DBL_MAX)) {
        return offset + x == 0 ? -INFINITY : x < 0 ? NAN : x;
    }
    return esv_size_of(x) < offset * 0x1p-60 ? x
                                             : esv_logarithm_of_pair(esv_exact_sum(offset, x)).high;
}

/* With the special cases of annex F of the C standard. */
static inline double esv_power(double x, double y)
{
    const double base = esv_size_of(x);
    if (y == 0 || x == 1) {
        return 1;
    }
    if (x != x || y != y || (x < 0 && base <= DBL_MAX && esv_floor(y) != y)) {
        return NAN;
    }
    double size = 1;
    if (base != 1 && (base == 0 || base > DBL_MAX || esv_size_of(y) > 0x1p70)) {
        size = (base > 1) == (y > 0) ? INFINITY : 0;
    } else if (base != 1) {
        size = esv_exponential_of_pair(
            esv_times(esv_logarithm_of_pair(esv_single(base)), esv_single(y)));
    }
    return esv_is_odd(y) ? esv_signed_as(size, x) : size;
}

enum { ESV_PI_WORDS = 40 };

/* Takes pi / 2 from a number of so many words, the first of them whole, unless that is less. */
static inline bool esv_take_right_angle(uint32_t *number, int words)
{
    static const uint32_t half_pi[ESV_PI_WORDS] = {
        0x00000001, 0x921fb544, 0x42d18469, 0x898cc517, 0x01b839a2, 0x52049c11, 0x14cf98e8,
        0x04177d4c, 0x76273644, 0xa29410f3, 0x1c6809bb, 0xdf2a3367, 0x9a748636, 0x605614db,
        0xe4be286e, 0x9fc26ada, 0xdaa3848b, 0xc90b6aec, 0xc4bcfd8d, 0xe89885d3, 0x4c6fdad6,
        0x17feb96d, 0xe80d6fdb, 0xdc70d7f6, 0xb5133f4b, 0x5d3e4822, 0xf8963fcc, 0x9250cca3,
        0xd9c8b67b, 0x8400f971, 0x42c77e0b, 0x31b4906c, 0x38aba734, 0xd22c7f51, 0xfa499ebf,
        0x06caba47, 0xb9475b2c, 0x38c5e6ac, 0x410aa577, 0x3daa520e};
    int first = 0;
    while (first < words - 1 && number[first] == half_pi[first]) {
        first++;
    }
    if (number[first] < half_pi[first]) {
        return false;
    }
    uint64_t borrow = 0;
    for (int i = words - 1; i >= 0; i--) {
        const uint64_t difference = (uint64_t)number[i] - half_pi[i] - borrow;
        number[i] = (uint32_t)difference;
        borrow = difference >> 63;
    }
    return true;
}

/* What is left of a finite x of at least 1 after whole right angles, which are added to `quarters`.
 * It is long division, a bit at a time. */
static inline esv_pair esv_less_right_angles(double x, unsigned *quarters)
{
    const int exponent = esv_exponent(x);
    const int words = exponent / 32 + 7;
    const uint64_t digits = (uint64_t)esv_times_two_to(x, 52 - exponent);
    uint32_t rest[ESV_PI_WORDS] = {1, (uint32_t)(digits >> 20), (uint32_t)(digits << 12)};
    unsigned quotient = esv_take_right_angle(rest, words);
    for (int bit = 0; bit < exponent; bit++) {
        for (int i = 0; i < words; i++) {
            rest[i] = rest[i] << 1 | rest[i + 1] >> 31;
        }
        quotient = 2 * quotient + esv_take_right_angle(rest, words);
    }
    *quarters += quotient;
    esv_pair sum = {0, 0};
    for (int i = 5; i >= 0; i--) {
        sum = esv_plus(sum, esv_single(esv_times_two_to(rest[i], -32 * i)));
    }
    if (sum.high < 1) {
        return sum;
    }
    /* The rest less one more right angle, taken word by word since it may be tiny. */
    uint32_t after[ESV_PI_WORDS] = {rest[0] + 2, rest[1], rest[2], rest[3], rest[4], rest[5]};
    *quarters += esv_take_right_angle(after, 6);
    sum = esv_single(0);
    for (int i = 5; i > 0; i--) {
        sum = esv_plus(sum, esv_single(-esv_times_two_to(~after[i], -32 * i)));
    }
    return sum;
}

/* sin(x + quarters pi / 2), by Taylor's series. */
static inline double esv_sine(double x, unsigned quarters)
{
    if (!(esv_size_of(x) <= DBL_MAX)) {
        return NAN;
    }
    const bool flips = quarters == 0 && esv_has_minus(x);
    x = esv_size_of(x);
    const esv_pair r = x < 1 ? esv_single(x) : esv_less_right_angles(x, &quarters);
    const int odd = quarters % 2 == 0;
    double sum = 0;
    for (int n = 24 + odd; n > 1; n -= 2) {
        sum = -(1 + sum) * r.high * r.high / (n * (n - 1));
    }
    const double size =
        odd ? r.high + (r.high * sum + r.low * (1 + sum)) : 1 + (sum - r.high * r.low);
    return flips != (quarters % 4 >= 2) ? -size : size;
}

/* atan t for t from 0 to 1, by Euler's series. */
static inline esv_pair esv_arctangent(esv_pair t)
{
    const esv_pair ratio = esv_over(t, esv_plus(esv_single(1), esv_times(t, t)));
    const esv_pair step = esv_times(ratio, t);
    double sum = 0;
    for (int n = 60; n > 1; n--) {
        sum = (1 + sum) * step.high * (2 * n) / (2 * n + 1);
    }
    const esv_pair rest = esv_over(esv_times(esv_exact_sum(1, sum), step), esv_single(1.5));
    return esv_times(ratio, esv_plus(esv_single(1), rest));
}

/* atan2(y, x) */
static inline double esv_angle(double y, double x)
{
    if (x != x || y != y) {
        return NAN;
    }
    const bool steep = esv_size_of(y) > esv_size_of(x);
    const double small = esv_size_of(steep ? x : y);
    const double large = esv_size_of(steep ? y : x);
    esv_pair angle = esv_single(small == 0 ? 0 : small / large);
    if (small > DBL_MAX) {
        angle = esv_arctangent(esv_single(1));
    } else if (angle.high > 0x1p-60) {
        const int n = esv_exponent(large);
        angle = esv_arctangent(esv_over(esv_single(esv_times_two_to(small, -n)),
                                        esv_single(esv_times_two_to(large, -n))));
    }
    const int right_angles = steep ? 1 : 2 * esv_has_minus(x);
    const esv_pair from = {1.5707963267948966 * right_angles, 6.123233995736766e-17 * right_angles};
    const esv_pair minus_angle = {-angle.high, -angle.low};
    return esv_signed_as(esv_plus(from, steep != esv_has_minus(x) ? minus_angle : angle).high, y);
}

#endif
