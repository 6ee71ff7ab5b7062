# The scalar words of quantised arithmetic, in plain C11. einsmith.model.functions defines them.

WORD(«MUL_HIGH», «i32», «BINARY(mul_high, $1, «
    return (int32_t)(((int64_t)x * y + 0x40000000) >> 31);
»)($2, $3)»)
WORD(«SHIFT_LEFT», «i32», «(int32_t)((uint32_t)$2 << $3)»)
WORD(«SHIFT_ROUND», «i32», «BINARY(shift_round, $1, «
    const int32_t mask = (int32_t)(((uint32_t)1 << y) - 1);
    return (x >> y) + ((x & mask) > (mask >> 1) + (x < 0));
»)($2, $3)»)
WORD(«HEADROOM», «i32», «HELPER(«headroom», «int32_t», «int32_t x», «
    int32_t count = 31;
    for (uint32_t rest = (uint32_t)(x < 0 ? ~x : x); rest; rest >>= 1)
        count--;
    return count;
»)($2)»)
WORD(«DIV_ROUND», «i32», «BINARY(div_round, $1, «
    return V_DIV($1, x > 0 ? V_ADD($1, x, (y / 2)) : V_SUB($1, x, (y / 2)), y);
»)($2, $3)»)

# Three steps of Newton and Raphson from 48/17 - 32/17 d, with two whole bits.
WORD(«FIXED_RECIPROCAL», «i32», «HELPER(«fixed_reciprocal», «int32_t», «int32_t x», «
    const int32_t d = (int32_t)((uint32_t)x << V_HEADROOM($1, x) | 0x40000000u) & INT32_MAX;
    int32_t r = 1515870810 + V_MUL_HIGH($1, d, -1010580540);
    for (int step = 0; step < 3; step++)
        r += 4 * V_MUL_HIGH($1, r, 0x20000000 - V_MUL_HIGH($1, d, r));
    return r >= 0x40000000 ? INT32_MAX : 2 * r;
»)($2)»)

# _ROUNDING(name, up, down): the float x to an integer, given when its fraction rounds away from 0.
m4_define(«_ROUNDING», «HELPER(«$1», «int32_t», «float x», «
    if (!(x > -1073741824.0f && x < 1073741824.0f))
        return x > 0 ? 0x40000000 : x < 0 ? -0x40000000 : 0;
    const int32_t whole = (int32_t)x;
    const float rest = x - (float)whole;
    return whole + ($2) - ($3);
»)»)
WORD(«ROUND_AWAY», «i32», «_ROUNDING(round_away, rest >= 0.5f, rest <= -0.5f)($2)»)
WORD(«ROUND_EVEN», «i32», «_ROUNDING(round_even,
    rest > 0.5f || (rest == 0.5f && whole % 2 != 0), rest < -0.5f || (rest == -0.5f && whole % 2 != 0))($2)»)
WORD(«RESCALE_FLOAT», «i32», «V_ROUND_EVEN($1, «V_MUL(f32, (float)$2, $3)»)»)

# ROUNDING_WORDS(types): the words that are made of others, alike for scalars and vectors.
DEFINE(«ROUNDING_WORDS», 1, «
    WORD(«RESCALE», «$1», m4_defn(«_RESCALE»)) WORD(«RESCALE_UP», «$1», m4_defn(«_RESCALE_UP»))
    WORD(«QUANTISE_AWAY», «$1», m4_defn(«_QUANTISE_AWAY»))
    WORD(«QUANTISE_EVEN», «$1», m4_defn(«_QUANTISE_EVEN»))
    WORD(«FIXED_EXP», «$1», m4_defn(«_FIXED_EXP»))
    WORD(«ADD_SATURATE», «$1», m4_defn(«_ADD_SATURATE»))
    WORD(«FIT_I8», «$1», m4_defn(«_FIT_I8»)) WORD(«FIT_U8», «$1», m4_defn(«_FIT_U8»))
    WORD(«FIT_I16», «$1», m4_defn(«_FIT_I16»))»)
m4_define(«_FIT», «V_MIN($1, V_MAX($1, «$2», V_SPLAT($1, LEAST($3))), V_SPLAT($1, GREATEST($3)))»)
m4_define(«_FIT_I8», «_FIT($@, i8)») m4_define(«_FIT_U8», «_FIT($@, u8)») m4_define(«_FIT_I16», «_FIT($@, i16)»)
m4_define(«_ADD_SATURATE», «BINARY(add_saturate, $1, «
    const V_TYPE($1) least = INT32_MIN - V_MIN($1, y, V_SPLAT($1, 0));
    const V_TYPE($1) most = INT32_MAX - V_MAX($1, y, V_SPLAT($1, 0));
    return V_MIN($1, V_MAX($1, x, least), most) + y;
»)($2, $3)»)
m4_define(«_RESCALE», «V_SHIFT_ROUND($1, V_MUL_HIGH($1, «$2», «$3»), «$4»)»)
m4_define(«_RESCALE_UP», «HELPER(«rescale_up_$1», «V_TYPE($1)», «V_TYPE($1) x, V_TYPE($1) q, V_TYPE($1) n», «
    return ((V_MUL_HIGH($1, x, q) >> (n - 1)) + 1) >> 1;
»)($2, $3, $4)»)
m4_define(«_QUANTISE_AWAY», «V_ADD($1, «$2», V_ROUND_AWAY($1, «$3 / $4»))»)
m4_define(«_QUANTISE_EVEN», «V_ADD($1, «$2», V_ROUND_EVEN($1, «$3 / $4»))»)

# A series around -1/8 covers the last quarter, and each higher bit of -x has a factor of its own.
m4_define(«_FIXED_EXP», «HELPER(«fixed_exp_$1», «V_TYPE($1)», «V_TYPE($1) x», «
    static const int32_t factors[] = {1672461947, 1302514674, 790015084, 290630308, 39332535, 720401, 242};
    const V_TYPE($1) t = (x & 0xffffff) * 32 - 0x10000000, quarters = ~x >> 24;
    const V_TYPE($1) t2 = V_MUL_HIGH($1, t, t), t3 = V_MUL_HIGH($1, t2, t);
    const V_TYPE($1) high = t3 + V_SHIFT_ROUND($1, V_MUL_HIGH($1, t2, t2), V_SPLAT($1, 2));
    const V_TYPE($1) twice = t2 + V_MUL_HIGH($1, high, V_SPLAT($1, 715827883));
    const V_TYPE($1) series = t + V_SHIFT_ROUND($1, twice, V_SPLAT($1, 1));
    V_TYPE($1) y = 1895147668 + V_MUL_HIGH($1, series, V_SPLAT($1, 1895147668));
    for (int bit = 0; bit < 7; bit++)
        y += (V_MUL_HIGH($1, y, V_SPLAT($1, factors[bit])) - y) & -(quarters >> bit & 1);
    return y | (~(x >> 31) & INT32_MAX);
»)($2)»)
ROUNDING_WORDS(«i32»)
