# Selections. They do no arithmetic on the sides, so a NaN on the side not taken does no harm.

# _SELECTING(NAME, n, complex vector types, text): FUNCTION_WORD, on those and on all other types.
m4_define(«_SELECTING», «FUNCTION_WORD(«$1», $2, «bool, i8, u8, i16, u16, i32, u32, i64, u64, f32, f64, c64, c128»,
    «VECTORS(«bool, int, uint, float»), $3», «$4»)»)

# V_WHERE(t, c, v, w) is v where c is 1, and w where it is 0.
_SELECTING(«WHERE», 3, «VECTORS(complex)», «_EITHER($1, m4_ifelse(KIND($1)/ELEMENT($1), complex/$1, «($2).re»,
    KIND($1), complex, «V_REAL($1, «($2)»)», «($2)») != 0, «$3», «$4»)»)

# V_WHERE_LT(t, v, w, x, y) is v where x < y, and w elsewhere. x and y are real and of one type, which
# need not be t. If they are vectors, their lanes are as wide as t's.
_SELECTING(«WHERE_EQ», 4, «_WIDTHS(c64)», «_EITHER($1, $4 == $5, «$2», «$3»)»)
_SELECTING(«WHERE_LT», 4, «_WIDTHS(c64)», «_EITHER($1, $4 < $5, «$2», «$3»)»)
_SELECTING(«WHERE_LE», 4, «_WIDTHS(c64)», «_EITHER($1, $4 <= $5, «$2», «$3»)»)
