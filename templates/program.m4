# NAME_programs.c: functions that call the public kernels in order, over one arena.
USE(«level.m4»)

m4_define(«BEGIN_PROGRAMS», «
    SPEAK(portable) m4_define(«HELPER_PREFIX», «es_program») m4_define(«HELPER_ATTRIBUTES», «ES_INLINE »)
    TEXT(«
#include "LIBRARY_NAME«»_private.h"

/* The arena's bytes hold one type after another, which a compiler that inlines kernels must be told. */
#if defined(__GNUC__) || defined(__clang__)
#define ES_TYPES_MAY_CHANGE(arena) __asm__ volatile("" : : "r"(arena) : "memory")
#else
#define ES_TYPES_MAY_CHANGE(arena) (void)(arena)
#endif
») HOLD»)
m4_define(«END_PROGRAMS», «RELEASE(«PRINT_NEEDS»)»)

# BEGIN_PROGRAM(name): the function that takes an arena, after the last SIGNATURE's parameters.
DEFINE(«BEGIN_PROGRAM», 1, «BLANK LINE(«es_status $1(PARAMETERS, void *arena)») OPEN()»)

# USE_ARENA(alignment), then IN_ARENA(pointer, dtype, offset, bytes) for each buffer; or NO_ARENA.
DEFINE(«USE_ARENA», 1, «LINE(«unsigned char *const start = (unsigned char *)arena«»m4_ifelse($1, 1, ,
    « + ($1 - (uintptr_t)arena % $1) % $1»);»)»)
DEFINE(«IN_ARENA», 4, «LINE(«C_TYPE($2) *const $1 = (C_TYPE($2) *)(void *)m4_ifelse($3, 0, start,
    «(start + $3)»); /* $4 bytes */»)»)
m4_define(«NO_ARENA», «UNUSED(arena)»)

DEFINE(«CALL_OR_FAIL», 2, «SCOPE
    LINE(«const es_status status = $1($2);»)
    LINE(«if (status != ES_OK)») LINE(«    return status;») CLOSE»)
# LEND(offset, bytes): declare a context with that part of the arena, which LENT passes.
DEFINE(«LEND», 2, «LINE(«const es_context context = {start + $1, $2, NULL, NULL, 0};»)»)
m4_define(«LENT», «&context»)
m4_define(«TYPES_MAY_CHANGE», «LINE(«ES_TYPES_MAY_CHANGE(arena);»)»)

# END_PROGRAM(name, name of that function, size macro, whether it is above 0)
DEFINE(«END_PROGRAM», 4, «LINE(«return ES_OK;») CLOSE TEXT(«

es_status $1(PARAMETERS)
{
WHEN($4, «
    ES_ALIGNED unsigned char arena[$3];
»)
    return $2(ARGUMENTS, IF($4, arena, NULL));
}
»)»)
