# The test core is plain C beside this file. It is compiled a few files at a time, which is
# quicker and lets the compiler inline the reference's scalar operations.

# PART(name): take in templates/name.c.
DEFINE(«PART», 1, «LINE(«#include "templates/$1.c"»)»)
# WITHOUT_MATRICES goes before the parts. See vectors.h.
m4_define(«WITHOUT_MATRICES», «LINE(«#define ESV_MATRICES 0»)»)
