# The integer words that 32-bit and 64-bit Advanced SIMD spell alike.
m4_include(«isa/common/vector.m4»)
m4_include(«isa/common/groups.m4»)
m4_include(«isa/common/acle.m4»)

WORD(«MADD», «_INTEGER_VECTORS», «NATIVE($1, vmlaq, «$4», «$2», «$3»)»)

# Each step doubles the width of the low lanes.
m4_define(«_EXTENDED», «m4_ifelse(BYTES($1), $2, «$3»,
    «_EXTENDED(TWICE($1), $2, vmovl_«»ACLE($1)(_LOW_HALF($1, «$3»)))»)»)
m4_define(«_LOW_HALF», «vget_low_«»ACLE($1)(TO_ACLE(VECTOR($1, 16), «$2»))»)
m4_define(«_HIGH_HALF», «vget_high_«»ACLE($1)(TO_ACLE(VECTOR($1, 16), «$2»))»)
EXTENSIONS(«WORD(«WIDEN »_FROM, VECTOR(_TO, 16),
    «AS($1, _EXTENDED(CARRIER($3), BYTES(ELEMENT($1)), «$2»))»)»)

# Multiplications that widen take the low half of a vector and then the high, so they mix groups.
DOT(«pairx4», «HELPER(«dot_$1», «V_TYPE($1)», «V_TYPE($1) x, V_TYPE($1) y, V_TYPE($1) sum», «
    const int32x4_t low = vmlal_s16(TO_ACLE(i32x4, sum), _LOW_HALF(i16, x), _LOW_HALF(i16, y));
    return AS($1, vmlal_s16(low, _HIGH_HALF(i16, x), _HIGH_HALF(i16, y)));
»)($2, $3, $4)»)
# Two products of bytes may not fit 16 bits, so each goes to the sum on its own.
QUADS
m4_define(«_BYTE_DOT», «HELPER(«dot_$1», «V_TYPE($1)», «V_TYPE($1) x, V_TYPE($1) y, V_TYPE($1) sum», «
    const ACLE_TYPE($2«»16x8) low = vmull_«»ACLE($2«»8)(_LOW_HALF($2«»8, x), _LOW_HALF($2«»8, y));
    const ACLE_TYPE($2«»16x8) high = vmull_«»ACLE($2«»8)(_HIGH_HALF($2«»8, x), _HIGH_HALF($2«»8, y));
    return AS($1, vpadalq_«»ACLE($2«»16)(vpadalq_«»ACLE($2«»16)(TO_ACLE($2«»32x4, sum), low), high));
»)»)
DOT(«quad_ssx4», «_BYTE_DOT($1, i)($2, $3, $4)»)
DOT(«quad_uux4», «_BYTE_DOT($1, u)($2, $3, $4)»)

# Half a register holds four shorts, and their multiplications widen.
TYPE_FACTS(shortx4, i32, 4, 16, i32x4, int)
WORD(«TYPE», «shortx4», «int16x4_t»)
WORD(«KEEP», «shortx4», «V_KEEP(i32x4, «$2»)»)
WORD(«SPLAT», «shortx4», «vdup_n_s16((int16_t)($2))»)
WORD(«BUILD», «shortx4», «vmovn_s32(TO_ACLE(i32x4, «V_BUILD(i32x4, «$2»)»))»)
WORD(«LANE», «shortx4», «$2[$3]»)
EACH(«_FROM», «i8, u8, i16», «WORD(«WIDEN »_FROM, «shortx4», «_LOW_HALF(i16, _EXTENDED($3, 2, «$2»))»)»)
WORD(«LOAD_WIDE i16», «shortx4», «vld1_s16(&$2)»)
WORD(«MUL», «shortx4», «AS(i32x4, vmull_s16($2, $3))»)
WORD(«MADD», «shortx4», «AS(i32x4, vmlal_s16(TO_ACLE(i32x4, «$4»), $2, $3))»)
WORD(«MADD_LANE», «shortx4», «AS(i32x4, vmlal_lane_s16(TO_ACLE(i32x4, «$5»), $4, $2, $3))»)

WORD(«PACK i16», «i32x4», «AS(u8x16, vcombine_s16(vqmovn_s32(TO_ACLE($1, «$2»)), vdup_n_s16(0)))»)
WORD(«PACK i8», «i32x4», «AS(u8x16, vcombine_s8(vqmovn_s16((int16x8_t)V_PACK($1, i16, «$2»)), vdup_n_s8(0)))»)
WORD(«PACK u8», «i32x4», «AS(u8x16, vcombine_u8(vqmovun_s16((int16x8_t)V_PACK($1, i16, «$2»)), vdup_n_u8(0)))»)
