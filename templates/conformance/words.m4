# Functions that each use one word of a vocabulary, and the table that tells check.c about them.
# Values come and go by memcpy, so that a wrong load or store is not blamed on other words.
USE(«vocabulary.m4»)

# BEGIN_WORDS(target, condition), the functions, then END_WORDS(prefix, count).
DEFINE(«BEGIN_WORDS», 2, «
    SPEAK($1)
    m4_define(«HELPER_PREFIX», «es_$1»)
    m4_define(«ATTRIBUTES», m4_ifelse(m4_defn(«FEATURES»), , , ««ES_LEVEL »»))
    m4_define(«HELPER_ATTRIBUTES», «ES_INLINE ATTRIBUTES»)
    TEXT(«
#include <string.h>

#include "check.h"
#include "einsmith.h"

#define ES_INLINE
#ifdef ES_EMULATED
#define ES_LEVEL
#else
m4_ifelse(m4_defn(«FEATURES»), , , «#define ES_LEVEL __attribute__((target(FEATURES)))
»)m4_dnl
m4_ifelse(INCLUDES, , , «#include INCLUDES
»)m4_dnl
#endif
»)
    HOLD»)
DEFINE(«END_WORDS», 2, «TEXT(«

const esw_function esw_$1s[] = {
FOR(«_F», $2, «
    $1«»_F,
»)
    NULL,
};
») RELEASE(«PRINT_NEEDS»)»)

DEFINE(«BEGIN_FUNCTION», 2, «BLANK
    LINE(«static ATTRIBUTES«»void $1$2(const void *const *in, void *out, ptrdiff_t n)») OPEN()»)
m4_define(«END_FUNCTION», «CLOSE»)
m4_define(«NOTHING», «»)

# _TAKE(i, C type): declare xi, from input i. _GIVE(C type, value): write the output.
m4_define(«_TAKE», «LINE(«$2 x$1;») LINE(«memcpy(&x$1, in[$1], sizeof x$1);»)»)
m4_define(«_GIVE», «LINE(«const $1 y = $2;») LINE(«memcpy(out, &y, sizeof y);»)»)
m4_define(«_SCALAR_TYPE», «C_TYPE(ELEMENT(m4_ifelse(m4_index($1, _), -1, $1, i32)))»)
m4_define(«_FROM_MEMORY», «LINE(«const _SCALAR_TYPE($1) *const from = (const _SCALAR_TYPE($1) *)in[0];»)»)
m4_define(«_TO_MEMORY», «LINE(«_SCALAR_TYPE($1) *const to = (_SCALAR_TYPE($1) *)out;»)»)

# APPLY(WORD, type, argument types, result type)
DEFINE(«APPLY», 4, «m4_define(«_COUNT», 0) m4_define(«_ARGUMENTS», «»)
    EACH(«_TYPE», «$3», «_TAKE(_COUNT, V_TYPE(_TYPE)) APPEND(«_ARGUMENTS», x«»_COUNT, «, »)
        m4_ifelse($1/_COUNT, MADD_LANE/0, «APPEND(«_ARGUMENTS», m4_eval(16 / BYTES(ELEMENT($2)) - 1), «, »)»)
        m4_define(«_COUNT», m4_incr(_COUNT))»)
    m4_ifelse($1, MEAN, «APPEND(«_ARGUMENTS», n, «, »)»)
    _GIVE(V_TYPE($4), «m4_ifelse($1/ELEMENT($2), COMPOSE/$2, «COMPLEX($2, x0.re - x1.im, x0.im + x1.re)»,
        $1, MUL_LANES, «V_ADD($2, _EVERY_SECOND($2, 1), _EVERY_SECOND($2, 2))»,
        «m4_indir(TARGET« V_$1 $2», $2, _ARGUMENTS)»)»)»)
m4_define(«_EVERY_SECOND», «V_MUL_LANES($1, x0, x1, m4_eval(((1 << LANES($1)) - 1) / 3 * $2))»)
DEFINE(«CONVERSION», 2, «_TAKE(0, C_TYPE($1)) _GIVE(C_TYPE($2), «CAST($1, $2, x0)»)»)
DEFINE(«FITTING», 2, «_TAKE(0, C_TYPE($1))
    _GIVE(C_TYPE($2), «CAST($1, $2, m4_indir(«V_FIT_»UPPER($2), $1, x0))»)»)

