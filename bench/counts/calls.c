/* Calls each case's kernel and then its plain loops, with a call of mark after each. */
#if __has_include("counted.h") /* run.py generates it, and cases.h */
#include "counted.h"
#endif
#include "plain.h"

#include <stdio.h>

enum { MOST_BYTES = 64 * 64 * 8 };
static _Alignas(64) unsigned char left[MOST_BYTES];
static _Alignas(64) unsigned char right[MOST_BYTES];
static _Alignas(64) unsigned char result[MOST_BYTES];
#define OPERANDS (void *)left, (void *)right, (void *)result

#ifdef __wasm__
unsigned executed; /* the code that is counted adds to this itself */
#endif

/* An emulator's log names the function of each block that it runs. */
__attribute__((noinline)) void mark(void)
{
#ifdef __wasm__
    printf("%u\n", executed);
#else
    __asm__ volatile("" ::: "memory");
#endif
}

#ifdef DSP_STYLE
#define PEERS(name, A, B, OUT, M, N, K)                                                            \
    void dsp_##name(PARAMETERS(A, B, OUT), size_t, size_t, size_t);                                \
    dsp_##name(OPERANDS, M, N, K);                                                                 \
    mark();
#else
#define PEERS(name, A, B, OUT, M, N, K)                                                            \
    void dot_##name(PARAMETERS(A, B, OUT));                                                        \
    void row_##name(PARAMETERS(A, B, OUT));                                                        \
    dot_##name(OPERANDS);                                                                          \
    mark();                                                                                        \
    row_##name(OPERANDS);                                                                          \
    mark();
#endif

/* The last arguments are those of the kernel. */
#define CASE(name, A, B, OUT, M, N, K, am, ak, bk, bn, accumulate, ...)                            \
    counted_##name(__VA_ARGS__);                                                                   \
    mark();                                                                                        \
    PEERS(name, A, B, OUT, M, N, K)

int main(void)
{
    /* As any dtype, these bytes are an ordinary number. */
    memset(left, 0x3c, sizeof left);
    memset(right, 0x3c, sizeof right);
    mark();
#if __has_include("cases.h")
#include "cases.h"
#endif
    return 0;
}
