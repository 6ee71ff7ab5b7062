# On a target that multiplies by one lane of a register, a splat feed is read 16 bytes at a
# time: those of several steps, or those of several rows. A wider vector repeats them.

# BY_LANE(feed, form, along, count): after a tile's COLUMNs. along is step or row. The first count of
# those are in whole vectors, which are read in this form, and any others are splats as usual.
DEFINE(«BY_LANE», 4, «
    m4_define(«_BY_LANE_FEED», $1) m4_define(«_BY_LANE_FORM», $2) m4_define(«_BY_LANE_COUNT», $4)
    m4_define(«_BY_LANE_ALONG», $3)
    m4_pushdef(«_USUAL_FETCH», m4_defn(«_FETCH»)) m4_pushdef(«_FETCH», m4_defn(«_FETCH_BY_LANE»))
    m4_pushdef(«_USUAL_MULTIPLY_ADD», m4_defn(«_MULTIPLY_ADD»))
    m4_pushdef(«_MULTIPLY_ADD», m4_defn(«_MULTIPLY_ADD_BY_LANE»))»)
m4_define(«END_BY_LANE», «m4_popdef(«_USUAL_FETCH», «_FETCH», «_USUAL_MULTIPLY_ADD», «_MULTIPLY_ADD»)»)

m4_define(«_BY_LANE_PLACE», «m4_ifelse(_BY_LANE_ALONG, row, I, STEP_NUMBER)»)
m4_define(«_BY_LANE_LANES», «m4_eval(16 / BYTES(ELEMENT(_WIDEST_WORK)))»)
m4_define(«_IS_BY_LANE», «m4_eval(_BY_LANE_PLACE < _BY_LANE_COUNT)»)
m4_define(«_BY_LANE_LANE», «m4_eval(_BY_LANE_PLACE % _BY_LANE_LANES)»)
# The variable that holds the vector for this cell.
m4_define(«_BY_LANE_VALUE», «m4_indir(«by lane »_BY_LANE_SLOT)»)
m4_define(«_BY_LANE_SLOT», «m4_ifelse(_BY_LANE_ALONG, row, «m4_eval(I / _BY_LANE_LANES)»,
    m4_indir(«feed »_BY_LANE_FEED« row»), , 0, I)»)

m4_define(«_FETCH_BY_LANE», «m4_ifelse(F/_IS_BY_LANE, _BY_LANE_FEED/1, «
    m4_ifelse(_BY_LANE_LANE/m4_ifdef(«loaded $1», «m4_ifelse(m4_defn(«loaded $1»), _STAMP, again)»), 0/, «
        m4_define(«loaded $1», _STAMP)
        m4_define(«by lane »_BY_LANE_SLOT, «$1»)
        LINE(«const V_TYPE($2) $1 = _BY_LANE_READ($2);»)»)
    m4_define(«operand »F, V_SPLAT(_COLUMN(work), V_LANE($2, _BY_LANE_VALUE, _BY_LANE_LANE)))», «
    m4_ifelse(_BY_LANE_ALONG/I/_MOVES(column, m4_eval(J % 2 == 0 && J + 1 < COLUMNS), 0), step/0/1, «_FETCH_TWO($@)»)
    _USUAL_FETCH($@)»)»)
m4_define(«_BY_LANE_READ», «m4_ifelse(BYTES($1), 16, «READ(_FEED(view), _BY_LANE_FORM, $1, _FEED_INDEX, , 1)»,
    «V_REPEAT16($1, _FEED(view)[_FEED_INDEX])»)»)
# Neighbouring columns are fetched side by side, which lets one instruction load both.
m4_define(«_FETCH_TWO», «_USUAL_FETCH($@)
    m4_pushdef(«J», m4_incr(J)) _USUAL_FETCH(_VALUE, _FEED_TYPE) m4_popdef(«J»)»)
m4_define(«_MULTIPLY_ADD_BY_LANE», «m4_ifelse(_IS_BY_LANE, 1,
    «V_MADD_LANE($1, _LOWERED(_WIDEST_WORK, $1, _BY_LANE_VALUE), _BY_LANE_LANE, m4_ifelse(_BY_LANE_FEED, 0, «$3», «$2»), $4)»,
    «_USUAL_MULTIPLY_ADD($@)»)»)
