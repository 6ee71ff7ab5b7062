# The scalar words on quads of bytes, in plain C11.
m4_define(«_QUADS», «quad_ss, quad_su, quad_us, quad_uu»)

WORD(«TYPE», «_QUADS», «int32_t»)
WORD(«SPLAT», «_QUADS», «$2»)
WORD(«KEEP», «_QUADS», «»)
WORD(«QUAD», «_QUADS», «HELPER(«quad», «int32_t», «uint8_t a, uint8_t b, uint8_t c, uint8_t d», «
    return (int32_t)(a | (uint32_t)b << 8 | (uint32_t)c << 16 | (uint32_t)d << 24);
»)((uint8_t)$2, (uint8_t)$3, (uint8_t)$4, (uint8_t)$5)»)
WORD(«MUL», «_QUADS», «BINARY(mul, $1, «
    int32_t sum = 0;
    for (int shift = 0; shift < 32; shift += 8)
        sum += (_BYTE_TYPE($1, 5))(x >> shift) * (_BYTE_TYPE($1, 6))(y >> shift);
    return sum;
»)($2, $3)»)
m4_define(«_BYTE_TYPE», «m4_ifelse(m4_substr($1, $2, 1), u, uint8_t, int8_t)»)
WORD(«MADD», «_QUADS», «V_ADD(i32, V_MUL($1, «$2», «$3»), «$4»)»)
