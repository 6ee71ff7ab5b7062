# The x86 words that differ from one vector size to the next only in their intrinsic's name.
m4_include(«isa/common/vector.m4»)

# MM(t): the prefix of t's intrinsics. PS(t): their suffix for floats. SI(t, v): v as they take integers.
DEFINE(«MM», 1, «_mm«»m4_ifelse(BYTES($1), 16, , «m4_eval(BYTES($1) * 8)»)»)
DEFINE(«PS», 1, «m4_ifelse(ELEMENT(CARRIER($1)), f32, ps, pd)»)
DEFINE(«SI», 2, «(__m«»m4_eval(BYTES($1) * 8)i)$2»)
# INTRINSIC(t, name, arguments): a call of one on floats.
m4_define(«INTRINSIC», «MM($1)_$2_«»PS($1)«»($3)»)

# SUBHEADERS(names): the parts of immintrin.h that a level needs, each without its ending "intrin.h".
DEFINE(«SUBHEADERS», 1, «NEED(«headers $1», «
#if defined(__clang__) && defined(_MSC_VER) && defined(__IMMINTRIN_H)
/* Here immintrin.h may have left out whatever the flags do not enable. */
EACH(«_PART», «$1», «#include <_PART«»intrin.h>
»)#endif
»)»)

WORD(«SPLAT», «VECTORS(float)», «INTRINSIC($1, set1, «$2»)»)
WORD(«MUL», «VECTORS(pair)», «AS($1, MM($1)_madd_epi16(SI($1, «$2»), SI($1, «$3»)))»)
WORD(«IN_LANE», «VECTORS(pair)», «»)

WORD(«KEEP», «VECTORS(ALL_KINDS)», «NEED(«keep», «
#if defined(ES_EMULATED) && !defined(ES_KEEP)
#define ES_KEEP(v) (void)0
#elif !defined(ES_KEEP)
#define ES_KEEP(v) __asm__("" : "+v"(v))
#endif
»)LINE(«ES_KEEP($2);»)»)

# The instruction gives y when either is NaN, so only a NaN in x needs carrying over.
m4_define(«_EXTREME», «BINARY($1, $2, «
    return AS($2, «(AS(MASK($2), INTRINSIC($2, $1, «x, y»)) | AS(MASK($2), «(x != x)»))»);
»)($3, $4)»)
WORD(«MIN», «VECTORS(float)», «_EXTREME(min, $@)»)
WORD(«MAX», «VECTORS(float)», «_EXTREME(max, $@)»)
WORD(«LIMIT_ABOVE», «VECTORS(float)», «INTRINSIC($1, min, «$3, $2»)»)
WORD(«LIMIT_BELOW», «VECTORS(float)», «INTRINSIC($1, max, «$3, $2»)»)
WORD(«ANY_SIGN», «f32x4, f32x8, f64x2, f64x4», «INTRINSIC($1, movemask, «AS($1, «($2)»)»)»)
WORD(«EQUAL_LANES», «f32x4, f32x8, f64x2, f64x4», «(int64_t)INTRINSIC($1, movemask, «AS($1, «($2 == $3)»)»)»)

# _IN_LOW_LANE(t, name, v[, mode]): an instruction on the scalar v.
m4_define(«_IN_LOW_LANE», «_UNARY($2$4, $1, «
    const __m128«»_BY_WIDTH($1, , d) v = _mm_set1_«»PS($1)(x);
    return _BY_WIDTH($1, _mm_cvtss_f32, _mm_cvtsd_f64)(_mm_$2_«»_BY_WIDTH($1, ss, sd)(m4_ifelse($1$2, f32sqrt, «v», «v, v»)«»m4_ifelse($4, , , «, $4»)));
»)($3)»)
WORD(«SQRT», «VECTORS(float)», «INTRINSIC($1, sqrt, «$2»)»)
WORD(«SQRT», «f32, f64», «_IN_LOW_LANE($1, sqrt, «$2»)»)

