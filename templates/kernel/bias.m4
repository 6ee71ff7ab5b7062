# Products of bytes whose signs are not those of the target's instruction. Flipping a byte's top
# bit and reading it with the other sign adds 128 or takes it away, so exactly
#
#   sum of a * b = sum of flip(a) * b - sum of flip(0) * b
#
# The last sum, the bias, is shared by all the cells that share b.

# BIAS(feed, group): after a tile's COLUMNs. Its steps flip that feed and multiply as that group.
DEFINE(«BIAS», 2, «
    m4_define(«_FLIPPED», $1) m4_define(«_FLIPPED_GROUP», $2)
    REPEAT(«S», SPLITS, «FOR_CELLS(«IF(_OWNS_BIAS, «LINE(«_SUM_TYPE _BIAS = _NEUTRAL;»)»)»)»)
    m4_pushdef(«_UNBIASED_UPDATE», m4_defn(«_UPDATE»))
    m4_pushdef(«_UPDATE», m4_defn(«_BIASED_UPDATE»))
    m4_pushdef(«_PRODUCT_TYPE», «VECTOR(_FLIPPED_GROUP, BYTES(_COLUMN(work)))»)»)

# UNBIAS: after the steps, and before MERGE.
m4_define(«UNBIAS», «
    m4_popdef(«_UNBIASED_UPDATE», «_UPDATE», «_PRODUCT_TYPE»)
    REPEAT(«S», SPLITS, «FOR_CELLS(«LINE(«ACC(S, 0) = V_SUB(_COLUMN(sum), ACC(S, 0),
        _OTHER_MOVES(column, «_BIAS», «_LOWERED(m4_indir(«column 0 sum»), _COLUMN(sum), _BIAS)»));»)»)»)»)

m4_define(«_OTHER_MOVES», «m4_ifelse(m4_indir(«feed »m4_eval(1 - _FLIPPED)« $1»), , «$3», «$2»)»)
m4_define(«_BIAS», «bias«»_OTHER_MOVES(row, «_«»I»)«»_OTHER_MOVES(column, «_«»J»)«»m4_ifelse(S, 0, , _«»S)»)
m4_define(«_OWNS_BIAS», «m4_eval(_OTHER_MOVES(row, 0, I) + _OTHER_MOVES(column, 0, J) == 0)»)

m4_define(«_BIASED_UPDATE», «_UPDATE_FLIPPED(«$1», _OPERAND(_FLIPPED))
    IF(_OWNS_BIAS, «m4_pushdef(«FIRST», 0)
        _UPDATE_FLIPPED(_BIAS, V_SPLAT(_COLUMN(work), 0)) m4_popdef(«FIRST»)»)»)
m4_define(«_UPDATE_FLIPPED»,
    «m4_define(«operand »_FLIPPED, V_FLIP(_COLUMN(work), «$2»)) _UNBIASED_UPDATE(«$1»)»)
