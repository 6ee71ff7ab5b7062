# The vector words, in the vector extension of gcc and clang, for a little-endian CPU.
# A target includes this, then redefines the words for which it has a better instruction.
m4_include(«isa/common/scalar.m4»)
USE(«isa/common/types.m4»)

WORD(«TYPE», «VECTORS(ALL_KINDS)», «_TYPEDEF(CARRIER($1))»)
m4_define(«_TYPEDEF», «NEED(«$1», «
typedef C_TYPE(ELEMENT($1)) es_$1 __attribute__((vector_size(BYTES($1))));
»)es_$1»)

# AS(t, v): the bits of v as another type. LITERAL(t, «lanes»): a value from its lanes.
DEFINE(«AS», 2, «(V_TYPE($1))$2»)
DEFINE(«LITERAL», 2, «(__extension__(V_TYPE($1)){$2})»)
# LOOSE(t): its C type, for reading and writing any bytes at any address.
DEFINE(«LOOSE», 1, «NEED(«loose $1», «
typedef V_TYPE($1) es_$1_u __attribute__((aligned(1), may_alias));
»)es_$1_u»)

# Lanes

WORD(«LOAD», «VECTORS(ALL_KINDS)», «*(const LOOSE($1) *)&$2»)
WORD(«STORE», «VECTORS(ALL_KINDS)», «*(LOOSE($1) *)&$2 = $3»)
WORD(«SPLAT», «VECTORS(REAL_KINDS)», «HELPER(«splat_$1», «V_TYPE($1)», «C_TYPE(ELEMENT($1)) x», «
    return LITERAL($1, «LISTED(«_L», LANES($1), «x»)»);
»)($2)»)
WORD(«SPLAT», «VECTORS(complex)», «HELPER(«splat_$1», «V_TYPE($1)», «C_TYPE(ELEMENT($1)) x», «
    return LITERAL($1, «LISTED(«_L», LANES($1), «x.re, x.im»)»);
»)($2)»)
WORD(«BUILD», «VECTORS(REAL_KINDS)», «LITERAL($1, «$2»)»)
WORD(«BUILD», «VECTORS(complex)», «HELPER(«build_$1», «V_TYPE($1)»,
    «LISTED(«_L», LANES($1), «C_TYPE(ELEMENT($1)) x«»_L»)», «
    return LITERAL($1, «LISTED(«_L», LANES($1), «x«»_L.re, x«»_L.im»)»);
»)($2)»)
WORD(«LANE», «VECTORS(REAL_KINDS)», «$2[$3]»)
WORD(«LANE», «VECTORS(complex)», «COMPLEX(ELEMENT($1), «$2[2 * $3]», «$2[2 * $3 + 1]»)»)
WORD(«REPEAT8», «VECTORS(«int, uint, float»)»,
    «AS($1, V_SPLAT(VECTOR(f64, BYTES($1)), «*(const LOOSE(f64) *)&$2»))»)

