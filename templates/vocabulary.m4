# The vocabulary: every word that a kernel template may use, and the means to define them.
#
# A word's first argument is a type: a dtype such as f32 for a scalar, or a vector such as f32x8.
# A target defines a word for the types on which it has it. The planner asks which those are and
# does without the rest, down to the scalar words, which every target has.
# Words that take memory take an element, such as a[3], and not its address.

# _WORDS(n, NAMES): V_NAME takes a type and n more arguments.
m4_define(«_WORDS», «EACH(«_W», «$2», «_DISPATCH(_W, m4_incr($1))»)»)
m4_define(«_DISPATCH», «DEFINE(«V_$1», $2, m4_defn(«_LOOK_UP»))»)
m4_define(«_LOOK_UP», «m4_indir(TARGET« $0 $1», $@)»)

# V_TYPE(t)              the C type
# V_SPLAT(t, x)          the scalar x in every lane
# V_LOAD(t, e)           whole lanes from e on; V_STORE(t, e, v) is its statement
# V_LOAD_FIRST(t, e, n)  n lanes, then zeros; touches nothing more. So does V_STORE_FIRST(t, e, v, n)
# V_RELOAD_FIRST(t, e, n)  V_LOAD_FIRST, for what V_STORE_FIRST may have just written
# V_STREAM(t, e, v)      an aligned store past the caches; V_FENCE(t) orders those before all later ones
# V_REPEAT8(t, e)        the 8 bytes from e on, over and over; V_REPEAT16 and V_REPEAT32 likewise
# V_LANE(t, v, i)        lane i as a scalar; V_BUILD(t, «scalars») is the reverse
# V_PAD(t, v, n, fill)   n lanes of v, then those of fill
# V_LOW(t, v)            half of v; V_HIGH is the other, and V_JOIN(t, low, high) the reverse
# V_SHUFFLE(t, v, w, «indices»)  lanes of v and then w by number; a complex lane counts as two
# V_GATHER(t, e, w)      lane i is the element that lies w[i] places on from e; w's lanes are signed and as wide.
#                        A target has it only if it is faster than V_BUILD on all the target's CPUs.
_WORDS(0, «TYPE, FENCE»)
_WORDS(1, «SPLAT, LOAD, REPEAT8, REPEAT16, REPEAT32, BUILD, LOW, HIGH»)
_WORDS(2, «STORE, STREAM, LOAD_FIRST, RELOAD_FIRST, LANE, JOIN, GATHER»)
_WORDS(3, «STORE_FIRST, PAD, SHUFFLE»)
# V_ONE_OF_TWO(t, e, i) is the element e if i is 0, and the next if it is 1, by a load of both. A target
# has it for the scalar types of indices if that is faster than a load for each.
_WORDS(2, «ONE_OF_TWO»)

# V_ADD(t, v, w) and its kin are the operations of einsmith.model.arithmetic. A comparison gives
# 0 or 1: on vectors, in unsigned lanes of the same width. V_MADD(t, v, w, sum) may round once.
# V_MEAN(t, v, n) divides by a count.
_WORDS(2, «ADD, SUB, MUL, DIV, DIV_SATURATE, AND, OR, MIN, MAX, MIN_NUMBER, MAX_NUMBER»)
_WORDS(2, «EQ, NE, LT, LE, GT, GE, MEAN»)
# V_MSUB(t, v, w, sum) takes the product away instead. V_NEG and V_CONJ take one value.
_WORDS(3, «MADD, MSUB»)
# For a target with masks: V_MUL_LANES(t, v, w, bits) is V_MUL in the lanes whose bits are set, and 0 in the rest.
_WORDS(3, «MUL_LANES»)

# For a target that needs no vector of copies to multiply by: V_MADD_BY is V_MADD for a v whose lanes
# are all alike, and V_MADD_LANE(t, v, i, w, sum) is V_MADD with lane i of v in every lane, for a v
# that repeats its first 16 bytes.
_WORDS(3, «MADD_BY»)
_WORDS(4, «MADD_LANE»)
_WORDS(1, «NEG, CONJ»)

# For finding a pivot: V_EQUAL_LANES(t, v, w) is an integer with bit i set where lane i of the floats
# v and w is equal. V_FIRST_BIT(t, bits, most) is the number of its lowest set bit, or most if that is less.
_WORDS(2, «EQUAL_LANES, FIRST_BIT»)

