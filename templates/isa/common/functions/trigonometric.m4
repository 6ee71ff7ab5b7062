# sin, cos and atan2.

_OF_FLOATS(«SIN», 1, «_UNARY(sin, $1, «
    return _FROM_BITS($1, _TO_BITS($1, _SINE_NEAR_0($1)(_REDUCED($1, 0)(V_ABS($1, x)))) ^ (_TO_BITS($1, x) & _SIGN_MASK($1)));
»)($2)»)
_OF_FLOATS(«COS», 1, «_SINE_NEAR_0($1)(_REDUCED($1, 1)(V_ABS($1, «$2»)))»)

# sin x is x + x^3 P(x^2), for x within pi / 2 + 0.001 of 0. Rounding must not take it past 1.
# The last coefficient of f64 is a little larger than its fit, so that cos 0 is exactly 1.
m4_define(«_SINE_NEAR_0», «_UNARY(sine_near_0, $1, «
    const V_TYPE($1) z = V_MUL($1, x, x), p = _POLYNOMIAL(sine_terms, $1,
        «-0.1666666, 0.008333069, -0.00019809772, 2.6060748e-06»,
        «-0.16666666666666666, 0.008333333333333207, -0.000198412698412125, 2.755731921157757e-06,
        -2.5052106905550734e-08, 1.6058941076753041e-10, -7.643021721185773e-13, 2.72147e-15»)(z);
    const V_TYPE($1) y = V_MADD($1, V_MUL($1, z, p), x, x);
    return V_LIMIT_BELOW($1, V_LIMIT_ABOVE($1, y, _CONSTANT($1, 1.0)), _CONSTANT($1, -1.0));
»)»)

# _REDUCED(t, quarters): a helper that takes an x whose sign bit is clear, and gives the angle within
# pi / 2 of 0 that has the sine of x + quarters pi / 2. It is Cody and Waite's reduction: pi comes in
# four parts, and up to the limit the products of the first three are exact.
m4_define(«_REDUCED», «_UNARY(reduced$2, $1, «
    const V_TYPE($1) limit = _CONSTANT($1, 6400.0, 16777216.0);
WHEN($2, «
    const V_TYPE($1) halves = V_MADD($1, x, _CONSTANT($1, 0.31830988618379067), _CONSTANT($1, 0.5));
    const V_TYPE($1) shifted = _STORED($1, halves + _SHIFTER($1)), minus_n = _SHIFTER($1) - shifted + _CONSTANT($1, 0.5);
», «
    const V_TYPE($1) shifted = _STORED($1, V_MADD($1, x, _CONSTANT($1, 0.31830988618379067), _SHIFTER($1)));
    const V_TYPE($1) minus_n = _SHIFTER($1) - shifted;
»)
    V_TYPE($1) r = V_MADD($1, minus_n, _CONSTANT($1, 3.1416015625, 3.141592651605606), x);
    r = V_MADD($1, minus_n, _CONSTANT($1, -8.907169103622437e-06, 1.9841871617964912e-09), r);
    r = V_MADD($1, minus_n, _CONSTANT($1, -1.7412276065442711e-09, -2.4354103561755643e-18), r);
    r = V_MADD($1, minus_n, _CONSTANT($1, 1.2446744e-13, 5.807711947958721e-28), r);
    r = _FROM_BITS($1, _TO_BITS($1, r) ^ _TO_BITS($1, shifted) << _BY_WIDTH($1, 31, 63));
    if (_RARELY($1, _TO_BITS($1, limit) - _TO_BITS($1, x))) {
WHEN(m4_ifelse(ELEMENT($1), $1, 1), «
        return _FAR_REDUCED($1)(x, $2);
», «
        V_TYPE($1) large = x, mended = r;
#pragma GCC unroll 1
        for (int i = 0; i < LANES($1); i++) {
            if (large[i] > limit[0])
                mended[i] = _FAR_REDUCED(ELEMENT($1))(large[i], $2);
        }
        return mended;
»)
    }
    return r;
»)»)

