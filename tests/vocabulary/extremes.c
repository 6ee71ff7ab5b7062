/* Multiplies the least and greatest values of each type, in sums long enough to wrap.
 * Prints the level that the library chose and the number of wrong answers. */
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* The rows of extremes.toml. */
void t_ss(const int8_t *, const int8_t *, int32_t *);
void t_us(const uint8_t *, const int8_t *, int32_t *);
void t_uu(const uint8_t *, const uint8_t *, int32_t *);
void t_wide(const int16_t *, const int16_t *, int32_t *);
void t_dot_ss(const int8_t *, const int8_t *, int32_t *, size_t);
void t_dot_su(const int8_t *, const uint8_t *, int32_t *, size_t);
void t_dot_uu(const uint8_t *, const uint8_t *, int32_t *, size_t);
void t_dot_wide(const int16_t *, const int16_t *, int32_t *, size_t);
void t_real(const float *, const float *, float *);
void t_halves(const uint16_t *, const uint16_t *, float *, size_t);
int es_t_level(void);

enum { M = 3, N = 9, K = 22, LONG = 140003 };
static const int ends_int8_t[] = {INT8_MIN, INT8_MAX};
static const int ends_uint8_t[] = {0, UINT8_MAX};
static const int ends_int16_t[] = {INT16_MIN, INT16_MAX};
static int wrong;

/* NOLINTBEGIN(bugprone-macro-parentheses): some arguments are types. */
#define TRY(A, B, filled, terms, outputs, call)                                                    \
    for (int ends = 0; ends < 4; ends++) {                                                         \
        static A a[filled];                                                                        \
        static B b[filled];                                                                        \
        int32_t out[outputs];                                                                      \
        for (int i = 0; i < filled; i++) {                                                         \
            a[i] = (A)ends_##A[ends % 2];                                                          \
            b[i] = (B)ends_##B[ends / 2];                                                          \
        }                                                                                          \
        call;                                                                                      \
        for (int i = 0; i < outputs; i++) {                                                        \
            wrong += (uint32_t)out[i] != (uint32_t)(a[0] * b[0]) * terms;                          \
        }                                                                                          \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
#define PRODUCT(kernel, A, B) TRY(A, B, K *N, K, M *N, kernel(a, b, out))
#define DOT(kernel, A, B) TRY(A, B, LONG, LONG, 1, kernel(a, b, out, LONG))

static void try_products(void)
{
    PRODUCT(t_ss, int8_t, int8_t)
    PRODUCT(t_us, uint8_t, int8_t)
    PRODUCT(t_uu, uint8_t, uint8_t)
    PRODUCT(t_wide, int16_t, int16_t)
}

static void try_dots(void)
{
    DOT(t_dot_ss, int8_t, int8_t)
    DOT(t_dot_su, int8_t, uint8_t)
    DOT(t_dot_uu, uint8_t, uint8_t)
    DOT(t_dot_wide, int16_t, int16_t)
}

/* Small whole numbers sum exactly. The square of the greatest f16 fits only if it is an f32. */
static void try_floats(void)
{
    float a[M * K];
    float b[K * N];
    float out[M * N + 1];
    const uint16_t halves[9] = {0x7bff};
    for (int i = 0; i < K * N; i++) {
        a[i % (M * K)] = (float)(i % (M * K) % 7);
        b[i] = (float)(i % 11);
    }
    out[(size_t)M * N] = -1;
    t_real(a, b, out);
    wrong += out[(size_t)M * N] != -1;
    for (int i = 0; i < M * N; i++) {
        float sum = 0;
        for (int k = 0; k < K; k++) {
            sum += a[i / N * K + k] * b[k * N + i % N];
        }
        wrong += out[i] != sum;
    }
    t_halves(halves, halves, out, 9);
    wrong += out[0] != 65504.0F * 65504.0F;
}

int main(void)
{
    try_products();
    try_dots();
    try_floats();
    printf("level %d, %d wrong\n", es_t_level(), wrong);
    return 0;
}
