# Quads of bytes: all their words but the products of vectors. QUADS in groups.m4 reads this.
m4_include(«isa/common/scalar_quads.m4»)

m4_define(«_QUAD_VECTORS», «_WIDTHS(quad_ss), _WIDTHS(quad_su), _WIDTHS(quad_us), _WIDTHS(quad_uu)»)
WORD(«FLIP», «_QUAD_VECTORS», «AS($1, «(AS(MASK($1), «$2») ^ 0x80808080u)»)»)

# Bytes interleave, and then those pairs of bytes, for 16 bytes of the result at a time.
WORD(«QUAD», «_QUAD_VECTORS», «HELPER(«quads_»LANES($1), «V_TYPE($1)»,
    «V_TYPE(u8x16) a, V_TYPE(u8x16) b, V_TYPE(u8x16) c, V_TYPE(u8x16) d», «
FOR(«_H», m4_eval((BYTES($1) + 31) / 32), «
    const V_TYPE(u16x8) ab«»_H = AS(u16x8, _INTERLEAVED(u8x16, a, b, _H));
    const V_TYPE(u16x8) cd«»_H = AS(u16x8, _INTERLEAVED(u8x16, c, d, _H));
»)
FOR(«_Q», m4_eval(BYTES($1) / 16), «
    const V_TYPE(i32x4) part«»_Q = AS(i32x4, _INTERLEAVED(u16x8, ab«»m4_eval(_Q / 2), cd«»m4_eval(_Q / 2), m4_eval(_Q % 2)));
»)
    return m4_ifelse(BYTES($1), 16, part0, BYTES($1), 32, «V_JOIN(i32x8, part0, part1)»,
        «V_JOIN(i32x16, V_JOIN(i32x8, part0, part1), V_JOIN(i32x8, part2, part3))»);
»)($2, $3, $4, $5)»)
m4_define(«_INTERLEAVED», «_PERMUTE($1, $2, $3, «$4 * LANES($1) / 2 + _L / 2 + _L % 2 * LANES($1)»)»)
