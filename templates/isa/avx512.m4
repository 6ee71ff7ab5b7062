# AVX-512 F, VL, BW and DQ.
m4_include(«isa/avx2.m4»)
SUBHEADERS(«avx512f, avx512vl, avx512bw, avx512dq, avx512vlbw, avx512vldq»)
NEED(«evex512», «
/* In these versions 64-byte vectors are a feature of their own, which the flags may turn off. */
#if (defined(__clang__) && __clang_major__ >= 18 && __clang_major__ < 22) || \
    (!defined(__clang__) && __GNUC__ >= 14 && __GNUC__ < 16)
#define ES_AND_EVEX512 ",evex512"
#else
#define ES_AND_EVEX512
#endif
»)
m4_define(«FEATURES», «"avx2,fma,f16c,avx512f,avx512vl,avx512bw,avx512dq" ES_AND_EVEX512»)
m4_define(«IMPLIED», «(defined(__FMA__) && defined(__AVX512VL__) && defined(__AVX512BW__) && defined(__AVX512DQ__) && (defined(__EVEX512__) || !defined(__EVEX256__)))»)
# AVX2, F, DQ, BW and VL.
m4_define(«DETECTED», «X86_HAS(AVX_BITS, 1u << 5 | 1u << 16 | 1u << 17 | 1u << 30 | 1u << 31, 0x06u) && _SAVES_ZMM()»)
m4_define(«_SAVES_ZMM», «NEED(«sysctl», «
#ifdef __APPLE__
#include <sys/sysctl.h>
#endif
»)HELPER(«saves_zmm», «int», «void», «
#ifdef __APPLE__
    /* macOS turns this state on in XCR0 only at a thread's first use of it, so the system must be asked.
     * Before Darwin 21.3, which is macOS 12.2, a signal could corrupt the mask registers. */
    int present = 0, version[2] = {0, 0};
    char release[64] = {0};
    size_t size = sizeof present, room = sizeof release - 1;
    if (sysctlbyname("hw.optional.avx512f", &present, &size, NULL, 0) != 0 ||
        sysctlbyname("kern.osrelease", release, &room, NULL, 0) != 0)
        return 0;
    for (int i = 0, part = 0; release[i] && part < 2; i++) {
        if (release[i] == '.')
            part++;
        else
            version[part] = 10 * version[part] + (release[i] - '0');
    }
    return present && (version[0] > 21 || (version[0] == 21 && version[1] >= 3));
#else
    uint32_t low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return (low & 0xe0u) == 0xe0u; /* the masks, and both parts of the zmm state */
#endif
»)()»)

m4_define(«_WIDEST», «WIDTH(64, «ALL_DTYPES»)»)
WORD(«LOW», «_WIDEST», «AS(HALF($1), _mm512_castpd512_pd256((__m512d)$2))»)
WORD(«HIGH», «_WIDEST», «AS(HALF($1), _mm512_extractf64x4_pd((__m512d)$2, 1))»)
WORD(«JOIN», «_WIDEST», «AS($1, _mm512_insertf64x4(_mm512_castpd256_pd512((__m256d)$2), (__m256d)$3, 1))»)
WORD(«REPEAT16», «_WIDEST», «AS($1, _mm512_broadcast_f32x4(V_LOAD(f32x4, «$2»)))»)
WORD(«REPEAT32», «_WIDEST», «AS($1, _mm512_broadcast_f64x4(V_LOAD(f64x4, «$2»)))»)