# A group is a 32-bit lane of neighbouring terms: a pair of i16, f16 or bf16, or a quad of bytes that
# are signed or unsigned in the first input and the second. On groups, V_MUL and V_MADD give i32 or f32
# lanes that add up to the sum of all the products. The empty word V_IN_LANE(t) promises more: that
# each lane has its own group's. V_PAIR(t, v, w) makes pairs of the low halves of 32-bit lanes, and
# V_QUAD(t, v, w, x, y) quads of the low bytes of four u8x16. V_FLIP(t, v) flips each byte's top bit.
# A target whose multiplications widen may have the type shortx4: four factors that each fit an i16, held
# as it likes. Tiles read it and multiply it, and V_MUL, V_MADD and V_MADD_LANE on it give i32x4.
_WORDS(0, «IN_LANE»)
_WORDS(1, «FLIP»)
_WORDS(2, «PAIR»)
_WORDS(4, «QUAD»)

# The functions of einsmith.model.functions that quantised rows use, and their parts:
# V_MUL_HIGH(t, v, w) is v w / 2^31 with ties up, and V_SHIFT_ROUND(t, v, n) is v / 2^n with ties
# away from zero. V_ROUND_AWAY(t, v) and V_ROUND_EVEN(t, v) round lanes of f32 to those of t.
_WORDS(1, «FIXED_EXP, FIXED_RECIPROCAL, HEADROOM, ROUND_AWAY, ROUND_EVEN, FIT_I8, FIT_U8, FIT_I16»)
_WORDS(2, «ADD_SATURATE, MUL_HIGH, SHIFT_LEFT, SHIFT_ROUND, DIV_ROUND, RESCALE_FLOAT»)
_WORDS(3, «RESCALE, RESCALE_UP, QUANTISE_AWAY, QUANTISE_EVEN»)

# A complex product of v and w is V_COMPOSE(t, V_REAL(t, v) * w, V_IMAG(t, v) * w), where V_REAL
# copies each real part over its imaginary part and the products are those of CARRIER(t).
_WORDS(1, «REAL, IMAG»)
_WORDS(2, «COMPOSE»)

# Hints, which print their own line or nothing: V_KEEP(t, variable) holds a value in a register,
# V_CONCEAL(i64, variable) hides where an integer or a pointer came from, and V_UNROLL(i64, n) asks for the next
# loop to be unrolled just n times, as V_UNROLL_CROWDED does for one with few registers to spare.
# V_PREFETCH(i64, address) fetches a line that will be written, and V_PREFETCH_FAR one for the second cache.
# V_AS_WRITTEN(i64) keeps the compiler from vectorising the loops around it, and from moving stores past it.
# V_NEW_BLOCK(i64) starts a basic block, since gcc's time grows with the square of one's length.
_WORDS(0, «AS_WRITTEN, NEW_BLOCK»)
_WORDS(1, «KEEP, CONCEAL, UNROLL, UNROLL_CROWDED, PREFETCH, PREFETCH_FAR»)

# V_WIDEN(t, dtype, raw) converts the lowest elements of raw, a vector of bytes, to t.
# V_NARROW(t, dtype, v) is the reverse. They are defined as the words "WIDEN dtype", "NARROW dtype".
# A target whose loads widen may add "LOAD_WIDE dtype", which takes an element in place of raw.
DEFINE(«V_WIDEN», 3, «m4_indir(TARGET« V_WIDEN $2 $1», «$1», «$3», «$2»)»)
DEFINE(«V_NARROW», 3, «m4_indir(TARGET« V_NARROW $2 $1», «$1», «$3», «$2»)»)

# V_PACK(t, dtype, v) is V_NARROW of V_FIT, for a target that does both at once.
DEFINE(«V_PACK», 3, «m4_indir(TARGET« V_PACK $2 $1», «$1», «$3», «$2»)»)

# WORD(NAME, types, text): define V_NAME for these types. $1 in text is the type.
DEFINE(«WORD», 3, «EACH(«_T», «$2», «m4_define(TARGET« V_$1 »_T, «$3»)_DEFINED(«$1 »_T)»)»)
m4_define(«_DEFINED», «»)

# FUNCTION_WORD(NAME, n, scalar types, vector types, text): the primitive of an elementwise function
# of n arguments. It adds V_NAME to the vocabulary, with text as its definition on those types. The
# vector types may be empty. A target may replace it or add types with WORD, and wherever a vector
# type lacks it, the planner uses the scalar one.
# FUNCTION_WORDS(scalars) and FUNCTION_WORDS(vectors) give the target all those definitions.
m4_define(«_FUNCTIONS», «»)
DEFINE(«FUNCTION_WORD», 5, «_WORDS($2, «$1») APPEND(«_FUNCTIONS», «$1», «, »)
    m4_define(«scalars of $1», «$3») m4_define(«vectors of $1», «$4») m4_define(«text of $1», «$5»)»)
