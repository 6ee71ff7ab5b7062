/* What the plain loops need beyond C's own operators. */
#ifndef ESV_SCALAR_H
#define ESV_SCALAR_H

#include <complex.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "../test/functions.h"
#include "../test/vectors.h"

/* The functions that libm lacks. As there, a name that ends in f is for a float. */
#define loop_abs(x) _Generic((x), double : fabs((double)(x)), default : (x) < 0 ? -(x) : (x))
#define loop_absf fabsf
#define loop_sign(x) ((x) != (x) ? (x) : ((x) > 0) - ((x) < 0))
#define loop_signf loop_sign
#define loop_where(c, a, b) ((c) != 0 ? (a) : (b))
#define loop_wheref loop_where
#define loop_rsqrt(x) (1 / sqrt(x))
#define loop_rsqrtf(x) (1 / sqrtf(x))
#define loop_sigmoid(x) (1 / (1 + exp(-(x))))
#define loop_sigmoidf(x) (1 / (1 + expf(-(x))))

static inline float float_of_bits(uint32_t bits)
{
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

static inline uint32_t bits_of_float(float x)
{
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

static inline float from_bf16(uint16_t bits)
{
    return float_of_bits((uint32_t)bits << 16);
}

static inline uint16_t to_bf16(float x)
{
    const uint32_t bits = bits_of_float(x);
    return (uint16_t)(isnan(x) ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

/* These two have no branch that a compiler cannot turn into a select, so loops vectorise. */
static inline float from_f16(uint16_t bits)
{
    const uint32_t size = (uint32_t)(bits & 0x7fff) << 13;
    const uint32_t finite = bits_of_float(float_of_bits(size) * 0x1p112F);
    const uint32_t special = size >= 0x0f800000 ? 0x7f800000 : 0;
    return float_of_bits((uint32_t)(bits & 0x8000) << 16 | finite | special);
}

static inline uint16_t to_f16(float x)
{
    const uint32_t size = bits_of_float(x) & 0x7fffffff;
    const uint32_t subnormal = bits_of_float(float_of_bits(size) + 0.5F) - bits_of_float(0.5F);
    const uint32_t normal = (size - 0x38000000 + 0xfff + (size >> 13 & 1)) >> 13;
    const uint32_t large = size > 0x7f800000 ? 0x7e00 : 0x7c00;
    const uint32_t bits = size >= 0x47800000 ? large : size < 0x38800000 ? subnormal : normal;
    return (uint16_t)(bits | (bits_of_float(x) >> 16 & 0x8000));
}

static inline uint64_t truncated(double x)
{
    if (x < 0) {
        return x <= -0x1p63 ? UINT64_C(1) << 63 : (uint64_t)(int64_t)x;
    }
    return isnan(x) ? 0 : x >= 0x1p64 ? UINT64_MAX : (uint64_t)x;
}

/* Negative, zero or positive, or NaN if the two are unordered. */
static inline double complex_order(double complex x, double complex y)
{
    if (x != x || y != y) { /* NOLINT(misc-redundant-expression) */
        return NAN;
    }
    return creal(x) != creal(y)   ? creal(x) - creal(y)
           : cimag(x) != cimag(y) ? cimag(x) - cimag(y)
                                  : 0;
}

/* Set an element of a Hermitian matrix from its mirror image, which on the diagonal is itself. */
static inline void mirror_c64(float complex *element, const float complex *image)
{
    *element = element == image ? crealf(*image) : conjf(*image);
}

static inline void mirror_c128(double complex *element, const double complex *image)
{
    *element = element == image ? creal(*image) : conj(*image);
}

/* Of a subscript, which may have wrapped round from below 0. */
static inline size_t floor_quotient(size_t x, ptrdiff_t divisor)
{
    return (size_t)((ptrdiff_t)x / divisor - ((ptrdiff_t)x % divisor < 0));
}

static inline int mixed_order(int64_t x, uint64_t y)
{
    return x < 0 || (uint64_t)x < y ? -1 : (uint64_t)x > y;
}

/* Zeroed memory that a function keeps from call to call, as a user's would be given it. */
typedef struct {
    void *block;
    size_t bytes;
} room;

static inline void *room_for(room *kept, size_t bytes)
{
    if (!kept->block || kept->bytes < bytes) {
        free(kept->block);
        *kept = (room){calloc(bytes + 1, 1), bytes};
    }
    if (!kept->block) {
        abort();
    }
    return kept->block;
}

/* Copy `size` bytes of packed numbers, which are made of parts of `part` bytes. */
static inline void *unpacked(void *to, esv_packed words, size_t first, size_t size, size_t part)
{
    const size_t flip = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? 0 : part - 1;
    for (size_t byte = first; byte < first + size; byte++) {
        ((uint8_t *)to)[(byte - first) ^ flip] = (uint8_t)(words[byte / 8] >> byte % 8 * 8);
    }
    return to;
}

/* A constant as a dense array of `count` elements; or if that is 0, its entries and then a 0. */
static inline const void *expanded(room *kept, const esv_known *known, size_t count, size_t size,
                                   size_t part)
{
    if (!kept->block) {
        char *array = room_for(kept, (count ? count : known->count + 1) * size);
        for (size_t i = 0; i < known->count; i++) {
            const size_t element = count && known->positions ? known->positions[i] : i;
            unpacked(array + element * size, known->values, i * size, size, part);
        }
    }
    return kept->block;
}

static inline size_t entry_of(const esv_known *known, size_t element)
{
    size_t low = 0;
    for (size_t left = known->count; left > 1; left -= left / 2) {
        low += known->positions[low + left / 2] <= element ? left / 2 : 0;
    }
    return known->positions[low] == element ? low : known->count;
}

#endif
