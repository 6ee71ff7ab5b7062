/* Making, reading and comparing the lanes of any dtype. */
#ifndef ESW_VALUES_H
#define ESW_VALUES_H

#include <float.h>
#include <math.h> /* for its macros only */
#include <stdio.h>
#include <string.h>

#include "check.h"
#include "einsmith.h"

typedef union {
    unsigned char bytes[8];
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
    float f32;
    double f64;
} lane;

static inline size_t size_of(es_dtype dtype)
{
    static const unsigned char sizes[] = {1, 1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4, 8, 8, 16};
    return sizes[dtype];
}

/* A complex lane is two of these. */
static inline es_dtype part_of(es_dtype dtype)
{
    return dtype == ES_C64 ? ES_F32 : dtype == ES_C128 ? ES_F64 : dtype;
}

static inline bool is_signed(es_dtype dtype)
{
    return dtype == ES_I8 || dtype == ES_I16 || dtype == ES_I32 || dtype == ES_I64;
}

static inline uint64_t next(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (*state ^ *state >> 32) * 0x9e3779b97f4a7c15U >> 1 ^ *state << 32;
}

static inline lane of_bits(uint64_t bits, size_t size)
{
    return size == 1   ? (lane){.u8 = (uint8_t)bits}
           : size == 2 ? (lane){.u16 = (uint16_t)bits}
           : size == 4 ? (lane){.u32 = (uint32_t)bits}
                       : (lane){.u64 = bits};
}

static inline lane lane_at(const void *data, size_t index, es_dtype dtype)
{
    lane x = {{0}};
    memcpy(&x, (const unsigned char *)data + index * size_of(dtype), size_of(dtype));
    return x;
}

/* Extended by its sign, if it has one. */
static inline uint64_t bits_of(lane x, es_dtype dtype)
{
    const size_t size = size_of(dtype);
    const uint64_t bits = size == 1 ? x.u8 : size == 2 ? x.u16 : size == 4 ? x.u32 : x.u64;
    const uint64_t sign = is_signed(dtype) ? (uint64_t)1 << (8 * size - 1) : 0;
    return (bits ^ sign) - sign;
}

static inline double real_of(lane x, es_dtype dtype)
{
    if (dtype == ES_F16) {
        const unsigned exponent = x.u16 >> 10 & 31U;
        const unsigned fraction = x.u16 & 1023U;
        const double scaled =
            exponent ? (1024.0 + fraction) * (double)(1UL << exponent) : 2.0 * fraction;
        const double size = exponent < 31 ? scaled / 33554432 : fraction ? NAN : INFINITY;
        return x.u16 >> 15 ? -size : size;
    }
    if (dtype == ES_BF16) {
        return of_bits((uint64_t)x.u16 << 16, 4).f32;
    }
    return dtype == ES_F32 ? x.f32 : x.f64;
}

static inline lane random_integer(es_dtype dtype, esw_range range, uint64_t *state)
{
    const size_t size = size_of(dtype);
    const uint64_t top = (uint64_t)1 << (8 * size - 1);
    const uint64_t edges[] = {0, 1, UINT64_MAX, top, top - 1, 2, 7, top + 1};
    const uint64_t choice = next(state) >> 8;
    const uint64_t wide = next(state) >> (choice % 4 == 1 ? 64 - 4 * size : 0);
    const uint64_t bits = choice % 4 ? wide : edges[choice / 4 % 8];
    const uint64_t positive = bits & (top - 1) ? bits & (top - 1) : 1;
    switch (range) {
    case ESW_SHIFT:
        return of_bits(2 + choice % (8 * size - 2), size);
    case ESW_POSITIVE:
        return of_bits(positive, size);
    case ESW_NEGATIVE:
        return of_bits(0 - positive, size);
    default:
        return of_bits(dtype == ES_BOOL || range == ESW_TRUTH ? choice & 1 : bits, size);
    }
}

/* None is subnormal as an f32, since a target may flush those. */
static inline lane random_real(es_dtype dtype, esw_range range, uint64_t *state)
{
    const double edges[] = {NAN, INFINITY, -INFINITY, 0, 0.5, -1.5, 2.5, -0.5};
    const uint64_t choice = next(state) >> 8;
    const uint64_t bits = next(state);
    const bool negative = range == ESW_NEGATIVE || (range != ESW_POSITIVE && bits & 1);
    const double tame =
        (0.5 + 1.5 * (double)(bits >> 11) / 9007199254740992.0) * (negative ? -1 : 1);
    const bool wild = range == ESW_ANY;
    const double usual = range == ESW_TRUTH ? (double)(choice & 1) : tame;
    const double x = wild && choice % 4 == 0 ? edges[choice / 4 % 8] : usual;
    if (dtype == ES_F16) {
        return of_bits(wild ? bits >> 8 : (bits >> 8 & 0x87ffU) | 0x3800U, 2);
    }
    const lane single = {.f32 = (float)x};
    return dtype == ES_BF16  ? of_bits(single.u32 >> 16, 2)
           : dtype == ES_F32 ? single
                             : (lane){.f64 = x};
}

static inline bool agree(lane got, lane expected, es_dtype dtype, bool rounded)
{
    if (dtype < ES_F16) {
        return bits_of(got, dtype) == bits_of(expected, dtype);
    }
    const double x = real_of(got, dtype);
    const double y = real_of(expected, dtype);
    const double slack = rounded ? 64 * (dtype == ES_F64 ? DBL_EPSILON : FLT_EPSILON) : 0;
    return x == y || (x != x && y != y) || (x - y <= slack && y - x <= slack);
}

static inline void print_lane(lane x, es_dtype dtype)
{
    if (dtype >= ES_F16) {
        printf(dtype == ES_F64 ? "%.17g" : "%.9g", real_of(x, dtype));
    } else if (is_signed(dtype)) {
        printf("%lld", (long long)bits_of(x, dtype));
    } else {
        printf("%llu", (unsigned long long)bits_of(x, dtype));
    }
}

#endif
