/* The plain loops of each case. run.py lists the cases in cases.h. */
#include "plain.h"

/* The strides are written in terms of M, N and K. */
#ifdef DSP_STYLE
#define CASE(name, A, B, OUT, rows, columns, depth, am, ak, bk, bn, accumulate, ...)               \
    DSP_LOOPS(name, A, B, OUT, am, ak, bk, bn, accumulate)
#else
#define CASE(name, A, B, OUT, rows, columns, depth, am, ak, bk, bn, accumulate, ...)               \
    DOT_LOOPS(name, A, B, OUT, rows, columns, depth, am, ak, bk, bn, accumulate)                   \
    ROW_LOOPS(name, A, B, OUT, rows, columns, depth, am, ak, bk, bn, accumulate)
#endif

#if __has_include("cases.h")
#include "cases.h"
#endif
