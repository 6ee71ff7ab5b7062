# The descriptors of a library's kernels and of the ways to call them. See vectors.h.
USE(«test/thunks.m4»)

m4_define(«SUITE_FILE», «TEXT(«
#include "LIBRARY_NAME«»_private.h"

#include "templates/test/vectors.h"
»)»)

# TARGET(name): after this, ON(name, function) is that target's function, or NULL if it is not built.
DEFINE(«TARGET», 1, «TEXT(«

#if HIDDEN_MACRO(HAS_«»UPPER($1))
#define ESV_ON_«»UPPER($1)(function) function
#else
#define ESV_ON_«»UPPER($1)(function) NULL
#endif
»)»)
DEFINE(«ON», 2, «ESV_ON_«»UPPER($1)($2)»)

# KERNELS, then KERNEL_ENTRY(number) for each, then END_TABLE.
m4_define(«KERNELS», «BLANK«»LINE(«static const esv_kernel *const kernels[] = {»)»)
DEFINE(«KERNEL_ENTRY», 1, «LINE(«    &kernel$1,»)»)

# LEVELS(names of other files' tables), then a *_LEVEL for each way to call, then END_TABLE.
DEFINE(«LEVELS», 1, «BLANK
    EACH(«X», «$1», «LINE(«extern const esv_thunk esv_thunks_«»X[];»)»)
    LINE(«static const esv_level levels[] = {»)»)
# TARGET_LEVEL(target, level that the CPU needs, form) and NAMED_LEVEL(name, table, that level, form)
DEFINE(«TARGET_LEVEL», 3, «LINE(«    {"$1", HIDDEN_MACRO(HAS_«»UPPER($1)), $2, esv_thunks_library, $3, false},»)»)
DEFINE(«NAMED_LEVEL», 4, «LINE(«    {"$1", true, $3, esv_thunks_$2, $4, true},»)»)

# SUITE(heap, the dtypes whose subnormals may be flushed)
DEFINE(«SUITE», 2, «TEXT(«

int esv_cpu_runs(int level);

const esv_suite esv_generated = {
    .kernel_count = sizeof kernels / sizeof *kernels,
    .kernels = kernels,
    .level_count = sizeof levels / sizeof *levels,
    .levels = levels,
    .cpu_runs = esv_cpu_runs,
    .heap = $1,
    .flushes = EACH(«X», «$2», «1u << _CODE(X) | »)0,
};
»)»)
