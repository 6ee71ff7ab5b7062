# Thunks, which call kernels of any signature from arrays of operands and sizes.
USE(«signature.m4»)
USE(«test/descriptor.m4»)

# PASSES(arguments, has status): what a thunk passes on. Each is one of the three below.
DEFINE(«PASSES», 2, «
    m4_define(«PASSED», «»)
    EACH(«_ARGUMENT», «$1», «APPEND(«PASSED», _ARGUMENT, «, »)»)
    m4_define(«_HAS_RESULT», $2)»)
DEFINE(«POINTER_AT», 1, «data[$1]»)
DEFINE(«SCALAR_AT», 2, «*(const C_TYPE($2) *)data[$1]»)
DEFINE(«SIZE_AT», 1, «sizes[$1]»)
DEFINE(«_FINISH», 1, «m4_ifelse(_HAS_RESULT, 1, «return $1(PASSED);», «$1(PASSED);
    return 0;»)»)

# THUNK(number, forms): after SIGNATURE and PASSES, a thunk that calls one of these functions.
DEFINE(«THUNK», 2, «TEXT(«

static int thunk$1(int form, void *const *data, const size_t *sizes)
{
    static RETURNED (*const forms[])(PARAMETERS) = {EACH(«F», «$2», «
        F,»)
    };
    (void)sizes;
    _FINISH(forms[form])
}
»)»)

# INLINE_THUNK(number, function): after PASSES, a thunk that calls by name, as a user's code does.
DEFINE(«INLINE_THUNK», 2, «TEXT(«

static int thunk$1(int form, void *const *data, const size_t *sizes)
{
    (void)form;
    (void)sizes;
    _FINISH(«$2»)
}
»)»)

# THUNKS(name): start the table of a file's thunks. ENTRY(number) or NO_ENTRY is a kernel's place
# in it, and END_TABLE ends it.
DEFINE(«THUNKS», 1, «BLANK«»LINE(«const esv_thunk esv_thunks_$1[] = {»)»)
DEFINE(«ENTRY», 1, «LINE(«    thunk$1,»)»)
m4_define(«NO_ENTRY», «LINE(«    NULL,»)»)

# INLINE_FILE: the start of a file that uses the inline forms.
m4_define(«INLINE_FILE», «TEXT(«
#define PUBLIC_MACRO(INLINE) 1
#include "LIBRARY_NAME.h"

#include "templates/test/vectors.h"
»)»)
