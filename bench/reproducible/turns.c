/* Times each case in two libraries by turns, and prints the best nanoseconds of each.
 * run.py supplies their headers, and the file CASES. */
#ifndef _POSIX_C_SOURCE
#define _POSIX_C_SOURCE 199309L
#endif
#include <stdio.h>
#include <time.h>

enum { ROOM = 1 << 13, ROUNDS = 25, TERMS = 1 << 21, CALL_TERMS = 256 };

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

#define TIME(best, call)                                                                           \
    do {                                                                                           \
        const double start = now();                                                                \
        for (long turn = 0; turn < calls; turn++)                                                  \
            (call);                                                                                \
        const double each = (now() - start) / (double)calls;                                       \
        (best) = each < (best) ? each : (best);                                                    \
    } while (0)

/* The operands lie 1 KiB apart within a page, so that loads do not wait for unrelated stores. */
#define CASE(name, type, terms, offset)                                                            \
    do {                                                                                           \
        static _Alignas(64) type room[4 * ROOM];                                                   \
        typedef type real;                                                                         \
        real *a = room + (offset), *b = a + ROOM + 1024 / sizeof *a, *out = b + (b - a);           \
        for (int i = 0; i < 4 * ROOM; i++)                                                         \
            room[i] = (type)(i % 17 - 8) / 16;                                                     \
        const long calls = TERMS / ((terms) + CALL_TERMS) + 1;                                     \
        double usual = 1e30, exact = 1e30;                                                         \
        for (int round = 0; round < ROUNDS; round++) {                                             \
            TIME(usual, usual_##name(a, b, out));                                                  \
            TIME(exact, exact_##name(a, b, out));                                                  \
        }                                                                                          \
        printf("%s %f %f\n", #name, usual, exact);                                                 \
    } while (0);

int main(void)
{
#ifdef CASES
#include CASES
#endif
    return 0;
}
