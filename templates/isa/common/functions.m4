# The primitives of the elementwise functions of einsmith.model.functions, written without libm.
# vocabulary.m4 reads this file, and explains FUNCTION_WORD. This one has what the functions share, and
# those in the folder functions have their definitions. One text serves scalars and vectors.
#
# Each is accurate whether or not V_MADD rounds once, and a lane's result never depends on the other
# lanes. A product or quotient that is added to something must be V_MUL, V_MADD or V_DIV, which
# reproducible.m4 keeps from fusing. On scalars those words need parentheses around a sum.

# _BITS_OF(t) is the unsigned type as wide as t, and _AS_BITS(from, to, v) reinterprets v.
m4_define(«_BITS_OF», «m4_ifelse(ELEMENT($1), $1, «UNSIGNED(BYTES($1))», «MASK($1)»)»)
m4_define(«_AS_BITS», «m4_ifelse(ELEMENT($1), $1, «_PUN($1, $2, «$3»)», «AS($2, «($3)»)»)»)
# _TO_BITS(t, v) and _FROM_BITS(t, bits) go between the floats t and _BITS_TYPE(t), the C type of their bits.
m4_define(«_BITS_TYPE», «V_TYPE(_BITS_OF($1))»)
m4_define(«_TO_BITS», «_AS_BITS($1, _BITS_OF($1), «$2»)»)
m4_define(«_FROM_BITS», «_AS_BITS(_BITS_OF($1), $1, «$2»)»)

