/* Prints a hash of what each row of same_bits.toml gives, on three kinds of data. */
#include <stdio.h>
#include <string.h>

#include "same.h"

enum { ROOM = 640, OUT = 256, DEPTH = 300 };
enum { VARIED, TINY, ZEROS, KINDS };
typedef struct {
    int exponent, fraction; /* bits */
} format;
static const format F16 = {5, 10}, BF16 = {8, 7}, F32 = {8, 23}, F64 = {11, 52};

static union {
    uint16_t half[ROOM];
    float f32[ROOM];
    double f64[ROOM / 2];
    es_c64 c64[ROOM / 2];
    es_c128 c128[ROOM / 4];
    uint32_t bits32[ROOM];
    uint64_t bits64[ROOM / 2];
} a, b, out;

static uint64_t state;

static uint64_t drawn(void)
{
    state = state * 6364136223846793005u + 1442695040888963407u;
    return state ^ state >> 32;
}

/* TINY data has products and sums that are subnormal, and ZEROS is mostly 0 and -0. */
static uint64_t number(format f, int kind)
{
    const uint64_t bias = ((uint64_t)1 << (f.exponent - 1)) - 1, sign = drawn() & 1;
    uint64_t exponent = bias - 3 + drawn() % 6, fraction = drawn() >> (64 - f.fraction);
    if (kind == TINY && drawn() % 2)
        exponent = drawn() % 2;
    else if (kind == TINY)
        exponent = drawn() % 8 ? bias / 2 - 2 : 0;
    if (kind == ZEROS && drawn() % 16)
        exponent = fraction = 0;
    return (sign << f.exponent | exponent) << f.fraction | fraction;
}

static void fill(void *to, format f, int kind)
{
    const size_t size = (size_t)(1 + f.exponent + f.fraction) / 8;
    for (size_t at = 0; at < sizeof a; at += size) {
        const uint64_t wide = number(f, kind);
        const uint32_t single = (uint32_t)wide;
        const uint16_t half = (uint16_t)wide;
        const void *from = size == 2 ? (const void *)&half : &single;
        memcpy((char *)to + at, size == 8 ? &wide : from, size);
    }
}

/* Of the output, with all NaNs alike. */
static uint32_t hashed(uint32_t hash, format f)
{
    const int bits = 1 + f.exponent + f.fraction;
    const uint64_t infinity = (((uint64_t)1 << f.exponent) - 1) << f.fraction;
    for (int i = 0; i < OUT; i++) {
        uint64_t x = bits == 16 ? out.half[i] : bits == 32 ? out.bits32[i] : out.bits64[i];
        if ((x & ~((uint64_t)1 << (bits - 1))) > infinity)
            x = infinity + 1;
        for (int shift = 0; shift < bits; shift += 8)
            hash = (hash ^ (uint8_t)(x >> shift)) * 16777619u;
    }
    return hash;
}

#define SHOW(name, inputs, output, call)                                                           \
    do {                                                                                           \
        printf("%s", name);                                                                        \
        for (int kind = 0; kind < KINDS; kind++) {                                                 \
            state = (uint64_t)kind;                                                                \
            fill(&a, inputs, kind);                                                                \
            fill(&b, inputs, kind);                                                                \
            fill(&out, output, kind);                                                              \
            call;                                                                                  \
            printf(" %08lx", (unsigned long)hashed(2166136261u, output));                          \
        }                                                                                          \
        printf("\n");                                                                              \
    } while (0)

/* The order that docs/budgets.md states. */
static void plain_product(int m, int k, int n)
{
    for (int cell = 0; cell < m * n; cell++) {
        volatile float sum = -0.0f;
        for (int p = 0; p < k; p++) {
            const volatile float term = a.f32[cell / n * k + p] * b.f32[p * n + cell % n];
            sum = sum + term;
        }
        out.f32[cell] = sum;
    }
}

int main(void)
{
    static const int32_t at[] = {3, 0, 2, 2, 1, 3};
    SHOW("product", F32, F32, same_product(a.f32, b.f32, out.f32));
    SHOW("product_by_the_book", F32, F32, plain_product(7, 37, 11));
    SHOW("turned", F64, F64, same_turned(a.f64, b.f64, out.f64));
    SHOW("tiny", F32, F32, same_tiny(a.f32, b.f32, out.f32));
    SHOW("dot", F32, F32, same_dot(a.f32, b.f32, out.f32, 101));
    SHOW("two_sums", F32, F32, same_two_sums(a.f32, b.f32, out.f32));
    SHOW("columns", F32, F32, same_columns(a.f32, out.f32));
    SHOW("least", F32, F32, same_least(a.f32, b.f32, out.f32));
    SHOW("complex", F32, F32, same_complex(a.c64, b.c64, out.c64));
    SHOW("quotient", F64, F64, same_quotient(a.c128, b.c128, out.c128));
    SHOW("half", F16, F16, same_half(a.half, b.half, out.half));
    SHOW("brain", BF16, F32, same_brain(a.half, b.half, out.f32));
    SHOW("member", F32, F32, same_any(a.f32, b.f32, out.f32, 9, 3, 21));
    SHOW("member_by_the_book", F32, F32, plain_product(9, 3, 21));
    SHOW("deep", F32, F32, same_any(a.f32, b.f32, out.f32, 2, DEPTH, 2));
    SHOW("deep_by_the_book", F32, F32, plain_product(2, DEPTH, 2));
    SHOW("chain", F32, F32, same_chain(a.f32, b.f32, a.f32 + 15, out.f32, 125));
    SHOW("terms", F32, F32,
         same_terms(0.3f, a.f32, b.f32, b.f32 + 99, a.f32 + 7, 1.7f, out.f32, 20));
    SHOW("softmax", F32, F32, same_softmax(a.f32, out.f32));
    SHOW("sparse", F32, F32, same_sparse(a.f32, out.f32));
    SHOW("constant", F32, F32, same_constant(a.f32, out.f32));
    SHOW("convolution", F32, F32, same_convolution(a.f32, b.f32, out.f32));
    SHOW("gathered", F32, F32, same_gathered(a.f32, b.f32, at, out.f32));
    return 0;
}
