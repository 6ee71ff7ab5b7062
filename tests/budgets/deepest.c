/* Prints how deep a call of the library `deep` writes into a painted stack. */
#include <stdio.h>
#include <string.h>
#include <ucontext.h>

#include "deep.h"

enum { PAINT = 0xa5, SIDE = 70 };
static unsigned char stack[1 << 17];
static float a[SIDE * SIDE], out[SIDE * SIDE];

static void nothing(void)
{
}

static void chain(void)
{
    deep_chain(a, a, a, out);
}

static void product(void)
{
    deep_product(a, a, out, SIDE, SIDE, SIDE);
}

static size_t depth(void (*call)(void))
{
    static ucontext_t caller, callee;
    memset(stack, PAINT, sizeof stack);
    getcontext(&callee);
    callee.uc_stack.ss_sp = stack;
    callee.uc_stack.ss_size = sizeof stack;
    callee.uc_link = &caller;
    makecontext(&callee, call, 0);
    swapcontext(&caller, &callee);
    size_t clean = 0;
    while (stack[clean] == PAINT)
        clean++;
    return sizeof stack - clean;
}

int main(void)
{
    (void)depth(nothing); /* the first call has the loader bind the C library's functions */
    const size_t least = depth(nothing);
    printf("chain %zu\nproduct %zu\n", depth(chain) - least, depth(product) - least);
    return 0;
}