# The same for one larger x, by Payne and Hanek's reduction. The digits of 1 / (2 pi) that would only add
# whole turns are skipped. The next 96, or 192 for f64, are enough for the x that is nearest to a multiple of pi / 2.
m4_define(«_FAR_REDUCED», «HELPER(«far_reduced_$1», «C_TYPE($1)», «C_TYPE($1) x, uint32_t quarters», «
    static const uint32_t digits[] = {
        0x00000000, 0x28be60db, 0x9391054a, 0x7f09d5f4, 0x7d4d3770, 0x36d8a566, 0x4f10e410, 0x7f9458ea,
WHEN(_BY_WIDTH($1, 0, 1), «
        0xf7aef158, 0x6dc91b8e, 0x909374b8, 0x01924bba, 0x82746487, 0x3f877ac7, 0x2c4a69cf, 0xba208d7d,
        0x4baed121, 0x3a671c09, 0xad17df90, 0x4e64758e, 0x60d4ce7d, 0x272117e2, 0xef7e4a0e, 0xc7fe25ff,
        0xf7816603, 0xfbcbc462, 0xd6829b47, 0xdb4d9fb3, 0xc9f2c26d, 0xd3d18fd9, 0xa797fa8b, 0x5d49eeb1,
        0xfaf97c5e, 0xcf41ce7d, 0xe294a4ba, 0x9afed7ec, 0x47e35742, 0x1580cc11,
»)
    };
    if (!(x <= _GREATEST_FINITE($1)))
        return _NOT_A_NUMBER($1);
    const uint64_t m = (_TO_BITS($1, x) & _FRACTION_MASK($1)) + _FRACTION_MASK($1) + 1u;
    const uint32_t skipped = (uint32_t)(_TO_BITS($1, x) >> _FRACTION_BITS($1)) - m4_eval(_EXPONENT_BIAS($1) + _FRACTION_BITS($1) - 32)u;
    const uint32_t *const from = &digits[skipped / 32];
    uint32_t turn[_BY_WIDTH($1, 3, 6)]; /* the fraction of a turn, from its leading digits on */
    uint64_t carry = 0;
    for (int i = _BY_WIDTH($1, 2, 5); i >= 0; i--) {
        const uint64_t word = ((uint64_t)from[i] << 32 | from[i + 1]) << skipped % 32 >> 32;
        const uint64_t low = word * (uint32_t)m + (uint32_t)carry;
        turn[i] = (uint32_t)low;
        carry = (low >> 32) + (carry >> 32) + word * (m >> 32);
    }
    /* The sine is negative in the second half of a turn, and falls in the second half of each half. */
    const uint32_t first = turn[0] + (quarters << 30), mirror = 0u - (first >> 30 & 1u);
    C_TYPE($1) sum = 0;
    for (int i = _BY_WIDTH($1, 2, 5); i > 0; i--)
        sum = V_MUL($1, (sum + (C_TYPE($1))(turn[i] ^ mirror)), _CONSTANT($1, 2.3283064365386962890625e-10));
    sum += (C_TYPE($1))((first ^ mirror) & 0x3fffffffu);
    const C_TYPE($1) angle = V_MUL($1, sum, _CONSTANT($1, 1.46291807926715968e-9)); /* 2 pi / 2^32 */
    return first >> 31 ? -angle : angle;
»)»)

# The smaller side over the larger is a t from 0 to 1, and atan t is t + t^3 P(t^2). Sides that are both 0
# or both infinite have no quotient, and take C's answers.
_OF_FLOATS(«ATAN2», 2, «HELPER(«atan2_$1», «V_TYPE($1)», «V_TYPE($1) y, V_TYPE($1) x», «
    const V_TYPE($1) rise = V_ABS($1, y), run = V_ABS($1, x), one = _CONSTANT($1, 1.0);
    const V_TYPE($1) smaller = _EITHER($1, rise > run, run, rise);
    const V_TYPE($1) larger = _FROM_BITS($1, _TO_BITS($1, rise) ^ _TO_BITS($1, run) ^ _TO_BITS($1, smaller));
    V_TYPE($1) t = V_DIV($1, smaller, larger);
    if (_RARELY($1, _TO_BITS($1, one) - (_TO_BITS($1, t) & ~_SIGN_MASK($1))))
        t = _EITHER($1, rise == run, _EITHER($1, run == 0, run, one), t);
    const V_TYPE($1) z = V_MUL($1, t, t), p = _CANCELLING_POLYNOMIAL(atan_terms, $1,
        «-0.33333153, 0.19993769, -0.14211024, 0.10665893, -0.075519934, 0.043209426, -0.01636652, 0.0029203598»,
        «-0.3333333333333186, 0.1999999999975518, -0.14285714271340935, 0.11111110678872949,
        -0.09090901236932845, 0.07692212943259863, -0.06665860436855905, 0.05877308081046263,
        -0.052392339648550876, 0.04673951845409843, -0.04092642099641915, 0.034067860489165214,
        -0.02582684215969797, 0.016978063485493817, -0.009184567866353497, 0.0038559736912800145,
        -0.0011640693190186045, 0.00022302143580589374, -2.025841308207712e-05»)(z);
    const V_TYPE($1) octant = V_MADD($1, V_MUL($1, z, p), t, t);
    const V_TYPE($1) quadrant = _EITHER($1, rise > run, _CONSTANT($1, 1.57079632679489662) - octant, octant);
    const V_TYPE($1) side = _SIGNED_LIKE($1, one, x);
    return _SIGNED_LIKE($1, _EITHER($1, side < 0, _CONSTANT($1, 3.14159265358979324) - quadrant, quadrant), y);
»)($2, $3)»)