# TRY_WORD(type, dtype, raw type) for the conversions, and TRY_WORD(type) for the others.
m4_define(«TRY_WIDEN», «_TAKE(0, V_TYPE($3)) _GIVE(V_TYPE($1), «V_WIDEN($1, $2, x0)»)»)
m4_define(«TRY_NARROW», «_TAKE(0, V_TYPE($1)) _GIVE(V_TYPE($3), «V_NARROW($1, $2, x0)»)»)
m4_define(«TRY_PACK», «_TAKE(0, V_TYPE($1)) _GIVE(V_TYPE($3), «V_PACK($1, $2, x0)»)»)
m4_define(«TRY_LOAD_WIDE», «_FROM_MEMORY($2)
    _GIVE(V_TYPE($1), «m4_indir(TARGET« V_LOAD_WIDE $2 $1», $1, from[0], $2)»)»)

m4_define(«TRY_TYPE», «LINE(«_Static_assert(sizeof(V_TYPE($1)) == BYTES($1), "its size is not BYTES($1)");»)
    _TAKE(0, V_TYPE($1)) _GIVE(V_TYPE($1), x0)»)
m4_define(«TRY_KEEP», «_TAKE(0, V_TYPE($1)) V_KEEP($1, x0) _GIVE(V_TYPE($1), x0)»)
m4_define(«TRY_SPLAT», «_TAKE(0, _SCALAR_TYPE($1)) _GIVE(V_TYPE($1), «V_SPLAT($1, x0)»)»)
m4_define(«TRY_BUILD», «_FROM_MEMORY($1)
    _GIVE(V_TYPE($1), «V_BUILD($1, «LISTED(«_AT», LANES($1), «from[_AT]»)»)»)»)
m4_define(«TRY_LANE», «_TAKE(0, V_TYPE($1)) _TO_MEMORY($1)
    REPEAT(«_AT», LANES($1), «LINE(«to[_AT] = V_LANE($1, x0, _AT);»)»)»)
m4_define(«_LOADING», «_FROM_MEMORY($2) _GIVE(V_TYPE($2), «V_$1($2, from[0]$3)»)»)
m4_define(«TRY_LOAD», «_LOADING(LOAD, $1)»)
m4_define(«TRY_REPEAT8», «_LOADING(REPEAT8, $1)»)
m4_define(«TRY_REPEAT16», «_LOADING(REPEAT16, $1)»)
m4_define(«TRY_REPEAT32», «_LOADING(REPEAT32, $1)»)
m4_define(«TRY_LOAD_FIRST», «_LOADING(LOAD_FIRST, $1, «, n»)»)
m4_define(«TRY_RELOAD_FIRST», «_LOADING(RELOAD_FIRST, $1, «, n»)»)
m4_define(«_STORING», «_TAKE(0, V_TYPE($2)) _TO_MEMORY($2) LINE(«V_$1($2, to[0], x0$3);»)»)
m4_define(«TRY_STORE», «_STORING(STORE, $1)»)
m4_define(«TRY_STREAM», «_STORING(STREAM, $1) LINE(«V_FENCE($1);»)»)
m4_define(«TRY_STORE_FIRST», «_STORING(STORE_FIRST, $1, «, n»)»)
m4_define(«_OF_ONE», «_TAKE(0, V_TYPE($2)) _GIVE(V_TYPE($3), «V_$1($2, x0)»)»)
m4_define(«_HALVED_TYPE», «ELEMENT($1)x«»m4_eval(LANES($1) / 2)»)
m4_define(«TRY_LOW», «_OF_ONE(LOW, $1, _HALVED_TYPE($1))»)
m4_define(«TRY_HIGH», «_OF_ONE(HIGH, $1, _HALVED_TYPE($1))»)
m4_define(«TRY_REAL», «_OF_ONE(REAL, $1, $1)»)
m4_define(«TRY_IMAG», «_OF_ONE(IMAG, $1, $1)»)
m4_define(«TRY_FLIP», «_OF_ONE(FLIP, $1, $1)»)
m4_define(«_OF_TWO», «_TAKE(0, V_TYPE($2)) _TAKE(1, V_TYPE($2)) _GIVE(V_TYPE($1), «$3»)»)
m4_define(«TRY_JOIN», «_OF_TWO($1, _HALVED_TYPE($1), «V_JOIN($1, x0, x1)»)»)
m4_define(«TRY_PAD», «_OF_TWO($1, $1, «V_PAD($1, x0, n, x1)»)»)
m4_define(«TRY_PAIR», «_OF_TWO($1, $1, «V_PAIR($1, x0, x1)»)»)
# check.c works out the same lane numbers.
m4_define(«TRY_SHUFFLE», «_OF_TWO($1, $1, «V_SHUFFLE($1, x0, x1,
    «LISTED(«_AT», LANES(CARRIER($1)), «m4_eval((_AT * 5 + 3) % (2 * LANES(CARRIER($1))))»)»)»)»)
