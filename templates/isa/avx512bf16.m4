# AVX-512 with VNNI and BF16.
m4_include(«isa/avx512vnni.m4»)
SUBHEADERS(«avx512bf16, avx512vlbf16»)
m4_define(«FEATURES», m4_defn(«FEATURES»)« ",avx512bf16"»)
m4_define(«IMPLIED», «(defined(__AVX512BF16__) && »m4_defn(«IMPLIED»)«)»)
m4_define(«DETECTED», m4_defn(«DETECTED»)« && (X86_LEAF7(1, a, 5))»)

# Two fused multiply-adds that round to nearest, and take subnormal inputs and sums for zero.
FLOAT_PAIRS(bf16)
m4_define(«_BH», «(__m«»m4_eval(BYTES($1) * 8)bh)$2»)
DOT(«_WIDTHS(pair_bf16)», «MM($1)_dpbf16_ps($4, _BH($1, «$2»), _BH($1, «$3»))»)
WORD(«IN_LANE», «_WIDTHS(pair_bf16)», «»)

# The lower levels have gathers too, but there some CPUs take several times as long over them as over single
# loads: Zen 2 and 3, and Skylake to Tiger Lake with the microcode against Gather Data Sampling.
m4_define(«_INDEX_BITS», «m4_eval(8 * BYTES(ELEMENT($1)))»)
WORD(«GATHER», «WIDTH(64, «i32, u32, f32, i64, u64, f64»)», «AS($1, _GATHER(_INDEX_BITS($1))(&$2, SI($1, «$3»)))»)
m4_define(«_GATHER», «HELPER(«gather$1», «__m512i», «const void *from, __m512i indices», «
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wsign-conversion" /* Without -O, gcc spells this with a signed mask. */
    return _mm512_i$1gather_epi$1(indices, from, m4_eval($1 / 8));
#pragma GCC diagnostic pop
»)»)