# _BY_WIDTH(t, text for f32, text for f64).
m4_define(«_BY_WIDTH», «m4_ifelse(ELEMENT($1), f32, «$2», «$3»)»)
# _CONSTANT(t, number[, the number for f64]): it, in every lane.
m4_define(«_CONSTANT», «V_SPLAT($1, _BY_WIDTH($1, $2f, m4_ifelse($#, 2, $2, $3)))»)
m4_define(«_FRACTION_BITS», «_BY_WIDTH($1, 23, 52)»)
m4_define(«_EXPONENT_BIAS», «_BY_WIDTH($1, 127, 1023)»)
m4_define(«_FRACTION_MASK», «_BY_WIDTH($1, 0x7fffffu, 0xfffffffffffffu)»)
m4_define(«_SIGN_MASK», «_BY_WIDTH($1, 0x80000000u, 0x8000000000000000u)»)
m4_define(«_LEAST_NORMAL», «_CONSTANT($1, 1.17549435e-38, 2.2250738585072014e-308)»)
m4_define(«_GREATEST_FINITE», «_CONSTANT($1, 3.40282347e38, 1.7976931348623157e308)»)
m4_define(«_INFINITY», «_FROM_BITS($1, V_SPLAT(_BITS_OF($1), _BY_WIDTH($1, 0x7f800000u, 0x7ff0000000000000u)))»)
m4_define(«_NOT_A_NUMBER», «_FROM_BITS($1, V_SPLAT(_BITS_OF($1), _BY_WIDTH($1, 0x7fc00000u, 0x7ff8000000000000u)))»)

# _EITHER(t, comparison, v, w): v where it holds, and w elsewhere.
m4_define(«_EITHER», «m4_ifelse($1, ELEMENT($1), «(($2) ? $3 : $4)», «_SELECT($@)»)»)
# _SIGNED_LIKE(t, v, w): v, whose sign bit is clear, with that of w.
m4_define(«_SIGNED_LIKE», «BINARY(signed_like, $1, «
    return _FROM_BITS($1, _TO_BITS($1, x) | (_TO_BITS($1, y) & _SIGN_MASK($1)));
»)($2, $3)»)

# A sum with _SHIFTER(t) has no bits after the point. So it rounds a small number to the nearest integer,
# which is then in its low bits. The sum must go through _STORED(t, v), which drops x87's excess precision.
m4_define(«_SHIFTER», «_CONSTANT($1, 12582912.0, 6755399441055744.0)»)
m4_define(«_STORED», «m4_ifelse(ELEMENT($1), $1, «_UNARY(stored, $1, «
#if defined(__FLT_EVAL_METHOD__) && __FLT_EVAL_METHOD__ == 2
    return *(volatile C_TYPE($1) *)&x;
#else
    return x;
#endif
»)($2)», «$2»)»)

# _UNARY(name, t, lines): a helper from x of type t to another.
m4_define(«_UNARY», «HELPER(«$1_$2», «V_TYPE($2)», «V_TYPE($2) x», «$3»)»)
# _OF_FLOATS(NAME, n, text): FUNCTION_WORD, on every real float type.
m4_define(«_OF_FLOATS», «FUNCTION_WORD(«$1», $2, «f32, f64», «VECTORS(float)», «$3»)»)

# _POLYNOMIAL(name, t, «coefficients for f32», «those for f64»): a helper that evaluates it. They start
# with the constant term. A long one goes as two chains, of its even and its odd terms.
#
# Those of the functions below were all fitted in one way. Lawson's iteration minimised the greatest relative error of the whole
# function at 240 Chebyshev points of the stated interval, against mpmath at 160 bits. From the constant
# term up, each coefficient was then rounded to the dtype, and those after it were fitted again.
m4_define(«_POLYNOMIAL», «_UNARY($1, $2, _BY_WIDTH($2, ««_CHAINS($2, $3)»», ««_CHAINS($2, $4)»»))»)
# _CANCELLING_POLYNOMIAL is always one chain, for where the two would be much larger than their sum.
m4_define(«_CANCELLING_POLYNOMIAL», «_UNARY($1, $2, _BY_WIDTH($2, ««_ONE_CHAIN($2, $3)»», ««_ONE_CHAIN($2, $4)»»))»)
m4_define(«_CHAINS», «IF(m4_eval($# > 8), «_TWO_CHAINS($@)», «_ONE_CHAIN($@)»)»)
m4_define(«_ONE_CHAIN», «
_HORNER_CHAIN(sum, x, 1, m4_decr($#), 0, $@)m4_dnl
    return sum;
»)
m4_define(«_TWO_CHAINS», «
    const V_TYPE($1) square = V_MUL($1, x, x);
_HORNER_CHAIN(even, square, 2, m4_eval($# / 2), 0, $@)m4_dnl
_HORNER_CHAIN(odd, square, 2, m4_eval(($# - 1) / 2), 1, $@)m4_dnl
    return V_MADD($1, odd, x, even);
»)
# _HORNER_CHAIN(variable, argument, stride, terms, the first's number, t, coefficients...)
m4_define(«_HORNER_CHAIN», «m4_dnl
    V_TYPE($6) $1 = _CONSTANT($6, _ITEM(m4_eval(6 + $5 + ($4 - 1) * $3), $@));
FOR(«_TERM», m4_decr($4), «
    $1 = V_MADD($6, $1, $2, _CONSTANT($6, _ITEM(m4_eval(6 + $5 + ($4 - 2 - _TERM) * $3), $@)));
»)
»)
# _ITEM(n, items...): one of them, counting from 0.
m4_define(«_ITEM», «m4_ifelse($1, 0, «$2», «_ITEM(m4_decr($1), m4_shift(m4_shift($@)))»)»)

# Parts, for which a target may have an instruction.
# V_LIMIT_ABOVE(t, v, limit) and V_LIMIT_BELOW are V_MIN and V_MAX for a limit that is neither 0 nor NaN.
# V_FLIP_SIGN(t, v, w) is v, negated where the sign bit of w is set.
# V_ANY_SIGN(t, bits) is whether any lane of an unsigned vector as wide as t has its top bit set.
_OF_FLOATS(«LIMIT_ABOVE», 2, «V_MIN($1, «($2)», «$3»)»)
_OF_FLOATS(«LIMIT_BELOW», 2, «V_MAX($1, «($2)», «$3»)»)
_OF_FLOATS(«FLIP_SIGN», 2, «BINARY(flip_sign, $1, «
    return _FROM_BITS($1, _TO_BITS($1, x) ^ (_TO_BITS($1, y) & _SIGN_MASK($1)));
»)($2, $3)»)
_OF_FLOATS(«ANY_SIGN», 1, «HELPER(«any_sign_$1», «int», «_BITS_TYPE($1) x», «
    return (int)((m4_ifelse(ELEMENT($1), $1, «x», «x[0]REPEAT(«_L», m4_decr(LANES($1)), « | x[m4_incr(_L)]»)»)) >> _BY_WIDTH($1, 31, 63));
»)($2)»)
# _RARELY(t, bits): V_ANY_SIGN as the condition of code that is seldom needed.
m4_define(«_RARELY», «m4_ifelse(ELEMENT($1), $1, «V_ANY_SIGN($@)», «__builtin_expect(V_ANY_SIGN($@) != 0, 0)»)»)
# _OUTSIDE(t, v, least, most): bits whose top one is set where v is NaN, or outside those positive limits.
m4_define(«_OUTSIDE», «(_TO_BITS($1, $2) - _TO_BITS($1, $3)) | (_TO_BITS($1, $4) - _TO_BITS($1, $2))»)
_OF_FLOATS(«OUTSIDE», 3, «_OUTSIDE($@)»)

m4_include(«isa/common/functions/algebraic.m4»)
m4_include(«isa/common/functions/exponential.m4»)
m4_include(«isa/common/functions/logarithmic.m4»)
m4_include(«isa/common/functions/selecting.m4»)
m4_include(«isa/common/functions/trigonometric.m4»)
