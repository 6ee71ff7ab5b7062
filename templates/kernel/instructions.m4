# Straight-line code: the statements of register tiles, epilogues, transposes and SLP blocks.
# The planner has chosen each instruction and its place. Here t is a type, and x an expression
# made of variables, READs and words of the vocabulary. One step of a tile arrives as
#
#   LET_VALUE(f32x8, a0_0, READ(at_A, splat, f32x8, ...))
#   LET_VALUE(f32x8, b0_0, READ(at_B, vector, f32x8, ...))
#   ASSIGN(acc0_0, V_MADD(f32x8, a0_0, b0_0, acc0_0))

# LET_VALUE(t, name, x), VARIABLE(t, name, x) and ASSIGN(name, x)
DEFINE(«LET_VALUE», 3, «LINE(«const V_TYPE($1) $2 = $3;»)»)
DEFINE(«VARIABLE», 3, «LINE(«V_TYPE($1) $2 = $3;»)»)
DEFINE(«ASSIGN», 2, «LINE(«$1 = $2;»)»)
DEFINE(«FENCE», 1, «LINE(«V_FENCE($1);»)»)

# LET_CONCEALED(name, value): an integer that the compiler must not see before here.
DEFINE(«LET_CONCEALED», 2, «LINE(«ptrdiff_t $1 = $2;») V_CONCEAL(i64, $1)»)

# Words that are the same on every target. V_IDENTITY(t, reduction) is the value that the reduction
# ignores. V_CAST(t, dtype, x) converts a scalar from dtype, and V_CONVERT(t, v) a vector.
DEFINE(«V_IDENTITY», 2, «V_SPLAT($1, IDENTITY(ELEMENT($1), $2))»)
DEFINE(«V_CAST», 3, «CAST($2, $1, «$3»)»)
DEFINE(«V_CONVERT», 2, «CONVERT($1, «$2»)»)
# V_AS_INDEX(t, x) converts a float that is known to be a whole number that fits.
DEFINE(«V_AS_INDEX», 2, «(V_TYPE($1))$2»)
# V_UNLESS_ZERO(t, dtype, x, v, w) is v, or w if the scalar x is 0.
DEFINE(«V_UNLESS_ZERO», 5, «(CAST($2, bool, «$3») ? $4 : $5)»)
DEFINE(«V_MINUS_ZERO», 1, «V_SPLAT($1, _MINUS_ZERO(ELEMENT($1)))»)
m4_define(«_MINUS_ZERO», «m4_ifelse(KIND($1), complex,
    «COMPLEX($1, _MINUS_ZERO(CARRIER($1)), _MINUS_ZERO(CARRIER($1)))», «FRACTION($1, -0.0)»)»)

# UNROLL_NEXT(n, crowded): ask the compiler to unroll the next loop n times. A crowded tile has few
# registers to spare, so some compilers must not unroll its loop.
DEFINE(«UNROLL_NEXT», 2, «m4_ifelse($2, 0, «V_UNROLL(i64, $1)», $1, 1, «V_UNROLL(i64, 1)»,
    «V_UNROLL_CROWDED(i64, $1)»)»)
