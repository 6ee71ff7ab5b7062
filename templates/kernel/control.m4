# Loops, branches, calls and the arithmetic of sizes. Every size and index is a ptrdiff_t.

# PLUS(x, y), MINUS(x, y), TIMES(x, y) and GROUP(x) spell out a polynomial.
m4_define(«PLUS», «$1 + $2») m4_define(«MINUS», «$1 - $2»)
m4_define(«TIMES», «$1 * $2») m4_define(«GROUP», «($1)»)
m4_define(«SMALLER», «$1 < $2 ? $1 : $2») m4_define(«QUOTIENT», «$1 / $2»)
m4_define(«LARGER», «$1 > $2 ? $1 : $2»)
m4_define(«AT_LEAST», «$1 >= $2») m4_define(«EQUAL», «$1 == $2»)
m4_define(«BOTH», «$1 && $2») m4_define(«EITHER», «$1 || $2»)
m4_define(«AT_MOST», «$1 <= $2») m4_define(«BELOW», «$1 < $2»)
m4_define(«UNLESS», «!($1)») m4_define(«NOT_ZERO», «$1 != 0») m4_define(«SIGNED», «(ptrdiff_t)$1»)
m4_define(«LIKELY», «ES_LIKELY($1)») m4_define(«AS_SIZE», «_WHOLE_AS(size_t, «$1»)»)
m4_define(«_WHOLE_AS», «($1)m4_ifelse(m4_index(«$2», « »), -1, «$2», «($2)»)»)
m4_define(«DIVIDES», «$2 % $1 == 0») m4_define(«ALIGNS», «(uintptr_t)$2 % $1 == 0»)
m4_define(«BYTES_PAST», «(const char *)($1) + $2»)
# A product of sizes that may overflow is taken in floating point.
m4_define(«FLOATING», «(float)$1») m4_define(«PRODUCT_REACHES», «$1 >= (float)$2»)

DEFINE(«LET», 2, «LINE(«const ptrdiff_t $1 = $2;»)»)
DEFINE(«COUNTER», 2, «LINE(«ptrdiff_t $1 = $2;»)»)
DEFINE(«MARK», 3, «LINE(«$1[$2] = $3;»)»)
DEFINE(«UNUSED», 1, «LINE(«(void)$1;»)»)
DEFINE(«SCRATCH», 3, «LINE(«_ALIGNED«»C_TYPE($2) $1[$3];»)»)
DEFINE(«ALIAS», 3, «LINE(«C_TYPE($2) *const $1 = $3;»)»)
DEFINE(«HOLD_ONE», 3, «LINE(«const C_TYPE($2) $1[1] = {$3};»)»)
# CURSOR(name, pointer): declare its address as an integer, which unlike a pointer may advance past
# the operand's end. ADVANCE_CURSOR(name, elements, dtype) moves it, and AT_CURSOR(name, const, dtype)
# is a pointer again.
DEFINE(«CURSOR», 2, «LINE(«uintptr_t $1 = _WHOLE_AS(uintptr_t, «$2»);») V_CONCEAL(i64, $1)»)
DEFINE(«ADVANCE_CURSOR», 3, «ADVANCE($1, «_WHOLE_AS(uintptr_t, «$2») * sizeof(C_TYPE($3))»)»)
DEFINE(«AT_CURSOR», 3, «(IF($2, «const »)C_TYPE($3) *)$1»)
DEFINE(«CALL», 2, «LINE(«$1($2);»)»)
# CALL_OR_FAIL(function, arguments): a call that may give an error, which is then returned.
DEFINE(«CALL_OR_FAIL», 2, «SCOPE LINE(«const es_status failure = $1($2);»)
    ONLY_IF(«failure != ES_OK») RETURN_ERROR(failure) CLOSE CLOSE»)
