# AVX2, with FMA and F16C.
m4_include(«isa/common/x86.m4»)
m4_define(«INCLUDES», «<immintrin.h>»)
SUBHEADERS(«smm, avx, avx2, f16c, fma»)
m4_define(«FEATURES», «"avx2,fma,f16c"»)
m4_define(«IMPLIED», «(defined(__AVX2__) && defined(__FMA__))»)
# FMA, AVX and F16C; AVX2; the xmm and ymm state.
m4_define(«AVX_BITS», «1u << 12 | 1u << 28 | 1u << 29»)
m4_define(«DETECTED», «X86_HAS(AVX_BITS, 1u << 5, 0x06u)»)

NEED(«unaligned spills», «
#if defined(_WIN64) && !defined(__clang__) && !defined(ES_UNALIGNED_SPILLS)
#define ES_UNALIGNED_SPILLS 1
/* On Windows gcc aligns the stack to 16 bytes, yet spills wider vectors as if it were more. */
__asm__(".ifndef .Les_unaligned\n.set .Les_unaligned, 1\n"
        ".macro vmovaps x:vararg\nvmovups \\x\n.endm\n.macro vmovapd x:vararg\nvmovupd \\x\n.endm\n"
        ".macro vmovdqa x:vararg\nvmovdqu \\x\n.endm\n.macro vmovdqa32 x:vararg\nvmovdqu32 \\x\n.endm\n"
        ".macro vmovdqa64 x:vararg\nvmovdqu64 \\x\n.endm\n.endif");
#endif
»)

m4_define(«LEAVING», «NEED(«zero upper», «
#ifndef ES_ZERO_UPPER
/* Vector registers whose upper halves are left dirty slow the caller's SSE code. clang always clears
 * them, but gcc only with -fexpensive-optimizations and when it optimises for speed. These macros
 * clear them where gcc cannot be made to, and nowhere else, since it would then be done twice. */
#if __GNUC__ >= 12
#define ES_VZEROUPPER __builtin_ia32_vzeroupper()
#else /* It would keep values in those halves across its own intrinsic. Naming the registers costs spills. */
#define ES_VZEROUPPER __asm__ volatile("vzeroupper" : : : "memory", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", \
    "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15")
#endif
#if defined(__clang__) || defined(ES_EMULATED)
#define ES_ZERO_UPPER (void)0
#define ES_ZERO_UPPER_SMALL (void)0
#elif !defined(__OPTIMIZE__) || defined(__OPTIMIZE_SIZE__)
#define ES_ZERO_UPPER ES_VZEROUPPER
#define ES_ZERO_UPPER_SMALL ES_VZEROUPPER
#elif __GNUC__ < 12 || (__GNUC__ == 12 && __GNUC_MINOR__ < 4) || (__GNUC__ == 13 && __GNUC_MINOR__ < 2)
#define ES_ZERO_UPPER (void)0
#define ES_ZERO_UPPER_SMALL ES_VZEROUPPER
#else /* Later versions go by the file's options, even in a function that is optimised for size. */
#define ES_ZERO_UPPER (void)0
#define ES_ZERO_UPPER_SMALL (void)0
#endif
#endif
»)LINE(«ES_ZERO_UPPER«»IF($1, _SMALL);»)»)

WORD(«MADD», «VECTORS(float)», «INTRINSIC($1, fmadd, «$2, $3, $4»)»)
WORD(«MSUB», «VECTORS(float)», «INTRINSIC($1, fnmadd, «$2, $3, $4»)»)
# _BLEND(t, comparison, v, w) is _SELECT in one instruction, where gcc would make three of the plain C.
m4_define(«_BLEND», «HELPER(«blend_$1», «V_TYPE($1)», «V_TYPE($1) mask, V_TYPE($1) x, V_TYPE($1) y», «
    return INTRINSIC($1, blendv, «y, x, mask»);
»)(AS($1, «($2)»), $3, $4)»)
WORD(«WHERE_EQ», «f32x4, f32x8, f64x2, f64x4», «_BLEND($1, $4 == $5, «$2», «$3»)»)
WORD(«WHERE_LT», «f32x4, f32x8, f64x2, f64x4», «_BLEND($1, $4 < $5, «$2», «$3»)»)
WORD(«WHERE_LE», «f32x4, f32x8, f64x2, f64x4», «_BLEND($1, $4 <= $5, «$2», «$3»)»)
# The modes round to nearest, down and up, and raise no exception.
m4_define(«_IN_MODE», «m4_ifelse(ELEMENT($1), $1, «_IN_LOW_LANE($1, round, «$2», $3)»,
    «INTRINSIC($1, m4_ifelse(BYTES($1), 64, roundscale, round), «$2, $3»)»)»)
WORD(«ROUND», «f32, f64, VECTORS(float)», «_IN_MODE($@, 8)»)
WORD(«FLOOR», «f32, f64, VECTORS(float)», «_IN_MODE($@, 9)»)
WORD(«CEIL», «f32, f64, VECTORS(float)», «_IN_MODE($@, 10)»)
WORD(«STREAM», «VECTORS(float)», «INTRINSIC($1, stream, «&$2, $3»)»)
WORD(«FENCE», «VECTORS(float)», «_mm_sfence()»)
WORD(«COMPOSE», «c64x2, c64x4, c128x1, c128x2», «BINARY(compose, $1, «
    return INTRINSIC($1, addsub, «x, _PERMUTE($1, y, y, «_L ^ 1»)»);
»)($2, $3)»)
m4_define(«_EP», «m4_ifelse(KIND($1), int, epi, epu)«»m4_eval(BYTES(ELEMENT($1)) * 8)»)
WORD(«MIN», «_UP_TO_32», «AS($1, MM($1)_min_«»_EP($1)(SI($1, «$2»), SI($1, «$3»)))»)
WORD(«MAX», «_UP_TO_32», «AS($1, MM($1)_max_«»_EP($1)(SI($1, «$2»), SI($1, «$3»)))»)

