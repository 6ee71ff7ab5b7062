# The register tile, from which every loop over an operand is made:
#
#   acc[i,j] = reduction over the steps of operation(a, b, ...)     for i < ROWS, j < COLUMNS
#
# Each feed a, b, ... moves with some of the row, the column and the step. The lanes of an
# accumulator run along its column, or along the step if the tile is to be folded afterwards.
# A plan calls TILE, then FEED and COLUMN for each, then STEP inside its loops, then MERGE and
# JOIN_PARTS, and last either the epilogue or a wiring.

# TILE(operation, reduction, rows, splits, parts, by_column, term, fused, crowded)
# term is the dtype that the operation gives, and fused says that it and the reduction are V_MADD.
# Steps take turns among the splits, to hide latency. A complex product has two parts, summed apart.
# by_column holds the row feeds in registers and streams the column feeds, not the reverse.
# A crowded tile leaves few registers, and a compiler would reload its held feeds for every use.
DEFINE(«TILE», 9, «
    m4_define(«OPERATION», $1) m4_define(«REDUCTION», $2) m4_define(«ROWS», $3)
    m4_define(«SPLITS», $4) m4_define(«PARTS», $5) m4_define(«BY_COLUMN», $6)
    m4_define(«TERM_DTYPE», $7) m4_define(«FUSED», $8) m4_define(«CROWDED», $9)
    m4_define(«FEEDS», 0) m4_define(«COLUMNS», 0) m4_define(«STEP_NUMBER», 0)»)

# _RECORD(kind, counter, fields, values...): add a record. kind(n, field) reads it back.
m4_define(«_RECORD», «_FIELDS(«$1 »$2, «$3», m4_shift(m4_shift(m4_shift($@))))
    m4_define(«$2», m4_incr($2))»)
m4_define(«_FIELDS», «_FIELD(«$1», m4_substr(«$2», 0, m4_index(«$2 », « »)), «$3»)m4_ifelse($#, 3, ,
    «_FIELDS(«$1», m4_substr(«$2», m4_incr(m4_index(«$2», « »))), m4_shift(m4_shift(m4_shift($@))))»)»)
m4_define(«_FIELD», «m4_define(«$1 $2», «$3»)»)

# FEED(view, form, row, column, step, lane, whole, packed): the four are strides, empty where
# the feed does not move. A whole feed has room for every lane. A packed one has its columns at home.
DEFINE(«FEED», 8, «_RECORD(«feed», «FEEDS», «view form row column step lane whole packed», $@)»)
m4_define(«_FEED», «m4_indir(«feed »F« $1»)»)

# COLUMN(offset, home, work, sum, count): work is the operation's type and sum the accumulator's.
# A column that overlaps the one before is away from home. An empty count means every lane.
DEFINE(«COLUMN», 5, «_RECORD(«column», «COLUMNS», «offset home work sum count», $@)»)
m4_define(«_COLUMN», «m4_indir(«column »J« $1»)»)
m4_define(«_WIDEST_WORK», «m4_indir(«column 0 work»)»)

m4_define(«FOR_CELLS», «REPEAT(«I», ROWS, «REPEAT(«J», COLUMNS, «$1»)»)»)
# ACC(split, part): the accumulator of cell I, J.
m4_define(«ACC», «m4_ifelse($2, 1, im, acc)«»I«»_«»J«»m4_ifelse($1, 0, , _$1)»)
m4_define(«_SUM_TYPE», «V_TYPE(_COLUMN(sum))»)
m4_define(«_NEUTRAL», «V_SPLAT(_COLUMN(sum), IDENTITY(ELEMENT(_COLUMN(sum)), REDUCTION))»)

# START: begin with the reduction's identity. Otherwise the first step of each split begins it.
m4_define(«START», «_START_WITH(«_NEUTRAL»)»)
m4_define(«_START_WITH», «REPEAT(«S», SPLITS, «FOR_CELLS(«REPEAT(«P», PARTS,
    «LINE(«_SUM_TYPE ACC(S, P) = $1;»)»)»)»)»)
# START_BELOW_ZERO: begin a sum with -0, which gives the same bits as beginning with its first term.
m4_define(«START_BELOW_ZERO», «_START_WITH(«V_SPLAT(_COLUMN(sum), _MINUS_ZERO(ELEMENT(_COLUMN(sum))))»)»)
m4_define(«_MINUS_ZERO», «m4_ifelse(KIND($1), complex,
    «COMPLEX($1, _MINUS_ZERO(CARRIER($1)), _MINUS_ZERO(CARRIER($1)))», «FRACTION($1, -0.0)»)»)

# UNROLL_STEPS(n): the next loop holds steps, and is to be unrolled n times.
DEFINE(«UNROLL_STEPS», 1, «m4_ifelse(CROWDED/$1, 1/1, «V_UNROLL(i64, 1)»,
    CROWDED, 1, «V_UNROLL_CROWDED(i64, $1)», «V_UNROLL(i64, $1)»)»)

