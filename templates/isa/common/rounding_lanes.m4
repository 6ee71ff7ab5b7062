# The words of quantised arithmetic on vectors. A comparison gives -1 where it holds.
m4_define(«_I32S», «_WIDTHS(i32)»)

WORD(«MUL_HIGH», «_I32S», «BINARY(mul_high, $1, «
    typedef int64_t wide __attribute__((vector_size(m4_eval(2 * BYTES($1)))));
    const wide product = __builtin_convertvector(x, wide) * __builtin_convertvector(y, wide);
    return CONVERT($1, «(product + 0x40000000) >> 31»);
»)($2, $3)»)
WORD(«SHIFT_LEFT», «_I32S», «_LANEWISE($1, «$2», <<, «$3»)»)
WORD(«SHIFT_ROUND», «_I32S», «BINARY(shift_round, $1, «
    const V_TYPE($1) mask = ~V_SHIFT_LEFT($1, V_SPLAT($1, -1), y);
    return (x >> y) - ((x & mask) > (mask >> 1) - (x >> 31));
»)($2, $3)»)
WORD(«DIV_ROUND», «_I32S», «BINARY(div_round, $1, «
    const V_TYPE($1) half = y / 2;
    return V_DIV($1, _SELECT($1, x > 0, V_ADD($1, x, half), V_SUB($1, x, half)), y);
»)($2, $3)»)

# _LIMITED(t, v): v within 2^30 of zero, with 0 for NaN.
m4_define(«_LIMITED», «HELPER(«limited_$1», «V_TYPE($1)», «V_TYPE($1) x», «
    const V_TYPE($1) most = V_SPLAT($1, 1073741824.0f), number = _SELECT($1, x == x, x, V_SPLAT($1, 0.0f));
    return V_MIN($1, V_MAX($1, number, -most), most);
»)($2)»)
# The float just below a half carries every fraction from a half on, and no smaller one.
WORD(«ROUND_AWAY», «_I32S», «HELPER(«round_away_$1», «V_TYPE($1)», «V_TYPE(ALIKE($1, f32)) x», «
    x = _LIMITED(ALIKE($1, f32), x);
    return CONVERT($1, «x + AS(ALIKE($1, f32), «((AS($1, x) & INT32_MIN) | 0x3effffff)»)»);
»)($2)»)
WORD(«ROUND_EVEN», «_I32S», «HELPER(«round_even_$1», «V_TYPE($1)», «V_TYPE(ALIKE($1, f32)) x», «
    x = _LIMITED(ALIKE($1, f32), x);
    const V_TYPE($1) whole = CONVERT($1, x), odd = -(whole & 1);
    const V_TYPE(ALIKE($1, f32)) rest = x - CONVERT(ALIKE($1, f32), whole);
    return whole - (TRUTH(rest > 0.5f) | (TRUTH(rest == 0.5f) & odd))
        + (TRUTH(rest < -0.5f) | (TRUTH(rest == -0.5f) & odd));
»)($2)»)
WORD(«RESCALE_FLOAT», «_I32S», «V_ROUND_EVEN($1, CONVERT(ALIKE($1, f32), «$2») * $3)»)

ROUNDING_WORDS(«_I32S»)
