# The scalar words, in plain C11. Every target starts from these.
USE(«isa/common/convert.m4»)

m4_define(«_SIGNED», «i8, i16, i32, i64»)
m4_define(«_INTEGERS», «_SIGNED, u8, u16, u32, u64»)
m4_define(«_SCALARS», «bool, _INTEGERS, f32, f64, c64, c128»)

WORD(«TYPE», «_SCALARS, pair», «C_TYPE($1)»)
WORD(«SPLAT», «_SCALARS, pair», «$2»)
WORD(«KEEP», «_SCALARS, pair», «»)
EACH(«_W», «CONCEAL, UNROLL, UNROLL_CROWDED», «WORD(_W, «i64», «»)»)
WORD(«PREFETCH», «i64», «LINE(«(void)($2);»)»)
WORD(«PREFETCH_FAR», «i64», «V_PREFETCH($@)»)
WORD(«AS_WRITTEN», «i64», «NEED(«as written», «
/* gcc 12 reads past the end of an operand when it vectorises a loop over a run-time stride. */
#if defined(__GNUC__) && !defined(__clang__)
#define ES_AS_WRITTEN __asm__ volatile("")
#else
#define ES_AS_WRITTEN (void)0
#endif
»)LINE(«ES_AS_WRITTEN;»)»)
WORD(«NEW_BLOCK», «i64», «LINE(«HELPER(«new_block», «void», «void», «
#if defined(__GNUC__) && !defined(__clang__)
    /* A branch that is never taken, although gcc cannot tell. */
    int taken = 0;
    __asm__ volatile("" : "+r"(taken));
    if (taken)
        __asm__ volatile("");
#endif
»)();»)»)
WORD(«PAIR», «pair», «(int32_t)(((uint32_t)$2 & 0xffffu) | (uint32_t)$3 << 16)»)
WORD(«MUL», «pair», «BINARY(mul, $1, «
    return V_ADD(i32, «((int16_t)x * (int16_t)y)», «((int16_t)(x >> 16) * (int16_t)(y >> 16))»);
»)($2, $3)»)
WORD(«ADD», «pair», «V_ADD(i32, «$2», «$3»)»)
WORD(«MADD», «pair, bool, _INTEGERS, c64, c128», «V_ADD($1, V_MUL($1, «$2», «$3»), «$4»)»)

# _COMPARISONS(types, text): the six comparisons, with their C operator as RELATION in text.
m4_define(«_COMPARISONS», «
    _COMPARISON(EQ, ==, $@) _COMPARISON(NE, !=, $@) _COMPARISON(LT, <, $@)
    _COMPARISON(LE, <=, $@) _COMPARISON(GT, >, $@)  _COMPARISON(GE, >=, $@)»)
m4_define(«_COMPARISON», «WORD(«$1», «$3», «m4_define(«RELATION», «$2»)$4»)»)
_COMPARISONS(«bool, _INTEGERS, f32, f64», «(uint8_t)($2 RELATION $3)»)

WORD(«AND», «bool, _INTEGERS», «(V_TYPE($1))($2 & $3)»)
WORD(«OR», «bool, _INTEGERS», «(V_TYPE($1))($2 | $3)»)
EACH(«_W», «MUL, MIN», «WORD(_W, «bool», «V_AND($@)»)»)
EACH(«_W», «ADD, MAX», «WORD(_W, «bool», «V_OR($@)»)»)

# Integers wrap by way of an unsigned type that is too wide to be promoted to int.
m4_define(«_WRAPPING», «m4_ifelse(BYTES($1), 8, «uint64_t», «uint32_t»)»)
m4_define(«_WRAP», «(V_TYPE($1))((_WRAPPING($1))$2 $3 (_WRAPPING($1))$4)»)
WORD(«ADD», «_INTEGERS», «_WRAP($1, «$2», +, «$3»)»)
WORD(«SUB», «_INTEGERS», «_WRAP($1, «$2», -, «$3»)»)
WORD(«MUL», «_INTEGERS», «_WRAP($1, «$2», *, «$3»)»)
WORD(«MEAN», «_INTEGERS, f32, f64», «(V_TYPE($1))($2 / (V_TYPE($1))($3))»)
WORD(«MIN», «_INTEGERS», «BINARY(min, $1, «
    return x < y ? x : y;
»)($2, $3)»)
WORD(«MAX», «_INTEGERS», «BINARY(max, $1, «
    return x > y ? x : y;
»)($2, $3)»)
WORD(«DIV», «u8, u16, u32, u64», «BINARY(div, $1, «
    return y == 0 ? 0 : (V_TYPE($1))(x / y);
»)($2, $3)»)
WORD(«DIV», «_SIGNED», «BINARY(div, $1, «
    return y == 0 ? 0 : y == -1 ? V_SUB($1, 0, x) : (V_TYPE($1))(x / y);
»)($2, $3)»)
WORD(«DIV_SATURATE», «_INTEGERS», «BINARY(div_saturate, $1, «
    if (y == 0 && x != 0)
        return x > 0 ? GREATEST($1) : LEAST($1);
    return V_DIV($1, x, y);
»)($2, $3)»)