# The lanes in reverse, counted from the second so that one index is negative.
m4_define(«TRY_GATHER», «_FROM_MEMORY($1) _GIVE(V_TYPE($1), «V_GATHER($1, from[1],
    V_BUILD(i«»m4_eval(8 * BYTES(ELEMENT($1)))x«»LANES($1), «LISTED(«_AT», LANES($1), «m4_eval(LANES($1) - 2 - _AT)»)»))»)»)
# Each bit goes to a lane, and any stray higher ones to the last.
m4_define(«TRY_EQUAL_LANES», «_TAKE(0, V_TYPE($1)) _TAKE(1, V_TYPE($1)) _TO_MEMORY($2)
    LINE(«const int64_t bits = V_EQUAL_LANES($1, x0, x1);»)
    REPEAT(«_AT», LANES($1), «LINE(«to[_AT] = (C_TYPE($2))(bits >> _AT«»m4_ifelse(m4_incr(_AT), LANES($1), , « & 1»));»)»)»)
m4_define(«TRY_ONE_OF_TWO», «_TAKE(0, C_TYPE($1)) _TAKE(1, C_TYPE($1))
    LINE(«const C_TYPE($1) two[2] = {x0, x1};»)
    _GIVE(C_TYPE($1), «(x0 ^ x1) & 1 ? V_ONE_OF_TWO($1, two[0], 1) : V_ONE_OF_TWO($1, two[0], 0)»)»)
m4_define(«TAKE_ONE_OF_TWO», «_TAKE(0, C_TYPE($1)) _TAKE(1, C_TYPE($1))
    _GIVE(C_TYPE($1), «(x0 ^ x1) & 1 ? x1 : x0»)»)
m4_define(«TRY_FIRST_BIT», «_TAKE(0, uint32_t) LINE(«const int64_t bits = x0;»)
    _GIVE(int32_t, «(int32_t)V_FIRST_BIT($1, bits, n)»)»)
m4_define(«SEEK_FIRST_BIT», «_TAKE(0, uint32_t) LINE(«int32_t bit = 0;»)
    LINE(«while (bit < n && !(x0 >> bit & 1))») LINE(«    bit++;») _GIVE(int32_t, bit)»)
m4_define(«TRY_QUAD», «REPEAT(«_AT», 4, «_TAKE(_AT, V_TYPE(m4_ifelse(LANES($1), 1, u8, u8x16)))»)
    _GIVE(V_TYPE($1), «V_QUAD($1, x0, x1, x2, x3)»)»)

# BEGIN_TRIALS, a TRIAL(number, rule, lanes, rounded, oracle, output dtype, input count, INPUTs)
# for each, then END_TRIALS.
m4_define(«BEGIN_TRIALS», «BLANK LINE(«const esw_trial esw_trials[] = {»)»)
DEFINE(«INPUT», 2, «{ES_«»UPPER($1), UPPER(esw_$2)}»)
DEFINE(«TRIAL», 8, «LINE(«    /* $1 */ {UPPER(esw_$2), $3, $4, $5, ES_«»UPPER($6), $7, {$8}},»)»)
m4_define(«END_TRIALS», «LINE(«};»)»)
