# AVX2 with AVX-VNNI.
m4_include(«isa/avx2.m4»)
SUBHEADERS(«avxvnni»)
m4_define(«FEATURES», «"avx2,fma,f16c,avxvnni"»)
m4_define(«IMPLIED», «(defined(__AVXVNNI__) && defined(__FMA__))»)
m4_define(«DETECTED», m4_defn(«DETECTED»)« && (X86_LEAF7(1, a, 4))»)

m4_define(«VNNI_SUFFIX», «avx_epi32»)
m4_include(«isa/common/vnni.m4»)