# STEP(position, split, first, count, overrun, pad, settle): one term for every cell. count is the number
# of lanes in a folded tile's last step; pad says that the others must be made neutral. With
# overrun, a partial column may be read whole, since the next step's elements follow it.
# settle stops a compiler from reordering a sum of integers, for which it would hold all the terms.
DEFINE(«STEP», 7, «
    m4_define(«POSITION», «$1») m4_define(«S», $2) m4_define(«FIRST», $3)
    m4_define(«STEP_COUNT», «$4») m4_define(«OVERRUN», $5) m4_define(«PADS», $6) m4_define(«SETTLES», $7)
    m4_define(«_STAMP», m4_incr(_STAMP))
    IF(BY_COLUMN,
        «REPEAT(«J», COLUMNS, «REPEAT(«I», ROWS, «REPEAT(«P», PARTS, «_CELL»)»)»)»,
        «REPEAT(«I», ROWS, «REPEAT(«P», PARTS, «REPEAT(«J», COLUMNS, «_CELL»)»)»)»)
    m4_define(«STEP_NUMBER», m4_incr(STEP_NUMBER))»)
m4_define(«_STAMP», 0)

# Each value is loaded just before its first use: any earlier, and compilers spill accumulators.
m4_define(«_CELL», «REPEAT(«F», FEEDS, «_FETCH(_VALUE, _FEED_TYPE)») _UPDATE(ACC(S, P))
    IF(SETTLES, «V_KEEP(_COLUMN(sum), ACC(S, P))»)»)
m4_define(«_FETCH», «m4_define(«operand »F, _LOWERED($2, _COLUMN(work), $1))
    m4_ifelse(m4_ifdef(«loaded $1», «m4_defn(«loaded $1»)»), _STAMP, , «m4_define(«loaded $1», _STAMP)
        LINE(«IF(_KEPT, , «const »)V_TYPE($2) $1 = m4_ifelse(PARTS/F, 2/0, «_READ_PART», «_READ_FEED»);»)
        IF(_KEPT, «V_KEEP($2, $1)»)»)»)
# A splat that a narrow column shares is kept too, or it would be loaded again at that width.
m4_define(«_KEPT», «m4_ifelse(CROWDED/_HELD, 1/1, 1,
    m4_indir(«column »m4_decr(COLUMNS)« work»), _WIDEST_WORK, 0, «_MOVES(column, 0, 1)»)»)
m4_define(«_HELD», «m4_ifelse(_FEED(form), splat, BY_COLUMN, ROWS/PARTS, 1/1, 0, «_MOVES(row, 0, 1)»)»)

m4_define(«_MOVES», «m4_ifelse(_FEED($1), , «$3», «$2»)»)
m4_define(«_VALUE», «_FEED(view)«»STEP_NUMBER«»_MOVES(row, «_«»I»)«»_MOVES(column, «_«»J»)«»m4_ifelse(
    PARTS/F, 2/0, «IF(P, «_im», «_re»)»)»)
m4_define(«_FEED_TYPE», «_MOVES(column, «_COLUMN(work)», «_WIDEST_WORK»)»)

# TERM(position, stride): a term of an index, with its plus. INDEX(terms): their sum.
m4_define(«TERM», «m4_ifelse(«$2», , , «$2», 1, « + $1», « + $1 * $2»)»)
m4_define(«INDEX», «m4_ifelse(«$1», , 0, «m4_substr(«$1», 3)»)»)
m4_define(«_FEED_INDEX», «INDEX(TERM(I, _FEED(row))«»TERM(POSITION, _FEED(step))«»TERM(
    _COLUMN(IF(_FEED(packed), home, offset)), _FEED(column)))»)
m4_define(«_FEED_COUNT», «m4_ifelse(_FEED(whole), 1, , OVERRUN, 1, , «_COLUMN(count)«»STEP_COUNT»)»)
m4_define(«_READ_FEED», «READ(_FEED(view), _FEED(form), _FEED_TYPE, _FEED_INDEX, _FEED_COUNT, _FEED(lane))»)
m4_define(«_READ_PART», «m4_ifelse(_FEED(form), splat,
    «V_SPLAT(CARRIER(_FEED_TYPE), _ELEMENT(_FEED(view), ELEMENT(_FEED_TYPE), _FEED_INDEX).IF(P, im, re))»,
    «m4_indir(IF(P, ««V_IMAG»», ««V_REAL»»), _FEED_TYPE, _READ_FEED)»)»)

# _OPERAND(feed): its value for this cell. A narrow column takes the low lanes of a shared splat.
m4_define(«_OPERAND», «m4_indir(«operand $1»)»)
m4_define(«_LOWERED», «m4_ifelse($1, $2, «$3», «_LOWERED(HALF($1), $2, V_LOW($1, «$3»))»)»)

