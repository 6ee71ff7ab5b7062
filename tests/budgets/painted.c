/* Prints how deep each call of a library writes into a painted stack. The test writes
 * calls.c, which defines the calls. Their operands are zeros, in rooms that are far too large. */
#define _DEFAULT_SOURCE
#include "painted.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { PAINT = 0xa5 };
static unsigned char stack[1 << 20];
void *room[ROOMS];
size_t extent;

static void nothing(void)
{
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
    for (size_t i = 0; i < ROOMS; i++) {
        room[i] = mmap(NULL, (size_t)1 << 28, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (room[i] == MAP_FAILED)
            return 1;
    }
    const size_t least = depth(nothing);
    for (const struct call *call = calls; call->name; call++) {
        size_t most = 0;
        for (extent = call->extent; extent; extent /= 4) {
            const size_t taken = depth(call->make) - least;
            most = taken > most ? taken : most;
        }
        printf("%s %zu\n", call->name, most);
    }
    return 0;
}
