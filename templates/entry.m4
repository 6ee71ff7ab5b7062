# NAME_entry.c: find out what the CPU runs, and send each public kernel to its best function.
USE(«vocabulary.m4») USE(«signature.m4»)

m4_define(«BEGIN_ENTRY», «TEXT(«
#include "LIBRARY_NAME«»_private.h"

/* With the GNU C library the loader binds each kernel once, so a call costs what a call into any
 * shared library does. Other systems choose on the first call and keep a pointer, as do builds whose
 * instrumentation needs a run-time library, since the loader binds before that is ready. */
#if defined(__has_feature) && !defined(ES_NO_IFUNC)
#if __has_feature(address_sanitizer) || __has_feature(hwaddress_sanitizer) || __has_feature(thread_sanitizer) || \
    __has_feature(memory_sanitizer) || __has_feature(dataflow_sanitizer) || __has_feature(safe_stack) || \
    __has_feature(type_sanitizer) || __has_feature(numerical_stability_sanitizer)
#define ES_NO_IFUNC 1
#endif
#endif
#if defined(__GLIBC__) && defined(__ELF__) && !defined(__UCLIBC__) && defined(__has_attribute) && \
    !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_HWADDRESS__) && !defined(__SANITIZE_THREAD__) && \
    !defined(ES_NO_IFUNC) && HIDDEN_MACRO(TARGETS) > 1
#define ES_IFUNC 1

/* ES_EARLY marks all that runs while the loader binds. Thread-local storage may not exist yet, nor
 * calls into other libraries work, so the compiler must add no code of its own to these functions. */
#if __has_attribute(no_stack_protector)
#define ES_UNPROTECTED no_stack_protector
#else
#define ES_UNPROTECTED optimize("no-stack-protector")
#endif
#if __has_attribute(no_profile_instrument_function)
#define ES_UNPROFILED no_profile_instrument_function
#else
#define ES_UNPROFILED
#endif
#if __has_attribute(no_sanitize_coverage)
#define ES_UNTRACED no_sanitize_coverage
#elif __has_attribute(disable_sanitizer_instrumentation)
#define ES_UNTRACED no_sanitize("coverage")
#else
#define ES_UNTRACED
#endif
#if defined(__cplusplus) && !defined(__clang__) /* g++ refuses this attribute on a definition */
#define ES_UNSPLIT
#else
#define ES_UNSPLIT no_split_stack
#endif
#define ES_EARLY __attribute__((no_instrument_function, ES_UNSPLIT, ES_UNPROTECTED, ES_UNPROFILED, ES_UNTRACED))
#else
#define ES_IFUNC 0
#define ES_EARLY
#endif
»)
    m4_define(«HELPER_PREFIX», «es») m4_define(«HELPER_ATTRIBUTES», «ES_EARLY »)
    m4_define(«_LEVELS», 0)»)

