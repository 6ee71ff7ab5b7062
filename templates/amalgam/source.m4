# NAME.c: all of a library's sources and private headers, in one file.

m4_define(«BEGIN_AMALGAM», «TEXT(«

/* The whole library. It compiles as C11 or as C++17, with no flag but -O2, and needs only
 * LIBRARY_NAME.h beside it. */

/* The options that it sets end with it, in case another file includes this one. */
_UNDER_GCC(push_options, diagnostic push)
»)»)
m4_define(«END_AMALGAM», «TEXT(«

_UNDER_GCC(pop_options, diagnostic pop)
»)»)
m4_define(«_UNDER_GCC», «#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC $1
#pragma GCC $2
#endif»)

# SECTION(text): one of the files, already expanded.
DEFINE(«SECTION», 1, «BLANK m4_divert(0)$1«»m4_divert(-1)»)