m4_define(«_FLOATS», «WIDTH(32, «f32, f64, c64, c128»)»)
WORD(«LOW», «_FLOATS», «_mm256_cast«»PS($1)256_«»PS($1)128($2)»)
WORD(«HIGH», «_FLOATS», «INTRINSIC($1, extractf128, «$2, 1»)»)
WORD(«JOIN», «_FLOATS», «INTRINSIC($1, insertf128, «_mm256_cast«»PS($1)128_«»PS($1)256($2), $3, 1»)»)
m4_define(«_WHOLES», «WIDTH(32, «WHOLE_DTYPES»)»)
WORD(«LOW», «_WHOLES», «AS(HALF($1), _mm256_castsi256_si128(SI($1, «$2»)))»)
WORD(«HIGH», «_WHOLES», «AS(HALF($1), _mm256_extracti128_si256(SI($1, «$2»), 1))»)
WORD(«JOIN», «_WHOLES»,
    «AS($1, _mm256_inserti128_si256(_mm256_castsi128_si256((__m128i)$2), (__m128i)$3, 1))»)
WORD(«REPEAT16», «WIDTH(32, «ALL_DTYPES»)»,
    «AS($1, _mm256_broadcastsi128_si256((__m128i)V_LOAD(u8x16, «$2»)))»)

# A masked load is cheap. A masked store takes some 40 operations on AMD, so stores go by halves.
WORD(«LOAD_BYTES», «u8x32», «m4_ifelse(m4_eval($2 < 4), 1, «LOAD_HALVES($@)»,
    «HELPER(«load_masked», «V_TYPE($1)», «const void *from, ptrdiff_t bytes», «
    const V_TYPE(i32x8) start = {0, 4, 8, 12, 16, 20, 24, 28};
    return AS($1, _mm256_maskload_ps((const float *)from, (__m256i)(start < (int32_t)bytes)));
»)(&$3, $4)»)»)
WORD(«RELOAD_FIRST», «WIDTH(32, «ALL_DTYPES»)»,
    «AS($1, LOAD_HALVES(u8x32, BYTES(ELEMENT($1)), «$2», «$3 * BYTES(ELEMENT($1))»))»)

m4_define(«_RAW_FOR», «SI(RAW(LANES($1) * BYTES($2)), «$3»)»)
EXTENSIONS(«WORD(«WIDEN »_FROM, «_WIDTHS(_TO)»,
    «AS($1, MM($1)_cvt«»_EP($3)«»_epi«»m4_eval(BYTES(ELEMENT($1)) * 8)(_RAW_FOR($1, $3, «$2»)))»)»)
WORD(«WIDEN f16», «_WIDTHS(f32)», «MM($1)_cvtph_ps(_RAW_FOR($1, f16, «$2»))»)
WORD(«NARROW f16», «_WIDTHS(f32)», «AS(RAW(LANES($1) * 2), MM($1)_cvtps_ph($2, 0))»)
# The broadcast is part of the load, which leaves one shuffle within the halves.
WORD(«WIDEN bf16», «f32x8», «HELPER(«from_bf16_$1», «V_TYPE($1)», «V_TYPE(u8x16) x», «
    const V_TYPE(i8x32) bytes = {LISTED(«_L», 8, «-1, -1, m4_eval(2 * _L), m4_eval(2 * _L + 1)»)};
    return AS($1, _mm256_shuffle_epi8(_mm256_broadcastsi128_si256((__m128i)x), (__m256i)bytes));
»)($2)»)

# _HIGHS(t, even, odd): the high halves of two vectors of 64-bit lanes, in turn.
m4_define(«_HIGHS», «m4_ifelse(BYTES($1), 64, «_PERMUTE($1, AS($1, «$2»), AS($1, «$3»), «(_L | 1) + _L % 2 * 16»)»,
    «AS($1, MM($1)_blend_epi32(SI($1, _ODD($1, AS($1, «$2»))), SI($1, «$3»), m4_ifelse(BYTES($1), 16, 0x0a, 0xaa)))»)»)
WORD(«MUL_HIGH», «_WIDTHS(i32)», «BINARY(mul_high, $1, «
    const V_TYPE(ALIKE($1, u64)) even = _NUDGED($1, epi32, x, y) << 1;
    const V_TYPE(ALIKE($1, u64)) odd = _NUDGED($1, epi32, _ODD($1, x), _ODD($1, y)) << 1;
    return _HIGHS($1, even, odd);
»)($2, $3)»)
# The product's bit 31 cannot change the result, so its high half will do.
WORD(«RESCALE_UP», «_WIDTHS(i32)», «HELPER(«rescale_up_$1», «V_TYPE($1)», «V_TYPE($1) x, V_TYPE($1) q, V_TYPE($1) n», «
    const V_TYPE(ALIKE($1, u64)) even = _NUDGED($1, epi32, x, q);
    const V_TYPE(ALIKE($1, u64)) odd = _NUDGED($1, epi32, _ODD($1, x), _ODD($1, q));
    return (_HIGHS($1, even, odd) + (1 << (n - 2))) >> (n - 1);
»)($2, $3, $4)»)