WORD(«KEEP», «VECTORS(ALL_KINDS)», «»)
WORD(«CONCEAL», «i64», «LINE(«__asm__ volatile("" : "+r"($2));»)»)
WORD(«UNROLL», «i64», «LINE(«#pragma GCC unroll $2»)»)
# clang loads far ahead in an unrolled loop, and spills what it loaded.
WORD(«UNROLL_CROWDED», «i64», «NEED(«unroll $2», «
#ifdef __clang__
#define ES_UNROLL_$2 _Pragma("nounroll")
#else
#define ES_UNROLL_$2 _Pragma("GCC unroll $2")
#endif
»)LINE(«ES_UNROLL_$2»)»)
WORD(«PREFETCH», «i64», «LINE(«__builtin_prefetch($2);»)»)
WORD(«PREFETCH_FAR», «i64», «LINE(«__builtin_prefetch($2, 0, 2);»)»)

# gcc before 12 has only its own form of the shuffle.
WORD(«SHUFFLE», «VECTORS(ALL_KINDS)», «BUILTIN_SHUFFLE($@)»)
m4_define(«BUILTIN_SHUFFLE», «NEED(«shuffle», «
#ifndef ES_SHUFFLE
#if defined(__clang__) || __GNUC__ >= 12
#define ES_SHUFFLE(indices, v, w, ...) __builtin_shufflevector(v, w, __VA_ARGS__)
#else
#define ES_SHUFFLE(indices, v, w, ...) __builtin_shuffle(v, w, __extension__(indices){__VA_ARGS__})
#endif
#endif
»)ES_SHUFFLE(V_TYPE(MASK($1)), $2, $3, $4)»)

# TRUTH(comparison): its lanes of -1 or 0, wherever logic is done on them.
m4_define(«TRUTH», «($1)»)

# _SELECT(t, mask, v, w): v where the mask is set, and w elsewhere.
m4_define(«_SELECT», «HELPER(«select_$1», «V_TYPE($1)»,
    «V_TYPE(MASK($1)) mask, V_TYPE($1) x, V_TYPE($1) y», «
    return AS($1, «((mask & AS(MASK($1), x)) | (~mask & AS(MASK($1), y)))»);
»)(AS(MASK($1), «TRUTH(«$2»)»), $3, $4)»)
WORD(«PAD», «VECTORS(ALL_KINDS)», «HELPER(«pad_$1», «V_TYPE($1)»,
    «V_TYPE($1) x, ptrdiff_t n, V_TYPE($1) fill», «
    const V_TYPE(MASK($1)) lane = {LISTED(«_L», LANES(MASK($1)), «m4_eval(_L * LANES($1) / LANES(MASK($1)))»)};
    return _SELECT($1, lane < (C_TYPE(ELEMENT(MASK($1))))n, x, fill);
»)($2, $3, $4)»)

m4_include(«isa/common/partial.m4»)

# Arithmetic. Signed lanes wrap by way of unsigned ones.

m4_define(«_LANEWISE», «AS($1, «(AS(MASK($1), «$2») $3 AS(MASK($1), «$4»))»)»)
WORD(«ADD», «VECTORS(«uint, float, complex»)», «($2 + $3)»)
WORD(«SUB», «VECTORS(«uint, float, complex»)», «($2 - $3)»)
WORD(«MUL», «VECTORS(«uint, float»)», «($2 * $3)»)
WORD(«DIV», «VECTORS(float)», «($2 / $3)»)
WORD(«ADD», «VECTORS(«int, pair»)», «_LANEWISE($1, «$2», +, «$3»)»)
WORD(«SUB», «VECTORS(int)», «_LANEWISE($1, «$2», -, «$3»)»)
WORD(«MUL», «VECTORS(int)», «_LANEWISE($1, «$2», *, «$3»)»)
WORD(«MADD», «VECTORS(ALL_KINDS)», «V_ADD($1, V_MUL($1, «$2», «$3»), «$4»)»)
WORD(«NEG», «VECTORS(«uint, float, complex»)», «(-$2)»)
WORD(«NEG», «VECTORS(int)», «AS($1, «(-AS(MASK($1), «$2»))»)»)
WORD(«MSUB», «VECTORS(«int, uint, float, complex»)», «V_MADD($1, V_NEG($1, «$2»), «$3», «$4»)»)
WORD(«CONJ», «VECTORS(complex)», «($2 * LITERAL($1, «LISTED(«_L», LANES($1), «1, -1»)»))»)
WORD(«MEAN», «VECTORS(«int, uint, float, complex»)», «($2 / (C_TYPE(ELEMENT(CARRIER($1))))($3))»)
WORD(«AND», «VECTORS(«bool, int, uint»)», «($2 & $3)»)
WORD(«OR», «VECTORS(«bool, int, uint»)», «($2 | $3)»)
EACH(«_W», «MUL, MIN», «WORD(_W, «VECTORS(bool)», «V_AND($@)»)»)
EACH(«_W», «ADD, MAX», «WORD(_W, «VECTORS(bool)», «V_OR($@)»)»)
_COMPARISONS(«VECTORS(«bool, int, uint, float»)», «(AS(MASK($1), «TRUTH(«$2 RELATION $3»)») & 1)»)
WORD(«EQUAL_LANES», «VECTORS(float)», «HELPER(«equal_lanes_$1», «int64_t», «V_TYPE($1) x, V_TYPE($1) y», «
    const V_TYPE(MASK($1)) weights = {LISTED(«_L», LANES($1), «m4_eval(1 << _L)»)};
    const V_TYPE(MASK($1)) bits = AS(MASK($1), «TRUTH(x == y)») & weights;
    return (int64_t)(bits[0]REPEAT(«_L», m4_decr(LANES($1)), « | bits[m4_incr(_L)]»));
»)($2, $3)»)
WORD(«FIRST_BIT», «VECTORS(float)», «__builtin_ctzll((uint64_t)$2 | (uint64_t)1 << $3)»)
WORD(«PAIR», «VECTORS(pair)», «AS($1, «((AS(MASK($1), «$2») & 0xffffu) | AS(MASK($1), «$3») << 16)»)»)

WORD(«MIN», «VECTORS(«int, uint»)», «_CHOOSE(min, $@, x < y)»)
WORD(«MAX», «VECTORS(«int, uint»)», «_CHOOSE(max, $@, x > y)»)
WORD(«MIN», «VECTORS(float)», «_CHOOSE(min, $@, TRUTH(x < y) | TRUTH(x != x))»)
WORD(«MAX», «VECTORS(float)», «_CHOOSE(max, $@, TRUTH(x > y) | TRUTH(x != x))»)
WORD(«MIN_NUMBER», «VECTORS(float)», «_CHOOSE(min_number, $@, TRUTH(x < y) | TRUTH(y != y))»)
WORD(«MAX_NUMBER», «VECTORS(float)», «_CHOOSE(max_number, $@, TRUTH(x > y) | TRUTH(y != y))»)
m4_define(«_CHOOSE», «BINARY($1, $2, «
    return _SELECT($2, «$5», x, y);
»)($3, $4)»)

# _PERMUTE(t, v, w, formula): a shuffle whose index for lane _L is the formula's value.
m4_define(«_PERMUTE», «V_SHUFFLE($1, «$2», «$3», «LISTED(«_L», LANES(CARRIER($1)), «m4_eval($4)»)»)»)
WORD(«REAL», «VECTORS(complex)», «_PERMUTE($1, «$2», «$2», «_L & ~1»)»)
WORD(«IMAG», «VECTORS(complex)», «_PERMUTE($1, «$2», «$2», «_L | 1»)»)
WORD(«COMPOSE», «VECTORS(complex)», «BINARY(compose, $1, «
    const V_TYPE($1) signs = {LISTED(«_L», LANES($1), «-1, 1»)};
    return V_MADD(CARRIER($1), «_PERMUTE($1, y, y, «_L ^ 1»)», signs, x);
»)($2, $3)»)
WORD(«MUL», «VECTORS(complex)», «BINARY(mul, $1, «
    return V_COMPOSE($1, V_REAL($1, x) * y, V_IMAG($1, x) * y);
»)($2, $3)»)
m4_define(«_COMPLEX_CHOICE», «BINARY($1, $2, «
    const V_TYPE($2) xr = V_REAL($2, x), xi = V_IMAG($2, x), yr = V_REAL($2, y), yi = V_IMAG($2, y);
    return _SELECT($2, TRUTH(xr != xr) | TRUTH(xi != xi) | (TRUTH(xr == yr) & TRUTH(xi $5= yi)) | (TRUTH(xr $5 yr) & TRUTH(yi == yi)), x, y);
»)($3, $4)»)
WORD(«MIN», «VECTORS(complex)», «_COMPLEX_CHOICE(min, $@, <)»)
WORD(«MAX», «VECTORS(complex)», «_COMPLEX_CHOICE(max, $@, >)»)

m4_include(«isa/common/resize.m4»)
m4_include(«isa/common/divide.m4»)
m4_include(«isa/common/rounding_lanes.m4»)
FUNCTION_WORDS(vectors)
# Clearing the sign bit in plain C would take a scalar to the integer registers and back.
WORD(«ABS», «f32, f64», «__builtin_fabs«»_BY_WIDTH($1, f, )($2)»)
