# Advanced SIMD with the dot products of bytes, and products of f16 that are summed in f32.
m4_include(«isa/neondot.m4»)
m4_define(«FEATURES», «"arch=armv8.2-a+dotprod+fp16fml"»)
m4_define(«IMPLIED», «(defined(__ARM_FEATURE_DOTPROD) && defined(__ARM_FEATURE_FP16_FML))»)
m4_define(«DETECTED», m4_defn(«DETECTED»)« && SYSTEM_HAS(23, FEAT_FHM, )»)

FLOAT_PAIRS(f16)
DOT(«pair_f16x4», «HELPER(«dot_$1», «V_TYPE(f32x4)», «V_TYPE($1) x, V_TYPE($1) y, V_TYPE(f32x4) sum», «
    const float16x8_t left = (float16x8_t)x, right = (float16x8_t)y;
    return vfmlalq_high_f16(vfmlalq_low_f16(sum, left, right), left, right);
»)($2, $3, $4)»)
