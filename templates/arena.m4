# The functions that find a kernel its arena. Sizes here are size_t, and stop at SIZE_MAX.
USE(«isa/common/heap.m4»)

m4_define(«GIVEN_SIZE», «$1»)
m4_define(«SIZE_TIMES», «HELPER(«size_times», «size_t», «size_t x, size_t y», «
    return y != 0 && x > SIZE_MAX / y ? SIZE_MAX : x * y;
»)($1, $2)»)
m4_define(«SIZE_PLUS», «HELPER(«size_plus», «size_t», «size_t x, size_t y», «
    return x > SIZE_MAX - y ? SIZE_MAX : x + y;
»)($1, $2)»)
m4_define(«SIZE_MINUS», «($1 > $2 ? $1 - $2 : 0)»)
m4_define(«SIZE_AT_MOST», «($1 < $2 ? $1 : $2)»)
m4_define(«SIZE_IF», «($1 ? $2 : 0)»)
m4_define(«SIZE_LARGER», «HELPER(«size_larger», «size_t», «size_t x, size_t y», «
    return x > y ? x : y;
»)($1, $2)»)

# BEGIN_LAYOUT(name), after the SIGNATURE of the sizes; PLACE(number, array, bytes) for each array;
# END_LAYOUT. The function gives where each starts, and returns the bytes that an arena needs.
DEFINE(«BEGIN_LAYOUT», 1, «BLANK
    LINE(«static ATTRIBUTES«»size_t $1(size_t *starts«»m4_ifelse(m4_defn(«ARGUMENTS»), , , «, PARAMETERS»))»)
    OPEN() LINE(«size_t end = 0;»)»)
DEFINE(«PLACE», 3, «LINE(«starts[$1] = end; /* $2 */») LINE(«end = _PAST«»(end, $3);»)»)
m4_define(«_PAST», «HELPER(«past», «size_t», «size_t start, size_t bytes», «
    /* Each array takes whole cache lines, and all of them must be within reach of a ptrdiff_t. */
    const size_t most = PTRDIFF_MAX - 128;
    return start > most || bytes > most - start ? SIZE_MAX : start + (bytes + 63) / 64 * 64;
»)»)
m4_define(«END_LAYOUT», «
    LINE(«return end == 0 || end == SIZE_MAX ? end : end + 63; /* to align it */») CLOSE»)

# MEASURE(layout, arrays, sizes): declare starts and bytes. GIVE_BYTES and GIVE_NO_BYTES return.
DEFINE(«MEASURE», 3, «LINE(«size_t starts[$2];»)
    LINE(«const size_t bytes = $1(starts«»m4_ifelse(«$3», , , «, $3»));»)»)
m4_define(«GIVE_BYTES», «LINE(«return bytes;»)»)
m4_define(«GIVE_NO_BYTES», «LINE(«return 0;»)»)

# FIND_ARENA(function, arguments, heap, fallback, its arguments): after MEASURE, call the function with
# the context's arena or one from malloc. Failing that, call the fallback, if its name is not empty.
DEFINE(«FIND_ARENA», 5, «
    LINE(«unsigned char *arena = NULL;»)
    LINE(«if (context && bytes != SIZE_MAX && context->arena_bytes >= bytes)»)
    LINE(«    arena = (unsigned char *)context->arena;»)
    IF($3, «HEAP_TEST TEXT(«
#if ES_HAS_HEAP
    void *const heap = arena || bytes == 0 || bytes == SIZE_MAX ? NULL : malloc(bytes);
    if (heap)
        arena = (unsigned char *)heap;
#endif
»)»)
    ONLY_IF(«arena»)
    LINE(«arena += (64 - (uintptr_t)arena % 64) % 64 * (bytes != 0);»)
    OTHERWISE_IF(«bytes == 0»)
    LINE(«arena = (unsigned char *)starts; /* any address will do for empty arrays */»)
    OTHERWISE
    m4_ifelse($4, , «LINE(«return ES_ERROR_MEMORY;»)», «FORWARD_NOW($4, «$5»)»)
    CLOSE
    LINE(«IF(HAS_STATUS, «const es_status status = »)$1($2, arena, starts);»)
    IF($3, «TEXT(«
#if ES_HAS_HEAP
    if (heap)
        free(heap);
#endif
»)»)
    IF(HAS_STATUS, «LINE(«return status;»)»)»)
m4_define(«NO_CONTEXT», «NULL»)

# TAKES_ARENA ends the SIGNATURE of that function, and BORROW(name, dtype, number) is an array in it.
m4_define(«TAKES_ARENA», «TAKES(«arena», «unsigned char *») TAKES(«starts», «const size_t *»)»)
DEFINE(«BORROW», 3, «LINE(«C_TYPE($2) *const $1 = (C_TYPE($2) *)(void *)(arena + starts[$3]);»)»)
