# The groups other than the pair of i16, for the targets that have instructions to multiply them.

# _HELD_AS_PAIRS(dtypes): these groups are held and moved as pairs are.
m4_define(«_HELD_AS_PAIRS», «EACH(«_G», «$1», «
    EACH(«_B», «16, 32, 64», «
        TYPE_FACTS(VECTOR(_G, _B), _G, m4_eval(_B / 4), _B, VECTOR(i32, _B), KIND(_G))
        m4_define(«mask »VECTOR(_G, _B), VECTOR(u32, _B))»)
    EACH(«_W», «TYPE, SPLAT, KEEP», «_FORWARD(_W, _G, $, @)»)
    EACH(«_W», «TYPE, SPLAT, KEEP, LOAD, STORE, LOAD_FIRST, RELOAD_FIRST, STORE_FIRST, BUILD, LANE, LOW,
        HIGH, JOIN, SHUFFLE, PAIR», «_FORWARD(_W, «_WIDTHS(_G)», $, @)»)»)»)
# Its last two arguments spell the word's own argument list, which m4 would otherwise fill in here.
m4_define(«_FORWARD», «WORD(«$1», «$2», «_ON_PAIRS($1, $3$4)»)»)
m4_define(«_ON_PAIRS», «m4_indir(TARGET« V_$1 »_PAIRS($2), _PAIRS($2), m4_shift(m4_shift($@)))»)
m4_define(«_PAIRS», «m4_ifelse($1, ELEMENT($1), pair, «VECTOR(pair, BYTES($1))»)»)

# FLOAT_PAIRS(dtype): pairs of that 16-bit float. The target then defines V_MUL and V_MADD on vectors.
DEFINE(«FLOAT_PAIRS», 1, «_HELD_AS_PAIRS(pair_$1) _FLOAT_PAIR_WORDS(pair_$1)»)
m4_define(«_FLOAT_PAIR_WORDS», «
    WORD(«MUL», «$1», m4_defn(«_MUL_FLOAT_PAIR»))
    WORD(«MADD», «$1», m4_defn(«_MADD_FLOAT_PAIR»))»)
m4_define(«_MUL_FLOAT_PAIR», «HELPER(«mul_$1», «float», «int32_t x, int32_t y», «
    return _HALF_OF($1, x, 0) * _HALF_OF($1, y, 0)
        + _HALF_OF($1, x, 16) * _HALF_OF($1, y, 16);
»)($2, $3)»)
m4_define(«_MADD_FLOAT_PAIR», «(V_MUL($1, «$2», «$3») + $4)»)
m4_define(«_HALF_OF», «CAST(m4_substr($1, 5), f32, «(uint16_t)((uint32_t)$2 >> $3)»)»)

# QUADS: all four kinds. The target then defines V_MUL and V_MADD on vectors of those that it has an
# instruction for, and a bias (plan/microkernel/tile.py) reaches the others.
m4_define(«QUADS», «_HELD_AS_PAIRS(«quad_ss, quad_su, quad_us, quad_uu») m4_include(«isa/common/quads.m4»)»)

# DOT(types, text): V_MADD is this text, and V_MUL the same on a sum of zero.
DEFINE(«DOT», 2, «WORD(«MADD», «$1», «$2») WORD(«MUL», «$1», m4_defn(«_FROM_ZERO»))»)
m4_define(«_FROM_ZERO», «V_MADD($@, V_SPLAT(TOTAL($1), 0))»)
# TOTAL(t): the type of its sums.
DEFINE(«TOTAL», 1, «VECTOR(m4_ifelse(m4_index($1, f16), -1, i32, f32), BYTES($1))»)
