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

# OPERANDS(number), then OPERAND(dtype, cast, rank, letters) for each, then END_TABLE.
DEFINE(«OPERANDS», 1, «BLANK«»LINE(«static const esv_operand operands$1[] = {»)»)
DEFINE(«OPERAND», 4, «LINE(«    {ESV_«»UPPER($1), ESV_«»UPPER($2), $3, {m4_ifelse($3, 0, 0, «$4»)}},»)»)

# CASES(number), then CASE(work, effort, sizes) for each, then END_TABLE.
DEFINE(«CASES», 1, «LINE(«static const esv_case cases$1[] = {»)»)
DEFINE(«CASE», 3, «LINE(«    {$1u, $2u, (const size_t[]){m4_ifelse(«$3», , 0, «$3»)}},»)»)

# KERNEL(number, name, operation, reduction, accumulate, threads, inputs, letter count, letters)
DEFINE(«KERNEL», 9, «TEXT(«
static const esv_kernel kernel$1 = {
    .name = "$2",
    .operation = ESV_«»UPPER($3),
    .reduction = ESV_«»UPPER($4),
    .accumulate = $5,
    .threads = $6,
    .inputs = $7,
    .operands = operands$1,
    .letters = $8,
    .letter_names = (const char *const[]){EACH(«X», «$9», «"X", »)NULL},
    .case_count = sizeof cases$1 / sizeof *cases$1,
    .cases = cases$1,
};
»)»)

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

# SUITE(heap)
DEFINE(«SUITE», 1, «TEXT(«

int esv_cpu_runs(int level);

const esv_suite esv_generated = {
    .kernel_count = sizeof kernels / sizeof *kernels,
    .kernels = kernels,
    .level_count = sizeof levels / sizeof *levels,
    .levels = levels,
    .cpu_runs = esv_cpu_runs,
    .heap = $1,
};
»)»)