# _TERM_OF(n): the operation on the first n feeds.
m4_define(«_PRODUCT_TYPE», «m4_ifelse(PARTS, 2, «CARRIER(_COLUMN(work))», «_COLUMN(work)»)»)
m4_define(«_TERM_OF», «m4_ifelse($1, 1, «_OPERAND(0)»,
    «APPLY(OPERATION, _PRODUCT_TYPE, _TERM_OF(m4_decr($1)), _OPERAND(m4_decr($1)))»)»)
m4_define(«_TERM», «IF(PADS, «V_PAD(_COLUMN(sum), _AS_SUM(_TERM_OF(FEEDS)), STEP_COUNT, _NEUTRAL)»,
    «_AS_SUM(_TERM_OF(FEEDS))»)»)
m4_define(«_AS_SUM», «m4_ifelse(_COLUMN(sum), ELEMENT(_COLUMN(sum)), «CAST(TERM_DTYPE, _COLUMN(sum), «$1»)»,
    TERM_DTYPE, ELEMENT(_COLUMN(sum)), «$1», «CONVERT(_COLUMN(sum), «$1»)»)»)
m4_define(«_UPDATE», «m4_ifelse(FIRST, 1, «LINE(«_SUM_TYPE $1 = _TERM;»)»,
    FUSED/PADS, 1/0, «LINE(«$1 = _MULTIPLY_ADD(_PRODUCT_TYPE, _TERM_OF(m4_decr(FEEDS)), _OPERAND(m4_decr(FEEDS)), $1);»)»,
    «LINE(«$1 = APPLY(REDUCTION, _COLUMN(sum), $1, _TERM);»)»)»)
m4_define(«_MULTIPLY_ADD», «m4_ifelse(m4_ifdef(TARGET« V_MADD_BY $1», FEEDS), 2,
    «m4_ifelse(m4_indir(«feed 0 form»), splat, «V_MADD_BY($@)»,
        m4_indir(«feed 1 form»), splat, «V_MADD_BY($1, «$3», «$2», $4)», «V_MADD($@)»)», «V_MADD($@)»)»)

# MERGE(into, from): join two splits. JOIN_PARTS: join the two parts. Each cell then has one accumulator.
DEFINE(«MERGE», 2, «FOR_CELLS(«REPEAT(«P», PARTS,
    «LINE(«ACC($1, P) = APPLY(REDUCTION, _COLUMN(sum), ACC($1, P), ACC($2, P));»)»)»)»)
m4_define(«JOIN_PARTS», «FOR_CELLS(«LINE(«ACC(0, 0) = V_COMPOSE(_COLUMN(sum), ACC(0, 0), ACC(0, 1));»)»)»)

# LATE(name, value): a stride that the compiler must not see before here. It would otherwise work
# out the address of every cell ahead of the loops, and spill them all.
DEFINE(«LATE», 2, «LINE(«ptrdiff_t $1 = $2;») V_CONCEAL(i64, $1)»)

# OUTPUT(row, column, whole, overrun): the strides of the view out. With overrun, each row but the
# last is written whole, and the next row's store then covers the excess.
DEFINE(«OUTPUT», 4, «
    m4_define(«_OUT_INDEX», «INDEX(TERM(I, «$1»)«»TERM(_COLUMN(offset), «$2»))»)
    m4_define(«_OUT_STRIDE», «$2»)
    m4_define(«_OUT_COUNT», «m4_ifelse($3, 1, , $4/m4_incr(I), 1/ROWS, «_COLUMN(count)», $4, 1, ,
        «_COLUMN(count)»)»)»)

# The epilogue: DIVIDE(count), FINISH(word, arguments), ACCUMULATE(form), WRITE_OUT(form). All of the
# old output is read before any is written, since columns and rows may overlap.
# A finish's arguments are THE_SUM and TAP(view, form, dtype, row, lane), where the last two are strides.
DEFINE(«DIVIDE», 1, «FOR_CELLS(«LINE(«ACC(0, 0) = V_MEAN(_COLUMN(sum), ACC(0, 0), «$1»);»)»)»)
DEFINE(«FINISH», 2, «m4_define(«THE_SUM», «ACC(0, 0)»)
    FOR_CELLS(«LINE(«THE_SUM = m4_indir(«V_»UPPER($1), _COLUMN(sum), $2);»)»)»)
DEFINE(«TAP», 5, «READ($1, $2, LIKE(_COLUMN(sum), $3),
    INDEX(TERM(I, «$4»)«»TERM(_COLUMN(offset), «$5»)), _COLUMN(count), «$5»)»)
DEFINE(«ACCUMULATE», 1, «FOR_CELLS(«LINE(«ACC(0, 0) = APPLY(REDUCTION, _COLUMN(sum), ACC(0, 0),
    READ(out, $1, _COLUMN(sum), _OUT_INDEX, _OUT_COUNT, _OUT_STRIDE));»)»)»)
DEFINE(«WRITE_OUT», 1,
    «FOR_CELLS(«WRITE(out, $1, _COLUMN(sum), _OUT_INDEX, _OUT_COUNT, _OUT_STRIDE, ACC(0, 0))»)»)
