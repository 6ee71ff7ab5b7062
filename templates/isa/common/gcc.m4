# What gcc needs on x86-64 in the code of every target, since it vectorises plain C too.

# GCC_PRAGMAS(condition): the options of the library's own files. The condition is that a level is built
# whose functions must clear registers as they leave. It may be empty.
DEFINE(«GCC_PRAGMAS», 1, «TEXT(«

#if defined(__x86_64__) && defined(__GNUC__) && !defined(__clang__) && !defined(__INTEL_COMPILER)
WHEN(m4_ifelse(«$1», , 0, 1), «
/* gcc clears the upper halves of vector registers only with this option, which -O1 and -Og lack. A build
 * that passes the flag itself says so by the macro. So may one at -O2, which has the option already,
 * since -flto inlines no kernel that has options of its own. */
#if defined(__OPTIMIZE__) && !defined(__OPTIMIZE_SIZE__) && !defined(ES_EXPENSIVE_OPTIMIZATIONS) && \
    ($1)
#pragma GCC optimize("expensive-optimizations")
/* Versions from 13 look at it again only when a pragma changes the target, as this one harmlessly does. */
#pragma GCC target("prefer-vector-width=256")
#endif
»)
/* Before 16, gcc can get a shuffle of eight doubles wrong, so it must not make its own of scalar code.
 * Nor may -flto move that code into a caller, where the preference would be the caller's. */
#if __GNUC__ >= 11 && __GNUC__ < 16
#pragma GCC target("prefer-vector-width=256")
#ifdef __AVX512F__
#define ES_ON_DOUBLES __attribute__((noinline))
#endif
#endif
#endif
#ifndef ES_ON_DOUBLES
#define ES_ON_DOUBLES
#endif
»)»)

# An inline form is compiled with its caller's options, which those pragmas do not reach. So after
# HIDE_DOUBLES each scalar that is or was a double passes through a helper, which can hide its origin.
m4_define(«HIDE_DOUBLES», «m4_define(«read splat», m4_defn(«_HIDING_SPLAT»))»)
m4_define(«_PLAIN_SPLAT», m4_defn(«read splat»))
m4_define(«_HIDING_SPLAT», «m4_ifelse($3/_HAS_DOUBLES($3, _OF($1, dtype), _OF($1, cast)), ELEMENT($3)/1,
    «_OPAQUE($3)(_PLAIN_SPLAT($@))», «_PLAIN_SPLAT($@)»)»)
m4_define(«_HAS_DOUBLES», «m4_ifelse(CARRIER($1), f64, 1, $#, 1, 0, «_HAS_DOUBLES(m4_shift($@))»)»)
m4_define(«_OPAQUE», «HELPER(«opaque_$1», «V_TYPE($1)», «V_TYPE($1) x», «
#if defined(__AVX512F__) && !defined(__clang__) && __GNUC__ >= 11 && __GNUC__ < 16
    /* This gcc can get a shuffle of eight doubles wrong, so it must not make its own of scalar code. */
    __asm__("" : m4_ifelse(KIND($1), complex, «"+v"(x.re), "+v"(x.im)», KIND($1), float, «"+v"(x)», «"+r"(x)»));
#endif
    return x;
»)»)
