# The intrinsics of the Arm C Language Extensions on 16 bytes, which NEON and Helium share.

# ACLE(t): their suffix for t, as s32. ACLE_TYPE(t): their type. TO_ACLE(t, v): v as that type.
DEFINE(«ACLE», 1, «m4_translit(CARRIER(ELEMENT($1)), i, s)»)
DEFINE(«ACLE_TYPE», 1, «KIND(CARRIER($1))«»m4_substr(CARRIER($1), 1)_t»)
DEFINE(«TO_ACLE», 2, «(ACLE_TYPE($1))$2»)
# NATIVE(t, name, vectors...): the intrinsic of that name, on and to type t.
m4_define(«NATIVE», «AS($1, $2_«»ACLE($1)(_OPERANDS($1, m4_shift(m4_shift($@)))))»)
m4_define(«_OPERANDS», «TO_ACLE($1, «$2»)«»m4_ifelse($#, 2, , «, _OPERANDS($1, m4_shift(m4_shift($@)))»)»)

m4_define(«_INTEGER_VECTORS», «WIDTH(16, «i8, u8, i16, u16, i32, u32»)»)
WORD(«MIN», «_INTEGER_VECTORS», «NATIVE($1, vminq, «$2», «$3»)»)
WORD(«MAX», «_INTEGER_VECTORS», «NATIVE($1, vmaxq, «$2», «$3»)»)

# Scheduled before it has registers, a tile loads far ahead and spills its sums.
m4_define(«GCC_OPTIONS», «"no-schedule-insns"»)
WORD(«KEEP», «_INTEGER_VECTORS», «LINE(«__asm__("" : "+w"($2));»)»)

WORD(«ADD_SATURATE», «i32x4», «NATIVE($1, vqaddq, «$2», «$3»)»)
WORD(«MUL_HIGH», «i32x4», «NATIVE($1, vqrdmulhq, «$2», «$3»)»)
# The rounding shift takes ties up, so a negative lane steps down first, unless nothing is shifted.
WORD(«SHIFT_ROUND», «i32x4», «BINARY(shift_round, $1, «
    return NATIVE($1, vrshlq, NATIVE($1, vqaddq, x, «((x & -y) >> 31)»), «(-y)»);
»)($2, $3)»)
WORD(«RESCALE_UP», «i32x4», «NATIVE($1, vrshlq, V_MUL_HIGH($1, «$2», «$3»), «(-$4)»)»)
