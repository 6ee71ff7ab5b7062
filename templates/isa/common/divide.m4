# Division of integers and complex numbers, for which no target has an instruction.

# Integers of up to 32 bits divide as floats that are wide enough to truncate to the exact
# quotient. A divisor of 0 or -1 is replaced by 1 first, so that every quotient fits.
m4_define(«_UP_TO_32», «_WIDTHS(i8), _WIDTHS(u8), _WIDTHS(i16), _WIDTHS(u16), _WIDTHS(i32), _WIDTHS(u32)»)
WORD(«DIV», «_UP_TO_32», «BINARY(div, $1, «
    const V_TYPE($1) zero = {0};
WHEN(_IS_SIGNED($1), «
    const V_TYPE($1) quotient = _QUOTIENT($1)(x, _SELECT($1, TRUTH(y == 0) | TRUTH(y == -1), zero + 1, y));
    return _SELECT($1, y == 0, zero, _SELECT($1, y == -1, V_SUB($1, zero, x), quotient));
», «
    return _SELECT($1, y == 0, zero, _QUOTIENT($1)(x, _SELECT($1, y == 0, zero + 1, y)));
»)
»)($2, $3)»)
WORD(«DIV_SATURATE», «_UP_TO_32», «BINARY(div_saturate, $1, «
    const V_TYPE($1) limit =
        _SELECT($1, x > 0, V_SPLAT($1, GREATEST(ELEMENT($1))), V_SPLAT($1, LEAST(ELEMENT($1))));
    return _SELECT($1, TRUTH(y == 0) & TRUTH(x != 0), limit, V_DIV($1, x, y));
»)($2, $3)»)
m4_define(«_IS_SIGNED», «m4_ifelse(KIND($1), int, 1, 0)»)

m4_define(«_QUOTIENT», «m4_ifelse(BYTES(ELEMENT($1)), 4, «_BY_DOUBLES($1)»,
    «_BY_FLOATS($1, m4_eval(8 * BYTES(ELEMENT($1))), ALIKE($1, IF(_IS_SIGNED($1), i32, u32)))»)»)
m4_define(«_BY_DOUBLES», «BINARY(quotient, $1, «
    typedef double wide __attribute__((vector_size(m4_eval(2 * BYTES($1)))));
    return CONVERT($1, «__builtin_convertvector(x, wide) / __builtin_convertvector(y, wide)»);
»)»)
# Narrow lanes take turns in 32-bit ones: each goes to the top, and comes down extended.
m4_define(«_BY_FLOATS», «BINARY(quotient, $1, «
    V_TYPE(MASK($3)) result = {0};
FOR(«_TURN», m4_eval(32 / $2), «
    result |= AS(MASK($3), CONVERT(ALIKE($1, i32),
        _AS_FLOATS($3, $2, x) / _AS_FLOATS($3, $2, y))) << m4_eval(32 - $2) >> m4_eval(_TURN * $2);
»)
    return AS($1, result);
»)»)
m4_define(«_AS_FLOATS», «CONVERT(ALIKE($1, f32),
        AS(ALIKE($1, i32), «(AS($1, «(AS(MASK($1), $3) << m4_eval(_TURN * $2))») >> m4_eval(32 - $2))»))»)

# As for a scalar: scaled by the larger part of y.
WORD(«DIV», «VECTORS(complex)», «BINARY(div, $1, «
    const V_TYPE($1) re = V_REAL($1, y), im = V_IMAG($1, y), signs = {LISTED(«_L», LANES($1), «1, -1»)};
    const V_TYPE(MASK($1)) flat =
        AS(MASK($1), «(_SELECT($1, re < 0, -re, re) >= _SELECT($1, im < 0, -im, im))»);
    const V_TYPE($1) larger = _SELECT($1, flat, re, im), smaller = _SELECT($1, flat, im, re);
    const V_TYPE($1) ratio = smaller / larger, turned = _PERMUTE($1, x, x, «_L ^ 1») * signs;
    const V_TYPE($1) scaled = _SELECT($1, flat, x + turned * ratio, x * ratio + turned);
    return _SELECT($1, TRUTH(re == 0) & TRUTH(im == 0), x / (re * re), scaled / (larger + smaller * ratio));
»)($2, $3)»)
