# The primitives of the elementwise functions of einsmith.model.functions, written without libm.
# vocabulary.m4 reads this file, and explains FUNCTION_WORD.

# _BITS_OF(t) is the unsigned type as wide as t, and _AS_BITS(from, to, v) reinterprets v.
m4_define(«_BITS_OF», «m4_ifelse(ELEMENT($1), $1, «UNSIGNED(BYTES($1))», «MASK($1)»)»)
m4_define(«_AS_BITS», «m4_ifelse(ELEMENT($1), $1, «_PUN($1, $2, «$3»)», «AS($2, «$3»)»)»)

# exp(x) is 2^n exp(r), where adding a large number rounds x / ln 2 to n. The power comes in two
# factors, so that it reaches subnormals and infinity. At the upper limit the second factor is itself
# infinite, since a product that is fused with a later sum would not overflow.
FUNCTION_WORD(«EXP», 1, «f32, f64», «VECTORS(float)», «m4_ifelse(ELEMENT($1), f32,
    «_EXP_OF($1, _BITS_OF($1), f, 23, 127, 105.0f, 0.693359375f, -2.12194440e-4f, 7, 176.75f)»,
    «_EXP_OF($1, _BITS_OF($1), , 52, 1023, 750.0, 0.693145751953125, 1.42860682030941723e-6, 13, 1418.875)»)($2)»)
# _EXP_OF(t, bits, suffix, fraction bits, bias, -least, ln 2's head, its tail, degree, most)
m4_define(«_EXP_OF», «HELPER(«exp_$1», «V_TYPE($1)», «V_TYPE($1) x», «
    const C_TYPE(ELEMENT($1)) large = (C_TYPE(ELEMENT($1)))((uint64_t)3 << m4_decr($4));
    x = V_MAX($1, V_MIN($1, x, V_SPLAT($1, $10)), V_SPLAT($1, -$6));
    const V_TYPE($1) shifted = V_MADD($1, x, V_SPLAT($1, 1.44269504088896341$3), V_SPLAT($1, large));
    const V_TYPE($1) minus_n = large - shifted, head = V_MADD($1, minus_n, V_SPLAT($1, $7), x);
    const V_TYPE($1) r = V_MADD($1, minus_n, V_SPLAT($1, $8), head);
    V_TYPE($1) y = V_SPLAT($1, 1.0$3 / _FACTORIAL($9, $3));
FOR(«_K», $9, «
    y = V_MADD($1, y, r, V_SPLAT($1, 1.0$3 / _FACTORIAL(m4_eval($9 - 1 - _K), $3)));
»)
    const V_TYPE($2) both = (_AS_BITS($1, $2, shifted) + m4_eval(2 * $5)u) & 0xfffu, half = both >> 1;
    return V_MUL($1, y * _AS_BITS($2, $1, (half << $4)), _AS_BITS($2, $1, ((both - half) << $4)));
»)»)
m4_define(«_FACTORIAL», «m4_ifelse($1, 13, 6227020800, «_PRODUCT_UP_TO($1)»).0$2»)
m4_define(«_PRODUCT_UP_TO», «m4_ifelse($1, 0, 1, «m4_eval($1 * _PRODUCT_UP_TO(m4_decr($1)))»)»)
