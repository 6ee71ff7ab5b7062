/* The loops that einsmith's kernels are counted against, as macros that define a function each.
 * Operands are a[m * am + k * ak], b[k * bk + n * bn] and out[m * N + n]. */
#ifndef COUNTS_PLAIN_H
#define COUNTS_PLAIN_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* NOLINTBEGIN(bugprone-macro-parentheses): some arguments are types. */
typedef int8_t type_i8;
typedef uint8_t type_u8;
typedef int16_t type_i16;
typedef int32_t type_i32;
typedef uint16_t type_bf16;
typedef uint16_t type_f16;
typedef float type_f32;
typedef double type_f64;

#define VALUE_i8(x) (x)
#define VALUE_u8(x) (x)
#define VALUE_i16(x) (x)
#define VALUE_i32(x) (x)
#define VALUE_f32(x) (x)
#define VALUE_f64(x) (x)
#define VALUE_bf16(x) from_bits((uint32_t)(x) << 16)
#define VALUE_f16(x) from_f16(x)

static inline float from_bits(uint32_t bits)
{
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

static inline float from_f16(uint16_t bits)
{
#if defined(__aarch64__) || defined(__F16C__) || defined(__ARM_FEATURE_MVE)
    _Float16 x;
    memcpy(&x, &bits, sizeof x);
    return (float)x;
#else /* right for finite numbers, and with no branch to stop the vectoriser */
    return from_bits((bits & 0x8000U) << 16 | (bits & 0x7fffU) << 13) * 0x1p112F;
#endif
}

#define PARAMETERS(A, B, OUT)                                                                      \
    const type_##A *restrict a, const type_##B *restrict b, type_##OUT *restrict out

/* One dot product for each output. */
#define DOT_LOOPS(name, A, B, OUT, rows, columns, depth, am, ak, bk, bn, accumulate)               \
    void dot_##name(PARAMETERS(A, B, OUT))                                                         \
    {                                                                                              \
        enum { M = rows, N = columns, K = depth };                                                 \
        for (int m = 0; m < M; m++) {                                                              \
            for (int n = 0; n < N; n++) {                                                          \
                type_##OUT sum = accumulate ? out[m * N + n] : 0;                                  \
                for (int k = 0; k < K; k++) {                                                      \
                    sum += VALUE_##A(a[m * am + k * ak]) * VALUE_##B(b[k * bk + n * bn]);          \
                }                                                                                  \
                out[m * N + n] = sum;                                                              \
            }                                                                                      \
        }                                                                                          \
    }

/* Multiples of the rows of b, added to a row of the output. */
#define ROW_LOOPS(name, A, B, OUT, rows, columns, depth, am, ak, bk, bn, accumulate)               \
    void row_##name(PARAMETERS(A, B, OUT))                                                         \
    {                                                                                              \
        enum { M = rows, N = columns, K = depth };                                                 \
        for (int m = 0; m < M; m++) {                                                              \
            for (int n = 0; !accumulate && n < N; n++) {                                           \
                out[m * N + n] = 0;                                                                \
            }                                                                                      \
            for (int k = 0; k < K; k++) {                                                          \
                for (int n = 0; n < N; n++) {                                                      \
                    out[m * N + n] +=                                                              \
                        VALUE_##A(a[m * am + k * ak]) * VALUE_##B(b[k * bk + n * bn]);             \
                }                                                                                  \
            }                                                                                      \
        }                                                                                          \
    }

/* In the style of CMSIS-DSP's arm_mat_mult: sizes at run time, pointers that step, and the sum
 * unrolled by four. Unlike those, it reads a transposed input where it lies. */
#define TERM(A, B, ak, bk) (sum += VALUE_##A(*x) * VALUE_##B(*y), x += ak, y += bk)
#define DSP_LOOPS(name, A, B, OUT, am, ak, bk, bn, accumulate)                                     \
    void dsp_##name(PARAMETERS(A, B, OUT), size_t M, size_t N, size_t K)                           \
    {                                                                                              \
        for (size_t rows = M; rows > 0; rows--, a += am) {                                         \
            const type_##B *column = b;                                                            \
            for (size_t columns = N; columns > 0; columns--, column += bn) {                       \
                const type_##A *x = a;                                                             \
                const type_##B *y = column;                                                        \
                type_##OUT sum = accumulate ? *out : 0;                                            \
                for (size_t fours = K / 4; fours > 0; fours--) {                                   \
                    TERM(A, B, ak, bk);                                                            \
                    TERM(A, B, ak, bk);                                                            \
                    TERM(A, B, ak, bk);                                                            \
                    TERM(A, B, ak, bk);                                                            \
                }                                                                                  \
                for (size_t left = K % 4; left > 0; left--) {                                      \
                    TERM(A, B, ak, bk);                                                            \
                }                                                                                  \
                *out++ = sum;                                                                      \
            }                                                                                      \
        }                                                                                          \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
