# Loads and stores of operands. The planner picks one of these forms for each:
#
#   splat   one element, in every lane; on a scalar type, just the element
#           splat_real and splat_imag give one part of a complex element, in both halves of each lane
#   repeat8, repeat16, repeat32   so many bytes, over and over
#   vector  neighbouring elements that need no conversion
#   stored  the same, read in the pieces in which they are written, so that a recent store forwards
#   stream  the same, whole and aligned, in a non-temporal store
#   resize  neighbouring elements, converted by V_WIDEN or V_NARROW
#   pack    the same, written by V_PACK
#   zip     k-packs, from two or four runs of neighbouring elements
#   lanes   one element at a time, at any stride and with any conversion

# VIEW(name, const, pointer, dtype, cast, partner, concealed): declare name as a pointer into an
# operand. Its elements convert by way of cast. With a partner, each is the first of a k-pack, and
# the next member lies that far on.
DEFINE(«VIEW», 7, «
    m4_define(«view $1 dtype», «$4») m4_define(«view $1 cast», «$5»)
    m4_define(«view $1 partner», «$6»)
    LINE(«IF($2, «const »)C_TYPE($4) *IF($7, , «const »)$1 = $3;»)
    IF($7, «V_CONCEAL(i64, $1)»)»)
# AS_PARTS(pointer + offset, const, dtype): the pointer is to complex numbers, and the offset counts their parts.
DEFINE(«AS_PARTS», 3, «(IF($2, «const »)C_TYPE($3) *)$1»)
m4_define(«_OF», «m4_indir(«view $1 $2»)»)

# _ELEMENT(view, dtype, index): one element as a dtype, or several as a k-pack.
m4_define(«_ELEMENT», «m4_ifelse(_OF($1, partner), ,
    «CAST(_OF($1, cast), $2, CAST(_OF($1, dtype), _OF($1, cast), «$1[$3]»))»,
    m4_eval(BYTES(_OF($1, dtype)) * MEMBERS($2))/_OF($1, partner), 4/1, «*(const LOOSE(i32) *)&$1[$3]»,
    KIND($2), quad, «V_QUAD($2, _MEMBER($1, «$3», 0), _MEMBER($1, «$3», 1),
        _MEMBER($1, «$3», 2), _MEMBER($1, «$3», 3))»,
    «V_PAIR(pair, _MEMBER($1, «$3», 0), _MEMBER($1, «$3», 1))»)»)
m4_define(«_MEMBER», «$1[$2«»m4_ifelse($3, 0, , $3, 1, « + _OF($1, partner)», « + $3 * _OF($1, partner)»)]»)

# READ(view, form, t, index, count, stride): a value of type t from view[index] on. An empty
# count means every lane. The stride, from lane to lane, matters to the form lanes alone.
DEFINE(«READ», 6, «m4_indir(«read $2», $@)»)
m4_define(«read splat», «V_SPLAT($3, _ELEMENT($1, ELEMENT($3), «$4»))»)
m4_define(«read splat_real», «V_SPLAT(CARRIER($3), _ELEMENT($1, ELEMENT($3), «$4»).re)»)
m4_define(«read splat_imag», «V_SPLAT(CARRIER($3), _ELEMENT($1, ELEMENT($3), «$4»).im)»)
m4_define(«read repeat8», «V_REPEAT8($3, «$1[$4]»)»)
m4_define(«read repeat16», «V_REPEAT16($3, «$1[$4]»)»)
m4_define(«read repeat32», «V_REPEAT32($3, «$1[$4]»)»)
m4_define(«read vector», «m4_ifelse(«$5», , «V_LOAD($3, «$1[$4]»)», «V_LOAD_FIRST($3, «$1[$4]», «$5»)»)»)
m4_define(«read stored», «m4_ifelse(«$5», , «V_LOAD($3, «$1[$4]»)», «V_RELOAD_FIRST($3, «$1[$4]», «$5»)»)»)
m4_define(«read resize», «_WIDENED($3, _OF($1, dtype), «$1[$4]», «$5»,
    m4_eval(BYTES(_OF($1, dtype)) * MEMBERS($3)))»)
