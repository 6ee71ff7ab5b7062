# A file of kernels for one target.
USE(«vocabulary.m4») USE(«signature.m4»)
USE(«kernel/control.m4») USE(«kernel/access.m4») USE(«kernel/instructions.m4»)
USE(«kernel/blocked.m4») USE(«kernel/data.m4») USE(«kernel/indices.m4») USE(«kernel/parallel.m4»)
USE(«arena.m4»)

# BEGIN_LEVEL(target, heap, threads): the functions follow, and END_LEVEL ends the file.
DEFINE(«BEGIN_LEVEL», 3, «
    SPEAK($1)
    m4_define(«HELPER_PREFIX», «es_$1»)
    m4_define(«ATTRIBUTES», m4_ifelse(m4_defn(«FEATURES»), , , «ES_«»UPPER($1)« »»))
    m4_define(«HELPER_ATTRIBUTES», «ES_INLINE »m4_defn(«ATTRIBUTES»))
    m4_define(«SMALL_ATTRIBUTES», «ES_SMALL »m4_defn(«ATTRIBUTES»))
    TEXT(«
#include "LIBRARY_NAME«»_private.h"

#if HIDDEN_MACRO(HOLDS_«»UPPER($1))
m4_ifelse(INCLUDES, , , «#ifndef ES_EMULATED
#include INCLUDES
#endif
»)m4_dnl
WHEN($2, «
#include <stdlib.h>
»)
WHEN($3, «
#ifdef _OPENMP
#include <omp.h>
#endif
»)
m4_ifelse(m4_defn(«FEATURES»), , , «
#ifdef ES_EMULATED
#define ES_«»UPPER($1)
#else
#define ES_«»UPPER($1) __attribute__((target(FEATURES)))
#endif
»)m4_dnl
»)
    m4_ifelse(m4_defn(«GCC_OPTIONS»), , , «_GCC_OPTIONS(ES_TUNED_«»UPPER($1))»)
    HOLD»)
# A vocabulary's GCC_OPTIONS turn off the passes that spoil a tile on its CPU.
m4_define(«_GCC_OPTIONS», «m4_define(«ATTRIBUTES», «$1 »m4_defn(«ATTRIBUTES»)) TEXT(«

#if defined(__GNUC__) && !defined(__clang__) && defined(__OPTIMIZE__)
#define $1 __attribute__((optimize(GCC_OPTIONS)))
#else
#define $1
#endif
»)»)
m4_define(«END_LEVEL», «RELEASE(«PRINT_NEEDS») TEXT(«

#endif
»)»)

# REPRODUCIBLY: the target's remaining functions give the same bits as those of any other.
m4_define(«REPRODUCIBLY», «RELEASE(«PRINT_NEEDS»)
    m4_define(«_NEEDS», 0) m4_define(«HELPER_PREFIX», m4_defn(«HELPER_PREFIX»)«_exact»)
    m4_include(«isa/common/reproducible.m4») HOLD»)

# ON_DOUBLES goes before a function that computes with doubles, unless it is an inline form.
m4_define(«ON_DOUBLES», «LINE(«ES_ON_DOUBLES»)»)

# PROTOTYPE(name): declare a shared routine with the last SIGNATURE.
DEFINE(«PROTOTYPE», 1, «LINE(«ES_C_LINKAGE ES_HIDDEN RETURNED $1(PARAMETERS);»)»)
