# Wirings: straight runs of loads, shuffles and stores, whose lane numbers the planner works out.
# Transposes, the folding of a tile, and kernels too small to fill a vector with one row are such.

m4_define(«_LET», «LINE(«const V_TYPE($2) $1 = $3;»)»)

# WIRE_READ(name, t, view, form, index, count): load a value.
DEFINE(«WIRE_READ», 6, «_LET($1, $2, «READ($3, $4, $2, «$5», «$6», 1)»)»)

# WIRE_REPEAT(name, t, view, bytes, index): load a group of lanes, over and over.
DEFINE(«WIRE_REPEAT», 5, «_LET($1, $2, «m4_indir(«V_REPEAT$4», $2, «$3[$5]»)»)»)

# WIRE(name, t, word, word's type, arguments...): any word on earlier values.
m4_define(«WIRE», «_LET($1, $2, «m4_indir(«V_»UPPER($3), m4_shift(m4_shift(m4_shift($@))))»)»)

# WIRE_RESULT(name, t, value): start an output's epilogue, which goes as the tile's does.
DEFINE(«WIRE_RESULT», 3, «LINE(«V_TYPE($2) $1 = $3;»)
    m4_define(«THE_SUM», «$1») m4_define(«_RESULT_TYPE», «$2»)»)
DEFINE(«WIRE_DIVIDE», 3, «LINE(«$1 = V_MEAN($2, $1, «$3»);»)»)
# WIRE_FINISH(word, arguments), which are THE_SUM and WIRE_TAP(view, form, dtype, index, count, stride)
DEFINE(«WIRE_FINISH», 2, «LINE(«THE_SUM = m4_indir(«V_»UPPER($1), _RESULT_TYPE, $2);»)»)
DEFINE(«WIRE_TAP», 6, «READ($1, $2, LIKE(_RESULT_TYPE, $3), «$4», «$5», «$6»)»)
# WIRE_ACCUMULATE(name, t, reduction, form, index, count, stride)
DEFINE(«WIRE_ACCUMULATE», 7, «LINE(«$1 = APPLY($3, $2, $1, READ(out, $4, $2, «$5», «$6», «$7»));»)»)
# WIRE_STORE(name, t, form, index, count, stride)
DEFINE(«WIRE_STORE», 6, «WRITE(out, $3, $2, «$4», «$5», «$6», $1)»)

# WIRE_CLEAR(name, t): start a sum that a loop adds to, by WIRE_UPDATE(name, word, t, arguments...).
DEFINE(«WIRE_CLEAR», 2, «LINE(«V_TYPE($2) $1 = V_SPLAT($2, IDENTITY(ELEMENT($2), add));»)»)
m4_define(«WIRE_UPDATE», «LINE(«$1 = m4_indir(«V_»UPPER($2), m4_shift(m4_shift($@)));»)»)
# WIRE_BEGIN, with the arguments of WIRE_UPDATE, starts one with a term. An empty word copies.
m4_define(«WIRE_BEGIN», «LINE(«V_TYPE($3) $1 = m4_ifelse(«$2», , «$4»,
    «m4_indir(«V_»UPPER($2), m4_shift(m4_shift($@)))»);»)»)

# WIRE_KEEP, with the arguments of WIRE_READ: load a value once, for several uses.
DEFINE(«WIRE_KEEP», 6, «LINE(«V_TYPE($2) $1 = READ($3, $4, $2, «$5», «$6», 1);») V_KEEP($2, $1)»)
DEFINE(«FENCE», 1, «LINE(«V_FENCE($1);»)»)
