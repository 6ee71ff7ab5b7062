# Advanced SIMD on 64-bit Arm, where it is always present.
m4_include(«isa/common/arm.m4»)
m4_define(«INCLUDES», «<arm_neon.h>»)
m4_define(«FEATURES», «»)
m4_define(«IMPLIED», «1»)
m4_define(«DETECTED», «1»)

m4_define(«_FLOATS», «f32x4, f64x2»)
WORD(«SPLAT», «_FLOATS», «vdupq_n_«»ELEMENT($1)($2)»)
WORD(«MADD», «_FLOATS», «vfmaq_«»ELEMENT($1)($4, $2, $3)»)
WORD(«MIN», «_FLOATS», «vminq_«»ELEMENT($1)($2, $3)»)
WORD(«MAX», «_FLOATS», «vmaxq_«»ELEMENT($1)($2, $3)»)

WORD(«WIDEN f16», «f32x4», «vcvt_f32_f16(vget_low_f16((float16x8_t)$2))»)
WORD(«NARROW f16», «f32x4», «AS(u8x16, vcvt_high_f16_f32(vcvt_f16_f32($2), vdupq_n_f32(0)))»)
WORD(«WIDEN f32», «f64x2», «vcvt_f64_f32(vget_low_f32((float32x4_t)$2))»)
WORD(«WIDEN c64», «c128x1», «V_WIDEN(f64x2, f32, «$2»)»)
WORD(«NARROW f32», «f64x2», «AS(u8x16, vcombine_f32(vcvt_f32_f64($2), vdup_n_f32(0)))»)
