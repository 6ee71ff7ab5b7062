# The plain loops that kernels are timed against: what one would write by hand, with constant
# bounds where the row has them. Sizes and operands go by number.
USE(«signature.m4»)
USE(«bench/scalar.m4»)
USE(«test/descriptor.m4»)

m4_define(«LOOPS_FILE», «TEXT(«
#include "einsmith.h"
#include "templates/bench/factors.h"
»)»)

# PLAIN(number, form): after SIGNATURE, start a function, which END_PLAIN ends.
DEFINE(«PLAIN», 2, «BLANK«»LINE(«RETURNED esv_plain$1_$2(PARAMETERS)»)OPEN()
    IF(HAS_STATUS, «LINE(«es_status status = ES_OK;»)»)»)
m4_define(«END_PLAIN», «IF(HAS_STATUS, «LINE(«return status;»)») CLOSE»)

# EXTENT(letter, offset, index): the letter's size, which follows that argument unless it is empty.
DEFINE(«EXTENT», 3, «LINE(«const size_t n$1 = m4_ifelse($3, , $2, $2, 0, $3, $3 + $2);»)»)
DEFINE(«SIZE», 1, «n$1»)
DEFINE(«INDEX», 1, «i$1»)
# STRIDE(operand, axis, value). STEP_OVER(operand, axis, extent) is the stride of the axis before.
DEFINE(«STRIDE», 3, «LINE(«const size_t s$1_$2 = $3;»)»)
DEFINE(«STEP_OVER», 3, «s$1_$2 * $3»)

# Each of these declares an operand, after which AT(operand, OFFSETs) is an element of it.
DEFINE(«_DECLARE», 4, «LINE(«$3ARRAY_TYPE($2) *restrict v$1 = ($3ARRAY_TYPE($2) *)$4;»)
    m4_define(«entry $1», «$»«1»)»)
DEFINE(«INPUT_ARRAY», 3, «_DECLARE($1, $2, «const «»», $3)»)
DEFINE(«SCALAR_ARRAY», 3, «_DECLARE($1, $2, «const «»», &$3)»)
DEFINE(«OUTPUT_ARRAY», 3, «_DECLARE($1, $2, , $3)»)
DEFINE(«TEMPORARY», 3, «LINE(«static room room$1;»)
    _DECLARE($1, $2, , «room_for(&room$1, _BYTES($2, «$3»))»)»)
DEFINE(«EXPANDED», 4, «LINE(«static room room$1;»)
    _DECLARE($1, $2, «const «»», «expanded(&room$1, &$3, $4, _BYTES($2, ), _PART($2))»)»)
DEFINE(«SEARCHED», 4, «EXPANDED($1, $2, $3, 0) m4_define(«entry $1», «entry_of(&$3, $»«1)»)»)
DEFINE(«_BYTES», 2, «EACH(«_EXTENT», «$2», «_EXTENT * »)sizeof(ARRAY_TYPE($1))»)
DEFINE(«_PART», 1, «_BYTES($1, )m4_ifelse(KIND($1), complex, « / 2»)»)
DEFINE(«OFFSET», 3, «$3 * s$1_$2»)
DEFINE(«AT», 2, «v$1[m4_indir(«entry $1», EACH(«_OFFSET», «$2», «_OFFSET + »)0)]»)

# SUBSCRIPT(variable, offset, SCALEDs): one that is negative wraps round, and so is not INSIDE.
DEFINE(«SUBSCRIPT», 3, «LINE(«const size_t $1 = EACH(«_TERM», «$3», «_TERM + »)(size_t)$2;»)»)
DEFINE(«SCALED», 2, «(size_t)$1 * (size_t)$2»)
DEFINE(«QUOTIENT_OF», 2, «floor_quotient($1, $2)»)
DEFINE(«REMAINDER_OF», 2, «($1 - $2 * floor_quotient($1, $2))»)
DEFINE(«AS_SIGNED», 1, «(ptrdiff_t)$1»)
DEFINE(«IS_ZERO», 1, «$1 == 0»)
DEFINE(«INSIDE», 2, «$1 < $2»)
DEFINE(«IS_LOWER», 2, «$1 >= $2»)
DEFINE(«_ALL», 1, «EACH(«_TEST», «$1», «_TEST && »)1»)
DEFINE(«OR_ELSE», 3, «_ALL(«$1») ? $2 : $3»)
DEFINE(«ONLY_IF», 1, «OPEN(«if (_ALL(«$1»))»)»)

# LOOP(letter) runs over all of a letter, SHORT_LOOP(letter, count) over its start, and
# LOWER_LOOP(letter, other) as far as another. REVERSED_LOOP(letter) runs down it, and
# BOUNDED_LOOP(letter, start, stop) from one variable up to another. CLOSE ends them.
DEFINE(«LOOP», 1, «OPEN(«for (size_t i$1 = 0; i$1 < n$1; i$1++)»)»)
DEFINE(«SHORT_LOOP», 2, «OPEN(«for (size_t i$1 = 0; i$1 < $2; i$1++)»)»)
DEFINE(«LOWER_LOOP», 2, «OPEN(«for (size_t i$1 = 0; i$1 <= i$2; i$1++)»)»)
DEFINE(«REVERSED_LOOP», 1, «OPEN(«for (size_t i$1 = n$1; i$1-- > 0;)»)»)
DEFINE(«BOUNDED_LOOP», 3, «OPEN(«for (size_t i$1 = $2; i$1 < $3; i$1++)»)»)