DEFINE(«FUNCTION_WORDS», 1, «EACH(«_F», m4_defn(«_FUNCTIONS»),
    «WORD(_F, m4_defn(«$1 of »_F), m4_defn(«text of »_F))»)»)
m4_include(«isa/common/functions.m4»)

# LIST_WORDS: from here on, print each word and type that is defined.
m4_define(«LIST_WORDS», «m4_define(«_DEFINED», m4_defn(«_PRINT_WORD»))»)
m4_define(«_PRINT_WORD», «LINE(««$1»»)»)

# NEED(key, text): have text printed once, ahead of the kernels and after all that it needs itself.
# The dry run of text is what finds those.
DEFINE(«NEED», 2, «m4_ifdef(TARGET« needs $1», , «m4_define(TARGET« needs $1»)_DRY_RUN($2)_DRY_RUN(
    m4_define(«need »_NEEDS, «$2») m4_define(«_NEEDS», m4_incr(_NEEDS)))»)»)
m4_define(«_DRY_RUN», «»)

# HELPER(name, result, parameters, lines): the name of a small function with these lines.
DEFINE(«HELPER», 4, «NEED(m4_defn(«HELPER_PREFIX»)« $1», «
static inline HELPER_ATTRIBUTES«»$2 HELPER_PREFIX«»_$1($3)
{$4}
»)HELPER_PREFIX«»_$1»)

# BINARY(name, t, lines): a helper from x and y of type t to a third.
DEFINE(«BINARY», 3, «HELPER(«$1_$2», «V_TYPE($2)», «V_TYPE($2) x, V_TYPE($2) y», «$3»)»)

# SPEAK(target): read a target's vocabulary. That of one from outside the tree is in a macro.
# It may define LEAVING(small), which prints what a function must do before it returns. small is 1 in
# the functions of a row that is optimised for size.
DEFINE(«SPEAK», 1, «m4_define(«TARGET», «$1»)m4_define(«_NEEDS», 0)m4_define(«DETECTS_ALONE», 0)
    m4_define(«GCC_OPTIONS», «») m4_define(«LEAVING», «»)
    m4_ifdef(«vocabulary of $1», «_READ(m4_defn(«vocabulary of $1»))», «m4_include(«isa/$1.m4»)»)»)
m4_define(«_READ», «$1»)

# PRINT_NEEDS: print what the words used since SPEAK rely on.
m4_define(«PRINT_NEEDS», «REPEAT(«_N», _NEEDS, «TEXT(«
m4_indir(«need »_N)»)»)»)

# Facts about types. CARRIER(t) is the real type that holds t: f32x8 for c64x4.
DEFINE(«ELEMENT», 1, «m4_indir(«element $1»)»)
DEFINE(«LANES», 1, «m4_indir(«lanes $1»)»)
DEFINE(«BYTES», 1, «m4_indir(«bytes $1»)»)
DEFINE(«CARRIER», 1, «m4_indir(«carrier $1»)»)
DEFINE(«KIND», 1, «m4_indir(«kind $1»)»)
m4_define(«TYPE_FACTS», «m4_define(«element $1», «$2») m4_define(«lanes $1», «$3»)
    m4_define(«bytes $1», «$4») m4_define(«carrier $1», «$5») m4_define(«kind $1», «$6»)»)

m4_define(«_SCALAR», «TYPE_FACTS($1, $1, 1, $2, $3, $4)»)
_SCALAR(bool, 1, u8, bool)    _SCALAR(pair, 4, i32, pair)
EACH(«_G», «pair_f16, pair_bf16», «_SCALAR(_G, 4, i32, pair)»)
EACH(«_G», «quad_ss, quad_su, quad_us, quad_uu», «_SCALAR(_G, 4, i32, quad)»)
_SCALAR(i8, 1, i8, int)       _SCALAR(u8, 1, u8, uint)
_SCALAR(i16, 2, i16, int)     _SCALAR(u16, 2, u16, uint)
_SCALAR(i32, 4, i32, int)     _SCALAR(u32, 4, u32, uint)
_SCALAR(i64, 8, i64, int)     _SCALAR(u64, 8, u64, uint)
_SCALAR(f16, 2, u16, half)    _SCALAR(bf16, 2, u16, half)
_SCALAR(f32, 4, f32, float)   _SCALAR(f64, 8, f64, float)
_SCALAR(c64, 8, f32, complex) _SCALAR(c128, 16, f64, complex)

# MEMBERS(t): the numbers in each of its lanes.
DEFINE(«MEMBERS», 1, «m4_ifelse(KIND($1), quad, 4, KIND($1), pair, 2, 1)»)

# UNSIGNED(bytes): the unsigned dtype of that size.
DEFINE(«UNSIGNED», 1, «u«»m4_eval($1 * 8)»)
