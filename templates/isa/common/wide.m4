# The words between vectors of different sizes, for gcc from 12 and clang.

m4_define(«_WIDE», «WIDTH(32, «ALL_DTYPES»), WIDTH(64, «ALL_DTYPES»)»)
# _RUN(v, w, n, formula): a vector of n lanes, from those of v and w that the formula of _L numbers.
m4_define(«_RUN», «__builtin_shufflevector($1, $2, LISTED(«_L», $3, «m4_eval($4)»))»)
m4_define(«_HALF_LANES», «LANES(CARRIER(HALF($1)))»)
WORD(«LOW», «_WIDE», «_RUN(«$2», «$2», _HALF_LANES($1), «_L»)»)
WORD(«HIGH», «_WIDE», «_RUN(«$2», «$2», _HALF_LANES($1), «_L + _HALF_LANES($1)»)»)
WORD(«JOIN», «_WIDE», «_RUN(«$2», «$3», LANES(CARRIER($1)), «_L»)»)
WORD(«REPEAT16», «_WIDE», «HELPER(«repeat16_$1», «V_TYPE($1)», «V_TYPE(VECTOR(ELEMENT($1), 16)) x», «
    return _RUN(x, x, LANES(CARRIER($1)), «_L % (16 / BYTES(CARRIER(ELEMENT($1))))»);
»)(V_LOAD(VECTOR(ELEMENT($1), 16), «$2»))»)

# _LOW_CONVERTED(t, raw, dtype): V_WIDEN as a conversion of the low lanes.
m4_define(«_LOW_CONVERTED», «HELPER(«$3_to_$1», «V_TYPE($1)», «V_TYPE(_FROM_TYPE($1, $3)) x», «
    return CONVERT($1, _RUN(x, x, LANES($1), «_L»));
»)(AS(_FROM_TYPE($1, $3), «$2»))»)
m4_define(«_FROM_TYPE», «VECTOR($2, BYTES(RAW(LANES($1) * BYTES($2))))»)
EXTENSIONS(«WORD(«WIDEN »_FROM, «VECTOR(_TO, 32), VECTOR(_TO, 64)», «_LOW_CONVERTED($@)»)»)
EACH(«_FROM», «i32, f32», «WORD(«WIDEN »_FROM, «f64x4, f64x8», «_LOW_CONVERTED($@)»)»)