WORD(«ADD», «f32, f64», «($2 + $3)»)
WORD(«SUB», «f32, f64», «($2 - $3)»)
WORD(«MUL», «f32, f64», «($2 * $3)»)
WORD(«DIV», «f32, f64», «($2 / $3)»)
WORD(«MADD», «f32, f64», «$2 * $3 + $4»)
# In two steps, the first needs no branch, and that of the second is always predicted.
WORD(«MIN», «f32, f64», «BINARY(min, $1, «
    const C_TYPE($1) lesser = x < y ? x : y;
    return x != x ? x : lesser;
»)($2, $3)»)
WORD(«MAX», «f32, f64», «BINARY(max, $1, «
    const C_TYPE($1) greater = x > y ? x : y;
    return x != x ? x : greater;
»)($2, $3)»)
WORD(«MIN_NUMBER», «f32, f64», «BINARY(min_number, $1, «
    return x < y || y != y ? x : y;
»)($2, $3)»)
WORD(«MAX_NUMBER», «f32, f64», «BINARY(max_number, $1, «
    return x > y || y != y ? x : y;
»)($2, $3)»)

m4_define(«_BY», «V_MUL(CARRIER($1), $2, $3)»)
WORD(«ADD», «c64, c128», «BINARY(add, $1, «
    return COMPLEX($1, V_ADD(CARRIER($1), x.re, y.re), V_ADD(CARRIER($1), x.im, y.im));
»)($2, $3)»)
WORD(«SUB», «c64, c128», «BINARY(sub, $1, «
    return COMPLEX($1, V_SUB(CARRIER($1), x.re, y.re), V_SUB(CARRIER($1), x.im, y.im));
»)($2, $3)»)
WORD(«MUL», «c64, c128», «BINARY(mul, $1, «
    return COMPLEX($1, V_SUB(CARRIER($1), _BY($1, x.re, y.re), _BY($1, x.im, y.im)),
        V_ADD(CARRIER($1), _BY($1, x.re, y.im), _BY($1, x.im, y.re)));
»)($2, $3)»)
WORD(«MEAN», «c64, c128», «HELPER(«mean_$1», «V_TYPE($1)», «V_TYPE($1) x, ptrdiff_t n», «
    return COMPLEX($1, V_MEAN(CARRIER($1), x.re, n), V_MEAN(CARRIER($1), x.im, n));
»)($2, $3)»)
WORD(«DIV», «c64, c128», «BINARY(div, $1, «
    /* Scaled by the larger part of y, whose square might overflow. */
    const C_TYPE(CARRIER($1)) re = y.re < 0 ? -y.re : y.re, im = y.im < 0 ? -y.im : y.im;
    if (re == 0 && im == 0)
        return COMPLEX($1, x.re / (re * re), x.im / (re * re));
    if (re >= im) {
        const C_TYPE(CARRIER($1)) ratio = y.im / y.re, scale = y.re + _BY($1, y.im, ratio);
        return COMPLEX($1, (x.re + _BY($1, x.im, ratio)) / scale, (x.im - _BY($1, x.re, ratio)) / scale);
    }
    const C_TYPE(CARRIER($1)) ratio = y.re / y.im, scale = y.im + _BY($1, y.re, ratio);
    return COMPLEX($1, (_BY($1, x.re, ratio) + x.im) / scale, (_BY($1, x.im, ratio) - x.re) / scale);
»)($2, $3)»)

WORD(«NEG», «_INTEGERS», «V_SUB($1, 0, «$2»)»)
WORD(«NEG», «f32, f64», «(-$2)»)
WORD(«NEG», «c64, c128», «COMPLEX($1, -$2.re, -$2.im)»)
WORD(«CONJ», «c64, c128», «COMPLEX($1, $2.re, -$2.im)»)
WORD(«MSUB», «_INTEGERS, f32, f64, c64, c128», «V_SUB($1, «$4», V_MUL($1, «$2», «$3»))»)

# Complex numbers order by real part, then imaginary. With a NaN anywhere they have no order.
m4_define(«_PRECEDES», «HELPER(«$2_$1», «uint8_t», «V_TYPE($1) x, V_TYPE($1) y», «
    return x.re == y.re ? x.im $3 y.im : x.re < y.re && x.im == x.im && y.im == y.im;
»)»)
WORD(«LT», «c64, c128», «_PRECEDES($1, lt, <)($2, $3)»)
WORD(«LE», «c64, c128», «_PRECEDES($1, le, <=)($2, $3)»)
WORD(«GT», «c64, c128», «V_LT($1, «$3», «$2»)»)
WORD(«GE», «c64, c128», «V_LE($1, «$3», «$2»)»)
WORD(«EQ», «c64, c128», «HELPER(«eq_$1», «uint8_t», «V_TYPE($1) x, V_TYPE($1) y», «
    return x.re == y.re && x.im == y.im;
»)($2, $3)»)
WORD(«NE», «c64, c128», «(uint8_t)!V_EQ($@)»)
WORD(«MIN», «c64, c128», «BINARY(min, $1, «
    return V_NE($1, x, x) || V_LE($1, x, y) ? x : y;
»)($2, $3)»)
WORD(«MAX», «c64, c128», «BINARY(max, $1, «
    return V_NE($1, x, x) || V_GE($1, x, y) ? x : y;
»)($2, $3)»)

# A signed and an unsigned 64-bit integer compare exactly, as V_LT_SU and V_LT_US and so on.
m4_define(«_MIXED», «
    m4_define(«V_$1_SU», «(uint8_t)(ORDER((int64_t)$»«2, $»«3) $2 0)»)
    m4_define(«V_$1_US», «(uint8_t)(0 $2 ORDER((int64_t)$»«3, $»«2))»)»)
_MIXED(EQ, ==) _MIXED(NE, !=) _MIXED(LT, <) _MIXED(LE, <=) _MIXED(GT, >) _MIXED(GE, >=)

m4_include(«isa/common/rounding.m4»)
FUNCTION_WORDS(scalars)
