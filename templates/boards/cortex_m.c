/* Start-up code for any Cortex-M under semihosting, with newlib's librdimon for input and output.
 * The host says which memory is free, unless the link defines es_heap and es_heap_end. The heap
 * grows from its start and the stack from its end. */
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* NOLINTBEGIN(*-reserved-identifier, cert-dcl*, performance-no-int-to-ptr) */
extern char __bss_start__[], __bss_end__[], end[];
extern char es_heap[] __attribute__((weak)), es_heap_end[] __attribute__((weak));
void initialise_monitor_handles(void);
int main(int argc, char **argv);
void es_reset(void);
void *_sbrk(ptrdiff_t bytes);
void _fini(void);

enum { SYS_WRITE0 = 0x04, SYS_HEAPINFO = 0x16, SYS_EXIT = 0x18, RUN_TIME_ERROR = 0x20023 };
enum { MOST_STACK = 1 << 19, LEAST_MEMORY = 1 << 14 };

static uintptr_t heap_next, heap_end;

static void ask_host(int operation, const void *argument)
{
#ifdef __thumb__
    __asm__ volatile("mov r0, %0\n mov r1, %1\n bkpt 0xab"
                     :
                     : "r"(operation), "r"(argument)
                     : "r0", "r1", "memory");
#else
    (void)operation;
    (void)argument;
#endif
}

void *_sbrk(ptrdiff_t bytes)
{
    if (bytes > 0 && (uintptr_t)bytes > heap_end - heap_next) {
        return (void *)-1;
    }
    heap_next += (uintptr_t)bytes;
    return (void *)(heap_next - (uintptr_t)bytes);
}

void _fini(void)
{
}

static void fault(void)
{
    ask_host(SYS_WRITE0, "the CPU took a fault: a bad address, alignment or instruction\n");
    for (;;) {
        ask_host(SYS_EXIT, (const void *)RUN_TIME_ERROR);
    }
}

static __attribute__((noinline)) void start(void)
{
    static char name[] = "board";
    static char *arguments[] = {name, NULL};
    initialise_monitor_handles();
    const int status = main(1, arguments);
    (void)fflush(NULL);
    exit(status);
}

void es_reset(void)
{
#if defined(__ARM_FP) || defined(__ARM_FEATURE_MVE)
    *(volatile uint32_t *)0xe000ed88 |= 0xfu << 20; /* CPACR: full access to the FPU */
    __asm__ volatile("dsb\n isb" : : : "memory");
#endif
    memset(__bss_start__, 0, (uintptr_t)__bss_end__ - (uintptr_t)__bss_start__);

    uintptr_t memory[4] = {0}; /* the heap's start and end, then the stack's */
    const uintptr_t *block = memory;
    ask_host(SYS_HEAPINFO, (const void *)&block);
    if ((uintptr_t)es_heap_end) {
        memory[0] = (uintptr_t)es_heap;
        memory[1] = (uintptr_t)es_heap_end;
    }
    const uintptr_t own = (uintptr_t)end;
    const uintptr_t top = (memory[1] ? memory[1] : own + LEAST_MEMORY) & ~(uintptr_t)7;
    heap_next = (!memory[0] || (memory[0] < own && own < top) ? own : memory[0]) + 7;
    heap_next &= ~(uintptr_t)7;
    const uintptr_t half = (top - heap_next) / 2;
    heap_end = top - (half < MOST_STACK ? half : MOST_STACK);
    __asm__ volatile("mov sp, %0\n blx %1" : : "r"(top), "r"(start) : "memory");
}

typedef void (*handler)(void);

static const struct {
    const char *stack;
    handler handlers[6];
} vectors __attribute__((section(".vectors"), used)) = {
    end, {es_reset, fault, fault, fault, fault, fault}};
/* NOLINTEND(*-reserved-identifier, cert-dcl*, performance-no-int-to-ptr) */