# The conversion rounds as the CPU is set to, which is to even.
WORD(«ROUND_EVEN», «_WIDTHS(i32)», «_ROUND_EVEN($1, ALIKE($1, f32))($2)»)
m4_define(«_ROUND_EVEN», «HELPER(«round_even_$1», «V_TYPE($1)», «V_TYPE($2) x», «
    const V_TYPE($2) most = V_SPLAT($2, 1073741824.0f);
    const V_TYPE($2) limited = INTRINSIC($2, min, «INTRINSIC($2, max, «x, -most»), most»);
    return AS($1, MM($1)_cvtps_epi32(limited)) & (x == x);
»)»)
m4_define(«_PACK_BYTES», «HELPER(«pack_$3_$1», «V_TYPE(u8x16)», «V_TYPE($1) x», «
    const __m128i halves = (__m128i)V_PACK($1, i16, x);
    return AS(u8x16, _mm_pack«»m4_ifelse($3, u8, u)s_epi16(halves, halves));
»)($2)»)
WORD(«PACK i16», «i32x4, i32x8», «HELPER(«pack_i16_$1», «V_TYPE(u8x16)», «V_TYPE($1) x», «
    return AS(u8x16, _mm_packs_epi32(m4_ifelse($1, i32x4, «(__m128i)x, (__m128i)x»,
        «(__m128i)V_LOW($1, x), (__m128i)V_HIGH($1, x)»)));
»)($2)»)
EACH(«_TO», «i8, u8», «WORD(«PACK »_TO, «i32x4, i32x8», m4_defn(«_PACK_BYTES»))»)
# SSE2 multiplies unsigned lanes, and a negative factor leaves 2^32 times the other too much.
WORD(«MUL_HIGH», «i32x4», «BINARY(mul_high, $1, «
    const V_TYPE(u64x2) even = _NUDGED($1, epu32, x, y), odd = _NUDGED($1, epu32, _ODD($1, x), _ODD($1, y));
    const V_TYPE(u32x4) excess = AS(u32x4, «(x >> 31 & y)») + AS(u32x4, «(y >> 31 & x)»);
    return AS($1, «(AS(u32x4, «(even << 1 >> 32 | odd >> 31 << 32)») - 2 * excess)»);
»)($2, $3)»)
# _NUDGED(t, suffix, v, w): the 64-bit products of the even lanes, plus 2^30. _ODD moves the others there.
m4_define(«_NUDGED», «(AS(ALIKE($1, u64), MM($1)_mul_$2(SI($1, «$3»), SI($1, «$4»))) + 0x40000000u)»)
m4_define(«_ODD», «_PERMUTE($1, «$2», «$2», «_L | 1»)»)

# _SOURCE(t, dtype): the vector that converts to t, of a dtype half as wide.
m4_define(«_SOURCE», «VECTOR($2, BYTES(RAW(BYTES($1) / 2)))»)
WORD(«WIDEN f32», «_WIDTHS(f64)», «MM($1)_cvtps_pd(AS(_SOURCE($1, f32), «$2»))»)
WORD(«WIDEN c64», «_WIDTHS(c128)», «V_WIDEN(CARRIER($1), f32, «$2»)»)
WORD(«NARROW f32», «_WIDTHS(f64)», «AS(_SOURCE($1, u8), MM($1)_cvtpd_ps($2))»)
WORD(«WIDEN i32», «_WIDTHS(f64)», «MM($1)_cvtepi32_pd(SI(_SOURCE($1, i32), «$2»))»)
EACH(«_FROM», «bool, i8, u8, i16, u16», «WORD(«WIDEN »_FROM, «_WIDTHS(f64)»,
    «V_WIDEN($1, i32, V_WIDEN(_SOURCE($1, i32), $3, «$2»))»)»)

# X86_HAS(leaf 1 ecx, leaf 7 ebx, xcr0): whether the CPU has all these feature bits, and the
# operating system saves these registers. Intel's manual, volume 1, 14.3 and 15.2, gives the order:
# xgetbv may run only once OSXSAVE, bit 27, is known to be set.
m4_define(«DETECTS_ALONE», 1)
DEFINE(«X86_HAS», 3, «HELPER(«x86_has», «int», «uint32_t leaf1, uint32_t leaf7, uint32_t state», «
    uint32_t a, b, c, d;
    __asm__ volatile("cpuid" : "=a"(a), "=b"(b), "=c"(c), "=d"(d) : "a"(0), "c"(0));
    if (a < 7)
        return 0;
    __asm__ volatile("cpuid" : "=a"(a), "=b"(b), "=c"(c), "=d"(d) : "a"(1), "c"(0));
    if ((c & leaf1) != leaf1 || !(c >> 27 & 1))
        return 0;
    __asm__ volatile("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    if ((a & state) != state)
        return 0;
    __asm__ volatile("cpuid" : "=a"(a), "=b"(b), "=c"(c), "=d"(d) : "a"(7), "c"(0));
    return (b & leaf7) == leaf7;
»)($1, $2, $3)»)

# A shift takes no load port.
WORD(«ONE_OF_TWO», «i32, u32», «(C_TYPE($1))(*(const LOOSE(u64) *)&$2 >> m4_eval(32 * $3))»)