# LEVEL(target, number): they go from the best down. The lowest that is built needs no detection.
# A vocabulary sets DETECTS_ALONE to 1 if its DETECTED calls no library.
DEFINE(«LEVEL», 2, «
    m4_define(«level »_LEVELS« target», «$1») m4_define(«level »_LEVELS« number», «$2»)
    m4_define(«_LEVELS», m4_incr(_LEVELS))
    SPEAK($1) m4_define(«HELPER_PREFIX», «es_$1»)
    HOLD TEXT(«

static ES_EARLY int es_runs_$1(void)
{
#ifdef ES_EMULATED
    return 1;
#else
    return DETECTED;
#endif
}
#endif
»)
    RELEASE(«TEXT(«

#if HIDDEN_MACRO(HAS_«»UPPER($1)) && HIDDEN_MACRO(TARGETS) > 1
m4_ifelse(DETECTS_ALONE, 1, , DETECTED, 1, , «#undef ES_IFUNC /* this asks the C library, which is not ready while the loader binds */
#define ES_IFUNC 0
»)m4_dnl
#ifndef ES_EMULATED
») PRINT_NEEDS LINE(«#endif»)»)»)
m4_define(«_TARGET», «m4_indir(«level »L« target»)»)
m4_define(«_NUMBER», «m4_indir(«level »L« number»)»)
m4_define(«_HAS», «HIDDEN_MACRO(HAS_«»UPPER(_TARGET))»)

m4_define(«DETECTION», «TEXT(«

ES_EARLY int HIDDEN(level)(void)
{
#if HIDDEN_MACRO(TARGETS) > 1
    /* Threads that race here all find the same answer. */
#if ES_IFUNC && defined(__clang__)
    /* -fmemory-profile has no macro or attribute, and spares only variables whose names start so. */
    static int known __asm__("__llvm_«»HIDDEN(known)") = -1;
#else
    static int known = -1;
#endif
    int level = __atomic_load_n(&known, __ATOMIC_RELAXED);
    if (level < 0) {
FOR(«L», _LEVELS, «
#if _HAS
        if (level < 0 && (HIDDEN_MACRO(LAST_RESORT) == _NUMBER || es_runs_«»_TARGET«»()))
            level = _NUMBER;
#endif
»)
        __atomic_store_n(&known, level, __ATOMIC_RELAXED);
    }
    return level;
#else
    return HIDDEN_MACRO(LAST_RESORT);
#endif
}

#if HIDDEN_MACRO(TARGETS) > 1

/* ES_BEST(kernel) is the function of that kernel for this CPU. */
FOR(«L», _LEVELS, «
#if _HAS && HIDDEN_MACRO(LAST_RESORT) == _NUMBER
#define ES_FROM_«»L«»(kernel) HIDDEN(_TARGET)_##kernel
#elif _HAS
#define ES_FROM_«»L«»(kernel) HIDDEN(level)() == _NUMBER ? HIDDEN(_TARGET)_##kernel : ES_FROM_«»m4_incr(L)(kernel)
#else
#define ES_FROM_«»L«»(kernel) ES_FROM_«»m4_incr(L)(kernel)
#endif
»)
#define ES_BEST(kernel) (ES_FROM_0(kernel))
»)»)

# LOWEST(target, number), from the lowest up, then END_LOWEST: the level of last resort.
m4_define(«_ELSE», «#if»)
DEFINE(«LOWEST», 2, «m4_ifelse(_ELSE, «#if», «BLANK») LINE(«_ELSE HIDDEN_MACRO(HAS_«»UPPER($1))»)
    LINE(«#define HIDDEN_MACRO(LAST_RESORT) $2») m4_define(«_ELSE», «#elif»)»)
m4_define(«END_LOWEST», «LINE(«#endif»)»)

# ENTRY(public name, row_kernel): a public kernel with the last SIGNATURE.
DEFINE(«ENTRY», 2, «TEXT(«

#if ES_IFUNC
static __typeof__(&$1) HIDDEN(bind)_$2(void) __asm__("HIDDEN(bind)_$2"); /* unmangled in C++ */
static ES_EARLY __attribute__((used)) __typeof__(&$1) HIDDEN(bind)_$2(void)
{
    return ES_BEST($2);
}
RETURNED $1(PARAMETERS) __attribute__((ifunc("HIDDEN(bind)_$2")));
#else
static RETURNED HIDDEN(first)_$2(PARAMETERS);
static __typeof__(&$1) HIDDEN(chosen)_$2 = HIDDEN(first)_$2;
static RETURNED HIDDEN(first)_$2(PARAMETERS)
{
    __atomic_store_n(&HIDDEN(chosen)_$2, ES_BEST($2), __ATOMIC_RELAXED);
    RETURNING«»ES_BEST($2)(ARGUMENTS);
}
RETURNED $1(PARAMETERS)
{
    RETURNING«»__atomic_load_n(&HIDDEN(chosen)_$2, __ATOMIC_RELAXED)(ARGUMENTS);
}
#endif
»)»)

m4_define(«END_ENTRY», «TEXT(«

#endif
»)»)
