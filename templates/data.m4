# NAME_data_N.c: a library's constants, packed as its kernels read them.
USE(«kernel/data.m4»)

m4_define(«BEGIN_DATA», «TEXT(«
#include "LIBRARY_NAME«»_private.h"

/* A compiler reads a string far faster than a list of numbers, so large arrays are strings. */
#if defined(__GNUC__) || defined(__clang__)
#pragma GCC diagnostic ignored "-Woverlength-strings"
#endif
»)»)

# USED_BY(target), for each one that reads it, then DEFINE_DATA(name, stored, count, aligned, items).
m4_define(«_USERS», «»)
DEFINE(«USED_BY», 1, «APPEND(«_USERS», HIDDEN_MACRO(HAS_«»UPPER($1)), « || »)»)
DEFINE(«DEFINE_DATA», 5, «
    BLANK LINE(«#if _USERS») m4_define(«_USERS», «»)
    DECLARE_DATA($1, $1, $2, $3)
    TEXT(«
IF($4, «ES_ALIGNED »)const C_TYPE($2) HIDDEN($1)[$3] = {
$5
};
#endif
»)»)