# REQUIRE_THAT(variable)
DEFINE(«REQUIRE_THAT», 1, «LINE(«if (!$1) return ES_ERROR_REQUIRE;»)»)

# LET(variable, dtype, value), NUMBER_OF(dtype, words)
DEFINE(«LET», 3, «LINE(«const VALUE_TYPE($2) $1 = $3;»)»)
DEFINE(«NUMBER_OF», 2, «LOADED(«*(ARRAY_TYPE($1) *)unpacked(&(ARRAY_TYPE($1)){0},
    _ARRAY(uint64_t, «$2»), 0, _BYTES($1, ), _PART($1))», $1)»)

# START(variable, reduction, accumulator) declares a sum, and CLEAR starts one in an element.
# JOIN(sum, reduction, value, accumulator) adds to either.
DEFINE(«START», 3, «LINE(«VALUE_TYPE($3) $1 = IDENTITY($2, $3);»)»)
DEFINE(«CLEAR», 3, «LINE(«$1 = IDENTITY($2, $3);»)»)
DEFINE(«JOIN», 4, «LINE(«$1 = APPLY($2, «$1», $3, $4, $4);»)»)

# START_COUNT(sum), then COUNT_TERM(sum) with each JOIN, then MEAN(sum, accumulator) to divide it.
DEFINE(«START_COUNT», 1, «LINE(«size_t terms_$1 = 0;»)»)
DEFINE(«COUNT_TERM», 1, «LINE(«terms_$1++;»)»)
DEFINE(«MEAN», 2, «
    LINE(«$1 = IF(IS_INEXACT($2), «$1 / terms_$1»,
        «terms_$1 ? $1 / (m4_ifelse(KIND($2), int, int64_t, uint64_t))terms_$1 : 0»);»)»)

# START_CHOICE(variable, dtype that is compared), then CHOOSE(variable, lt or gt, value, letter) for
# each term, leaves the index of the first extreme in the variable.
DEFINE(«START_CHOICE», 2, «LINE(«size_t $1 = 0, seen_$1 = 0;»)LINE(«VALUE_TYPE($2) best_$1 = 0;»)»)
DEFINE(«CHOOSE», 4, «OPEN(«if (!seen_$1++ || (best_$1 == best_$1 && !($3 m4_ifelse($2, gt, <=, >=) best_$1)))»)
    LINE(«best_$1 = $3;»)LINE(«$1 = i$4;»)CLOSE»)

# For the functions of matrices.h, FACTORS_AT(function, rows, columns, a, r) names one matrix's
# factors by their first elements. FACTORISE(dtype, factors, what to do if singular) makes them,
# SOLVE_WITH(dtype, factors, transposed, x) applies them, and FORM_FROM(dtype, factors, x, value)
# gives the function's value.
DEFINE(«FACTORS_AT», 5, «_CODE($1), n$2, n$3, &$4, &$5»)
DEFINE(«FACTORISE», 3, «LINE(«if (!factorise_$1($2)) { $3 }»)»)
m4_define(«RETURN_SINGULAR», «return ES_ERROR_SINGULAR;»)
m4_define(«NOTE_SINGULAR», «status = ES_ERROR_SINGULAR;»)
DEFINE(«SOLVE_WITH», 4, «LINE(«solve_$1($2, $3, &$4);»)»)
DEFINE(«FORM_FROM», 4, «LINE(«form_$1($2, &$3, &$4);»)»)

# For an update in place: WAITING(dtype, extents), a WAIT(value) for each element, then REWIND,
# and a RESUME(variable, dtype) for each.
DEFINE(«WAITING», 2, «LINE(«static room waiting;»)
    LINE(«VALUE_TYPE($1) *next = room_for(&waiting, _BYTES($1, «$2»));»)»)
DEFINE(«WAIT», 1, «LINE(«*next++ = $1;»)»)
m4_define(«REWIND», «LINE(«next = waiting.block;»)»)
DEFINE(«RESUME», 2, «LET($1, $2, *next++)»)

# FINISH(element, value, its dtype, the element's dtype) and MIRROR(element, its image)
DEFINE(«FINISH», 4, «LINE(«$1 = STORED(CAST($2, $3, $4), $4);»)»)
DEFINE(«MIRROR», 2, «LINE(«$1 = $2;»)»)
# MIRROR_CONJUGATE(element, its image, dtype): the same for a Hermitian operand.
DEFINE(«MIRROR_CONJUGATE», 3, «LINE(«mirror_$3(&$1, &$2);»)»)
