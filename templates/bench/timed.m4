# The table of what is timed. See bench.h.
USE(«test/suite.m4»)

m4_define(«TIMED_FILE», «TEXT(«
#include "LIBRARY_NAME«»_private.h"

#include "templates/bench/bench.h"

int esv_timed_level(void)
{
    return HIDDEN(level)();
}
»)»)

# REPEATER(number, function, loops): after SIGNATURE and PASSES, call a kernel or one of its loops.
DEFINE(«REPEATER», 3, «TEXT(«
FOR(«F», $3, «
RETURNED esv_plain$1_«»F«»(PARAMETERS);
»)
») RIVALS($1, «$2«»REPEAT(«F», $3, «, esv_plain$1_«»F»)»)»)

# RIVALS(number, functions): the same for any functions with one signature.
DEFINE(«RIVALS», 2, «TEXT(«

static int repeat$1(int form, const esv_sets *sets, const size_t *sizes, size_t count)
{
    static RETURNED (*const forms[])(PARAMETERS) = {$2};
    RETURNED (*const function)(PARAMETERS) = forms[form];
    int error = 0;
    (void)sizes;
    for (size_t call = 0; call < count; call++) {
        void *const *data = sets->data[call % ESV_SETS];
WHEN(_HAS_RESULT, «
        const int status = function(PASSED);
        error = status ? status : error;
», «
        function(PASSED);
»)
    }
    return error;
}
»)»)

# TIMED_TABLE, then TIMED(number, loops, agreement) for each kernel, then END_TIMED.
m4_define(«TIMED_TABLE», «BLANK«»LINE(«const esv_timed esv_timed_kernels[] = {»)»)
DEFINE(«TIMED», 3, «LINE(«    {&kernel$1, repeat$1, m4_incr($2), ESV_«»$3},»)»)
m4_define(«END_TIMED», «LINE(«    {NULL, NULL, 0, ESV_UNCOMPARED},»)END_TABLE»)