m4_define(«_WIDENED», «m4_ifelse(«$4»m4_ifdef(TARGET« V_LOAD_WIDE $2 $1», 1, 0), 1,
    «m4_indir(TARGET« V_LOAD_WIDE $2 $1», «$1», «$3», «$2»)», «V_WIDEN($1, $2, _RAW_LANES($1, «$3», «$4», $5))»)»)
m4_define(«_RAW_LANES», «m4_ifelse(«$3», , «LOAD_RAW(m4_eval(LANES($1) * $4), «$2»)»,
    «V_LOAD_BYTES(RAW(LANES($1) * $4), $4, «$2», «$3 * $4»)»)»)
m4_define(«read zip», «m4_ifelse(KIND($3), quad,
    «V_QUAD($3, _BYTE_RUN(0, $@), _BYTE_RUN(1, $@), _BYTE_RUN(2, $@), _BYTE_RUN(3, $@))»,
    «V_PAIR($3, _WIDE_RUN(0, $@), _WIDE_RUN(1, $@))»)»)
m4_define(«_BYTE_RUN», «_RAW_LANES($4, _MEMBER($2, «$5», $1), «$6», 1)»)
m4_define(«_WIDE_RUN»,
    «_WIDENED(CARRIER($4), CARRIER(_OF($2, dtype)), _MEMBER($2, «$5», $1), «$6», BYTES(_OF($2, dtype)))»)
m4_define(«read lanes», «V_BUILD($3, «LISTED(«LANE», LANES($3),
    «_ELEMENT($1, ELEMENT($3), «$4 + _LIVE(LANE, «$5») * $6»)»)»)»)
# Lanes past the count repeat the first.
m4_define(«_LIVE», «m4_ifelse(«$2», , $1, «IF(m4_eval($1 < $2), $1, 0)»)»)

# WRITE(view, form, t, index, count, stride, variable): the reverse of READ, as statements.
DEFINE(«WRITE», 7, «m4_indir(«write $2», $@)»)
m4_define(«write splat», «LINE(«$1[$4] = CAST($3, _OF($1, dtype), $7);»)»)
m4_define(«write vector», «LINE(«m4_ifelse(«$5», ,
    «V_STORE($3, «$1[$4]», $7)», «V_STORE_FIRST($3, «$1[$4]», $7, «$5»)»);»)»)
m4_define(«write stream», «LINE(«V_STREAM($3, «$1[$4]», $7);»)»)
m4_define(«write resize»,
    «LINE(«_NARROWED($3, BYTES(_OF($1, dtype)), «$1[$4]», «$5», V_NARROW($3, _OF($1, dtype), $7));»)»)
m4_define(«write pack»,
    «LINE(«_NARROWED($3, BYTES(_OF($1, dtype)), «$1[$4]», «$5», V_PACK($3, _OF($1, dtype), $7));»)»)
m4_define(«_NARROWED», «m4_ifelse(«$4», , «STORE_RAW(m4_eval(LANES($1) * $2), «$3», «$5»)»,
    «V_STORE_BYTES(RAW(LANES($1) * $2), $2, «$3», «$5», «$4 * $2»)»)»)
m4_define(«write lanes», «REPEAT(«LANE», m4_ifelse(«$5», , «LANES($3)», «$5»),
    «LINE(«$1[$4 + LANE * $6] = CAST(ELEMENT($3), _OF($1, dtype), V_LANE($3, $7, LANE));»)»)»)

# LIKE(t, dtype): the type with as many bytes as t, in lanes of dtype; for a scalar t, just dtype.
DEFINE(«LIKE», 2, «m4_ifelse($1, ELEMENT($1), $2, «VECTOR($2, BYTES($1))»)»)

# UNLESS_ZERO(view, dtype) opens a block, and IS_ZERO(pointer, dtype, index) is a test, of one element.
DEFINE(«UNLESS_ZERO», 2, «ONLY_IF(«CAST($2, bool, _ELEMENT($1, $2, 0))»)»)
DEFINE(«IS_ZERO», 3, «!CAST($2, bool, «$1[$3]»)»)
