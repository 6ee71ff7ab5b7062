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
