# The parts of a library that are written as plain C. Of m4, they use only PUBLIC, HIDDEN and the
# three header names below, for all of which check/standalone.h has C macros.

m4_define(«LIBRARY_HEADER», «"LIBRARY_NAME.h"»)
m4_define(«CHECK_HEADER», «"PUBLIC(check).h"»)
m4_define(«EXPR_HEADER», «"PUBLIC(expr).h"»)

# PLAIN_C(file): print a C file of templates/, with the library's names.
DEFINE(«PLAIN_C», 1, «BLANK m4_divert(0)m4_include(«$1»)m4_divert(-1)»)

# BEGIN_SMALL and END_SMALL go around functions that are to be compiled for size.
m4_define(«BEGIN_SMALL», «TEXT(«

#if defined(__clang__)
#pragma clang attribute push(__attribute__((minsize)), apply_to = function)
#elif defined(__GNUC__) && !defined(__TINYC__)
#pragma GCC push_options
#pragma GCC optimize("Os", "no-unroll-loops", "no-tree-vectorize")
#endif
»)»)
m4_define(«END_SMALL», «TEXT(«

#if defined(__clang__)
#pragma clang attribute pop
#elif defined(__GNUC__) && !defined(__TINYC__)
#pragma GCC pop_options
#endif
»)»)

# WITHOUT(feature): no check of this library needs that part of check/row.c.
DEFINE(«WITHOUT», 1, «LINE(«#define ES_CHECKS_$1 0»)»)

# DTYPE_CODE(dtype): its ES_* constant.
DEFINE(«DTYPE_CODE», 1, «ES_«»UPPER($1)»)
