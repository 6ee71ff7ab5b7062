# Read-only data. An array is stored as its own dtype where numbers can spell it, else as bits.

# DECLARE_DATA(name, symbol, stored, count): an array that NAME_data_N.c defines.
DEFINE(«DECLARE_DATA», 4, «m4_define(«array $1», «$3, HIDDEN($2)»)
    LINE(«ES_HIDDEN extern const C_TYPE($3) HIDDEN($2)[$4];»)»)

# CONSTANT(pointer, dtype, name): point at such an array.
DEFINE(«CONSTANT», 3, «_POINT($1, $2, m4_indir(«array $3»))»)
# OWN_CONSTANT(pointer, dtype, stored, items): a few numbers, which the compiler may then see.
DEFINE(«OWN_CONSTANT», 4, «m4_ifelse(C_TYPE($2), C_TYPE($3),
    «LINE(«static const C_TYPE($3) $1[] = {$4};»)»,
    «LINE(«static const C_TYPE($3) $1_stored[] = {$4};») _POINT($1, $2, $3, $1_stored)»)»)
m4_define(«_POINT», «LINE(«const C_TYPE($2) *const $1 = m4_ifelse(C_TYPE($2), C_TYPE($3), ,
    «(const C_TYPE($2) *)(const void *)»)$4;»)»)

# FETCH(name, table, index): declare name as a number from a table.
DEFINE(«FETCH», 3, «LET($1, «SIGNED($2[$3])»)»)
