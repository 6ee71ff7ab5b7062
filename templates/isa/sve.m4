# SVE at any vector length. The low 16 bytes of each of its registers are a register of Advanced
# SIMD, so these are the words of neon, with predicates for partial vectors and SVE's dot products.
m4_include(«isa/neon.m4»)
m4_include(«isa/common/system.m4»)
m4_define(«FEATURES», «"+sve"»)
m4_define(«IMPLIED», «defined(__ARM_FEATURE_SVE)»)
m4_define(«DETECTED», «SYSTEM_HAS(22, , 46)»)

# TO_SVE(t, dtype, v): v as the low part of a whole register of that dtype. FROM_SVE(t, z) is the
# reverse. Before 14, gcc has no intrinsic for these, but an operand may share another's register.
DEFINE(«TO_SVE», 3, «svreinterpret_«»ACLE($2)_u8(m4_indir(«to sve »BYTES($1))(AS(VECTOR(u8, BYTES($1)), «$3»)))»)
DEFINE(«FROM_SVE», 2, «AS($1, m4_indir(«from sve »BYTES($1))(svreinterpret_u8($2)))»)
m4_define(«_SVE_HEADERS», «NEED(«sve», «
#include <arm_sve.h>
#if defined(__clang__) || __GNUC__ >= 14
#include <arm_neon_sve_bridge.h>
#endif
»)»)
m4_define(«to sve 16», «_SVE_HEADERS«»HELPER(«to_sve», «svuint8_t», «V_TYPE(u8x16) v», «
#if defined(__clang__) || __GNUC__ >= 14
    return svset_neonq_u8(svundef_u8(), v);
#else
    svuint8_t z;
    __asm__("" : "=w"(z) : "0"(v));
    return z;
#endif
»)»)
m4_define(«from sve 16», «_SVE_HEADERS«»HELPER(«from_sve», «V_TYPE(u8x16)», «svuint8_t z», «
#if defined(__clang__) || __GNUC__ >= 14
    return svget_neonq_u8(z);
#else
    V_TYPE(u8x16) v;
    __asm__("" : "=w"(v) : "0"(z));
    return v;
#endif
»)»)

# A lane that the predicate leaves out is not touched, and cannot fault.
m4_define(«_PREDICATED_LOAD», «FROM_SVE($1, svld1_u8(svwhilelt_b8_s64(0, $3), (const uint8_t *)$2))»)
m4_define(«_PREDICATED_STORE», «svst1_u8(svwhilelt_b8_s64(0, $4), (uint8_t *)$2, TO_SVE($1, u8, «$3»))»)
# Four or eight bytes are one ordinary move, which has more ways of addressing.
m4_define(«_ORDINARY», «__builtin_constant_p(bytes) && (bytes == 4 || bytes == 8)»)
WORD(«LOAD_BYTES», «u8x16», «HELPER(«load_part», «V_TYPE($1)», «const void *from, ptrdiff_t bytes», «
    if (_ORDINARY)
        return _LOAD_WORDS()(from, bytes);
    return _PREDICATED_LOAD($1, from, bytes);
»)(&$3, $4)»)
WORD(«STORE_BYTES», «u8x16», «HELPER(«store_part», «void», «void *to, V_TYPE($1) v, ptrdiff_t bytes», «
    if (_ORDINARY)
        _STORE_WORDS()(to, v, bytes);
    else
        _PREDICATED_STORE($1, to, v, bytes);
»)(&$3, $4, $5)»)

# SVE_DOTS(bytes): the dot products on vectors of that size.
m4_define(«SVE_DOTS», «
    DOT(VECTOR(quad_ss, $1), m4_defn(«_SIGNED_DOT»)) DOT(VECTOR(quad_uu, $1), m4_defn(«_UNSIGNED_DOT»))
    WORD(«IN_LANE», «VECTOR(quad_ss, $1), VECTOR(quad_uu, $1)», «»)»)
m4_define(«_SIGNED_DOT», «_SVE_DOT($1, i)($2, $3, $4)»)
m4_define(«_UNSIGNED_DOT», «_SVE_DOT($1, u)($2, $3, $4)»)
m4_define(«_SVE_DOT», «HELPER(«dot_$1», «V_TYPE($1)», «V_TYPE($1) x, V_TYPE($1) y, V_TYPE($1) sum», «
    return FROM_SVE($1, svdot_«»ACLE($2«»32)(TO_SVE($1, $2«»32, sum),
        TO_SVE($1, $2«»8, x), TO_SVE($1, $2«»8, y)));
»)»)
SVE_DOTS(16)