# gcc 11 to 15.1 can turn a shuffle of eight doubles into vpermilpd when lane 2 or 3 comes from the
# upper half, although that instruction moves nothing between 16-byte blocks. gcc also merges shuffles,
# so every one that moves a lane from an upper half to the lower is done on 32-bit integers. That
# costs the same, and gcc does not merge shuffles whose lanes differ in size.
m4_define(«_MOVES_DOWN», «m4_eval((($1 | $2 | $3 | $4) & 4) != 0)»)
m4_define(«_WORD_PAIRS», «m4_eval(2 * $1), m4_eval(2 * $1 + 1)«»m4_ifelse($#, 1, , «, _WORD_PAIRS(m4_shift($@))»)»)
WORD(«SHUFFLE», «f64x8, c128x4», «IF(_MOVES_DOWN($4),
    «AS($1, «BUILTIN_SHUFFLE(u32x16, «AS(u32x16, «$2»)», «AS(u32x16, «$3»)», «_WORD_PAIRS($4)»)»)»,
    «BUILTIN_SHUFFLE($@)»)»)

# A NaN in x stays, by a mask. Made into a vector, that mask can become a masked load of a constant,
# which takes a hundred cycles as long as no lane of it has ever brought the page in.
m4_define(«_MASKED_EXTREME», «BINARY($1, $2, «
    return INTRINSIC($2, mask_$1, «x, _mm512_cmp_«»PS($2)_mask(x, x, _CMP_ORD_Q), x, y»);
»)($3, $4)»)
WORD(«MIN», «f32x16, f64x8», «_MASKED_EXTREME(min, $@)»)
WORD(«MAX», «f32x16, f64x8», «_MASKED_EXTREME(max, $@)»)
WORD(«ANY_SIGN», «f32x16, f64x8», «_mm512_movepi«»_BY_WIDTH($1, 32, 64)_mask(SI($1, «($2)»))»)
WORD(«EQUAL_LANES», «f32x16, f64x8», «(int64_t)_mm512_cmp_«»PS($1)_mask($2, $3, _CMP_EQ_OQ)»)

# A selection compares into a mask and blends by it, where gcc would first make a vector of the mask.
# Only C knows the type of what is compared, so _Generic picks among a helper for each.
m4_define(«_MASKED_WHERE», «_Generic(($4)[0], _WHERE_BY($6, $1, f), _WHERE_BY($6, $1, i), _WHERE_BY($6, $1, u))(m4_dnl
$2, $3, AS(MASK($1), «($4)»), AS(MASK($1), «($5)»))»)
m4_define(«_WHERE_BY», «_WHERE_OF($1, $2, $3, m4_eval(8 * BYTES(ELEMENT($2))))»)
m4_define(«_WHERE_OF», «C_TYPE($3$4): HELPER(«where_$3$4_$1_$2», «V_TYPE($2)»,
    «V_TYPE($2) v, V_TYPE($2) w, V_TYPE(MASK($2)) x, V_TYPE(MASK($2)) y», «
#ifdef ES_EMULATED
    return _SELECT($2, AS(VECTOR($3$4, 64), x) m4_ifelse($1, eq, ==, $1, lt, <, <=) AS(VECTOR($3$4, 64), y), v, w);
#else
    const __mmask«»m4_eval(LANES($2)) holds = m4_ifelse($3, f,
        «_mm512_cmp_«»PS(f$4)_mask(AS(VECTOR(f$4, 64), x), AS(VECTOR(f$4, 64), y), _CMP_«»UPPER($1)_OQ)»,
        «_mm512_cmp$1_ep$3$4_mask(SI($2, x), SI($2, y))»);
    __asm__("" : "+v"(v)); /* or it may become a masked load, which is slow on an untouched page */
    return AS($2, _mm512_mask_blend_epi$4(holds, SI($2, w), SI($2, v)));
#endif
»)»)
m4_define(«_WIDE_LANES», «WIDTH(64, «i32, u32, f32, i64, u64, f64»)»)
WORD(«WHERE_EQ», «_WIDE_LANES», «_MASKED_WHERE($@, eq)»)
WORD(«WHERE_LT», «_WIDE_LANES», «_MASKED_WHERE($@, lt)»)
WORD(«WHERE_LE», «_WIDE_LANES», «_MASKED_WHERE($@, le)»)

# The estimate y has 14 bits, and the rest is the series of (1 - e)^(-1/2), where e is 1 - x y^2.
# For 0 and infinity, e is NaN and the estimate is right.
WORD(«RSQRT», «VECTORS(float)», «_UNARY(rsqrt, $1, «
#ifdef ES_EMULATED
    return 1 / V_SQRT($1, x);
#else
    const V_TYPE($1) y = INTRINSIC($1, rsqrt14, x);
    const V_TYPE($1) e = V_MADD($1, -(x * y), y, _CONSTANT($1, 1.0));
    const V_TYPE($1) p = _POLYNOMIAL(rsqrt_terms, $1, «0.5, 0.375», «0.5, 0.375, 0.3125, 0.2734375»)(e);
    return _SELECT($1, e == e, V_MADD($1, y * e, p, y), y);
#endif
»)($2)»)

WORD(«MUL_LANES», «f32x16, f64x8», «INTRINSIC($1, maskz_mul, «$4, $2, $3»)»)

# A lane that the mask leaves out is not touched, and cannot fault. Masks go by 32-bit lanes
# where they can, since some CPUs take longer over bytes.
m4_define(«_GRAIN», «m4_ifelse(m4_eval($1 < 4), 1, 8, 32)»)
m4_define(«_MASK_BITS», «m4_ifelse(BYTES($1)/$2, 16/32, 8, «m4_eval(BYTES($1) * 8 / $2)»)»)
m4_define(«_MASK_OF», «_FIRST_LANES(_MASK_BITS($@))(bytes / m4_eval($2 / 8))»)
m4_define(«_FIRST_LANES», «HELPER(«first_of_$1», «__mmask$1», «ptrdiff_t n», «
    __mmask$1 mask = (__mmask$1)m4_ifelse($1, 64, «(n < 64 ? ((uint64_t)1 << n) - 1 : UINT64_MAX)», «(((uint64_t)1 << n) - 1)»);
#if !defined(__clang__) && !defined(ES_EMULATED)
    /* gcc must not know the mask, or it may access the whole vector and blend in a register. */
    __asm__("" : "+Yk"(mask));
#endif
    return mask;
»)»)
m4_define(«_MASKED_LOAD», «HELPER(«load_$1_by$2», «V_TYPE($1)», «const void *from, ptrdiff_t bytes», «
    return AS($1, MM($1)_maskz_loadu_epi$2(_MASK_OF($1, $2), from));
»)»)
m4_define(«_MASKED_STORE», «HELPER(«store_$1_by$2», «void», «void *to, V_TYPE($1) v, ptrdiff_t bytes», «
#if !defined(__clang__) && !defined(ES_EMULATED)
    /* gcc would store part of a wider vector by a masked extract, which faults on every lane. */
    __asm__("" : "+v"(v));
#endif
    MM($1)_mask_storeu_epi$2(to, _MASK_OF($1, $2), SI($1, v));
»)»)
# One or two words need no mask, and a core forwards no masked store to a later load.
m4_define(«_IF_WORDS», «m4_ifelse($1/m4_eval($2 >= 4)/m4_regexp($3, «^\(1 \* [48]\|2 \* 4\)$»), u8x16/1/0, «$4», «$5»)»)
WORD(«LOAD_BYTES», «_WIDTHS(u8)», «_IF_WORDS($1, $2, «$4», «_LOAD_WORDS()», «_MASKED_LOAD($1, _GRAIN($2))»)(&$3, $4)»)
WORD(«RELOAD_FIRST», «VECTORS(ALL_KINDS)», «V_LOAD_FIRST($@)»)
WORD(«STORE_BYTES», «_WIDTHS(u8)», «_IF_WORDS($1, $2, «$5», «_STORE_WORDS()», «_MASKED_STORE($1, _GRAIN($2))»)(&$3, $4, $5)»)

# With every lane in its mask this is _mm512_cvtps_ph, which gcc without -O spells with a signed mask.
WORD(«NARROW f16», «f32x16», «AS(u8x32, _mm512_maskz_cvtps_ph(0xffff, $2, 0))»)

EACH(«_TO», «i8, u8, i16, u16», «WORD(«NARROW »_TO, «i32x16, u32x16»,
    «AS(RAW(16 * BYTES($3)), CONVERT(VECTOR($3, 16 * BYTES($3)), «$2»))»)»)
WORD(«PACK i16», «i32x16», «AS(u8x32, _mm512_cvtsepi32_epi16(SI($1, «$2»)))»)
WORD(«PACK i8», «i32x16», «AS(u8x16, _mm512_cvtsepi32_epi8(SI($1, «$2»)))»)
WORD(«PACK u8», «i32x16», «HELPER(«pack_u8_$1», «V_TYPE(u8x16)», «V_TYPE($1) x», «
    const V_TYPE($1) centred = V_MAX($1, x, V_SPLAT($1, 0)) - 128;
    return V_PACK($1, i8, centred) ^ 0x80;
»)($2)»)
