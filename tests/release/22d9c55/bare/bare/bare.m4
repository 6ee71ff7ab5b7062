# It takes no vector word from einsmith, as a port to a vendor's compiler would not.
m4_include(«isa/common/scalar.m4»)
USE(«isa/common/types.m4»)
m4_define(«INCLUDES», «»)
m4_define(«FEATURES», «»)
m4_define(«IMPLIED», «1»)
m4_define(«DETECTED», «1»)

WORD(«TYPE», «f32x4», «NEED(«four», «
typedef float bare_four __attribute__((vector_size(16)));
»)bare_four»)
WORD(«BUILD», «f32x4», «(__extension__(V_TYPE($1)){$2})»)
WORD(«SPLAT», «f32x4», «HELPER(«splat», «V_TYPE($1)», «float x», «
    const V_TYPE($1) v = {x, x, x, x};
    return v;
»)($2)»)
WORD(«LANE», «f32x4», «$2[$3]»)
WORD(«KEEP», «f32x4», «»)
WORD(«SHUFFLE», «f32x4», «HELPER(«shuffle», «V_TYPE($1)»,
    «V_TYPE($1) v, V_TYPE($1) w, int a, int b, int c, int d», «
    const float both[8] = {v[0], v[1], v[2], v[3], w[0], w[1], w[2], w[3]};
    const V_TYPE($1) chosen = {both[a], both[b], both[c], both[d]};
    return chosen;
»)($2, $3, $4)»)
WORD(«PAD», «f32x4», «HELPER(«pad», «V_TYPE($1)», «V_TYPE($1) v, ptrdiff_t n, V_TYPE($1) fill», «
    for (int i = 0; i < 4; i++)
        fill[i] = i < n ? v[i] : fill[i];
    return fill;
»)($2, $3, $4)»)

WORD(«LOAD_FIRST», «f32x4», «HELPER(«load», «V_TYPE($1)», «const float *from, ptrdiff_t n», «
    V_TYPE($1) v = {0};
    for (int i = 0; i < 4; i++)
        v[i] = i < n ? from[i] : 0;
    return v;
»)(&$2, $3)»)
WORD(«STORE_FIRST», «f32x4», «HELPER(«store», «void», «float *to, V_TYPE($1) v, ptrdiff_t n», «
    for (int i = 0; i < 4 && i < n; i++)
        to[i] = v[i];
»)(&$2, $3, $4)»)
WORD(«RELOAD_FIRST», «f32x4», «V_LOAD_FIRST($@)»)
WORD(«LOAD», «f32x4», «V_LOAD_FIRST($1, «$2», 4)»)
WORD(«STORE», «f32x4», «V_STORE_FIRST($1, «$2», «$3», 4)»)

WORD(«ADD», «f32x4», «($2 + $3)»)
WORD(«MUL», «f32x4», «($2 * $3)»)
WORD(«MADD», «f32x4», «($2 * $3 + $4)»)
