# Advanced SIMD with the dot products of bytes.
m4_include(«isa/neon.m4»)
m4_include(«isa/common/system.m4»)
m4_define(«FEATURES», «"arch=armv8.2-a+dotprod"»)
m4_define(«IMPLIED», «defined(__ARM_FEATURE_DOTPROD)»)
m4_define(«DETECTED», «SYSTEM_HAS(20, FEAT_DotProd, 43)»)

DOT(«quad_ssx4», «AS($1, vdotq_s32($4, TO_ACLE(i8x16, «$2»), TO_ACLE(i8x16, «$3»)))»)
DOT(«quad_uux4», «AS($1, vdotq_u32(TO_ACLE(u32x4, «$4»), TO_ACLE(u8x16, «$2»), TO_ACLE(u8x16, «$3»)))»)
WORD(«MADD_LANE», «quad_ssx4», «vdotq_laneq_s32($5, TO_ACLE(i8x16, «$4»), TO_ACLE(i8x16, «$2»), $3)»)
WORD(«MADD_LANE», «quad_uux4»,
    «AS($1, vdotq_laneq_u32(TO_ACLE(u32x4, «$5»), TO_ACLE(u8x16, «$4»), TO_ACLE(u8x16, «$2»), $3))»)
WORD(«IN_LANE», «quad_ssx4, quad_uux4», «»)
