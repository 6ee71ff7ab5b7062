# For a CPU whose vector loads, like its scalar ones, need the alignment of an element.

m4_define(«_NATURAL», «NEED(«natural $1», «
typedef V_TYPE($1) es_$1_e __attribute__((aligned(BYTES(ELEMENT($1))), may_alias));
»)es_$1_e»)
WORD(«LOAD», «VECTORS(«int, uint, float, complex»)», «*(const _NATURAL(CARRIER($1)) *)&$2»)
WORD(«STORE», «VECTORS(«int, uint, float, complex»)», «*(_NATURAL(CARRIER($1)) *)&$2 = $3»)
WORD(«REPEAT8», «VECTORS(«int, uint, float»)», «HELPER(«repeat8_$1», «V_TYPE($1)», «const C_TYPE(ELEMENT($1)) *x», «
    return LITERAL($1, «LISTED(«_L», LANES($1), «x[m4_eval(_L % (8 / BYTES(ELEMENT($1))))]»)»);
»)(&$2)»)
