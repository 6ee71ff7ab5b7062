# AVX-512 with VNNI.
m4_include(«isa/avx512.m4»)
SUBHEADERS(«avx512vnni, avx512vlvnni»)
m4_define(«FEATURES», m4_defn(«FEATURES»)« ",avx512vnni"»)
m4_define(«IMPLIED», «(defined(__AVX512VNNI__) && »m4_defn(«IMPLIED»)«)»)
m4_define(«DETECTED», m4_defn(«DETECTED»)« && (X86_LEAF7(0, c, 11))»)

m4_define(«VNNI_SUFFIX», «epi32»)
m4_include(«isa/common/vnni.m4»)