# BEGIN_FUNCTIONS(the calls of their signature), LIST_FUNCTION(name) for each, END_FUNCTIONS: a table.
# CALL_FROM_TABLE(index, arguments) calls one of them.
DEFINE(«BEGIN_FUNCTIONS», 1, «WITH_SIGNATURE(«$1», «OPEN(«static RETURNED (*const functions[])(PARAMETERS) =»)»)»)
DEFINE(«LIST_FUNCTION», 1, «LINE(«$1,»)»)
m4_define(«END_FUNCTIONS», «DEDENT LINE(«};»)»)
DEFINE(«CALL_FROM_TABLE», 2, «LINE(«functions[$1]($2);»)»)
# LEAVE goes before each way out of a function, and RETURN includes it.
m4_define(«LEAVE», «LEAVING(_IS_SMALL)»)
m4_define(«RETURN», «LEAVE LINE(«return«»IF(HAS_STATUS, « ES_OK»);»)»)
DEFINE(«RETURN_ERROR», 1, «LEAVE LINE(«return $1;»)»)
m4_define(«STATUS_SINGULAR», «ES_ERROR_SINGULAR») m4_define(«STATUS_REQUIRE», «ES_ERROR_REQUIRE»)
# FORWARD(function, arguments): leave all the work to a function with the same result.
# FORWARD_NOW also returns, where more statements follow.
DEFINE(«FORWARD», 2, «LINE(«RETURNING«»$1($2);»)»)
DEFINE(«FORWARD_NOW», 2, «FORWARD($@) IF(HAS_STATUS, , «LINE(«return;»)»)»)
# GIVE(function) and GIVE_FROM_TABLE(index): the result of a look-up.
DEFINE(«GIVE», 1, «LINE(«return $1;»)»)
DEFINE(«GIVE_FROM_TABLE», 1, «GIVE(«functions[$1]»)»)

# Each of these opens a block, which CLOSE ends.
m4_define(«SCOPE», «OPEN()»)
DEFINE(«ONLY_IF», 1, «OPEN(«if ($1)»)»)
DEFINE(«ONLY_IF_RARE», 1, «ONLY_IF(«!ES_LIKELY(!($1))»)»)
DEFINE(«UNLESS_RARE», 1, «ONLY_IF(«ES_LIKELY(!($1))»)»)
m4_define(«OTHERWISE», «REOPEN(«else»)»)
DEFINE(«OTHERWISE_IF», 1, «REOPEN(«else if ($1)»)»)
# LOOP(counter, start, stop, step). With a step of 0, its body ends with ADVANCE(counter, step).
DEFINE(«LOOP», 4, «OPEN(«for (ptrdiff_t $1 = $2; $1 < $3;m4_ifelse(«$4», 0, , « _ADVANCE($1, «$4»)»))»)»)
DEFINE(«ADVANCE», 2, «LINE(«_ADVANCE($1, «$2»);») V_CONCEAL(i64, $1)»)
# WHILE_STEP_FITS(counter, stop, step): a main or remainder loop, which goes on while a whole step is left.
DEFINE(«WHILE_STEP_FITS», 3, «OPEN(«for (; $1 m4_ifelse($3, 1, «<», «+ $3 <=») $2; _ADVANCE($1, $3))»)»)
# BALANCED_LOOP(counter, stop, step, least): the same, while exactly a step, or at least least, is left.
DEFINE(«BALANCED_LOOP», 4, «OPEN(«for (; $1 + $4 <= $2 || $1 + $3 == $2; $1 += $3)»)»)
m4_define(«_ADVANCE», «m4_ifelse(«$2», 1, «$1++», «$1 += $2»)»)

# SWITCH(size), then CASE(value) for each value: choose among the members of a family.
DEFINE(«SWITCH», 1, «OPEN(«switch ($1)»)»)
DEFINE(«CASE», 1, «DEDENT LINE(«case $1:») INDENT»)
m4_define(«BREAK», «LINE(«break;»)»)

# NOTE(text): a comment. FUNCTION(linkage, name): begin one with the last SIGNATURE. Its
# linkage is inline, extern, or small: extern, and compiled for size.
# STUB(name) begins a static one that only passes its arguments on.
DEFINE(«STUB», 1, «LINE(«static RETURNED $1(PARAMETERS)») OPEN()»)
DEFINE(«NOTE», 1, «LINE(«/* $1 */»)»)
DEFINE(«FUNCTION», 2, «LINE(«m4_ifelse($1, inline, «static inline », $1, small, , «ES_KERNEL »)«»m4_ifelse($1, small,
    «SMALL_ATTRIBUTES», «ATTRIBUTES»)«»RETURNED $2(PARAMETERS)»)
    m4_define(«_IS_SMALL», m4_ifelse($1, small, 1, 0))
    m4_define(«_ALIGNED», IF(_IS_SMALL, , «ES_ALIGNED »))
    OPEN()»)
