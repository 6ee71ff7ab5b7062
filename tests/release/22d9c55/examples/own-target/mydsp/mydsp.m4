m4_include(«isa/common/vector.m4»)
m4_define(«INCLUDES», «»)
m4_define(«FEATURES», «»)
m4_define(«IMPLIED», «1»)
m4_define(«DETECTED», «1»)

# $1 is the type, and the arguments follow. A real port would call the vendor's intrinsic here.
WORD(«MADD», «f32x4», «HELPER(«mac», «V_TYPE($1)», «V_TYPE($1) sum, V_TYPE($1) x, V_TYPE($1) y», «
    return sum + x * y;
»)($4, $2, $3)»)
