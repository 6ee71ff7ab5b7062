# What the test core knows of a kernel. See vectors.h. A table's rows are followed by END_TABLE.

m4_define(«END_TABLE», «LINE(«};»)»)
DEFINE(«_ARRAY», 2, «m4_ifelse(«$2», , NULL, «(const $1[]){$2}»)»)
DEFINE(«_CODE», 1, «ESV_«»UPPER($1)»)

# WORDS(name), then SOME_WORDS(numbers) as often as it takes.
DEFINE(«WORDS», 1, «BLANK«»LINE(«static const uint64_t $1[] = {»)»)
DEFINE(«SOME_WORDS», 1, «LINE(«    $1,»)»)

# KNOWN(name, count, whole, positions, values, read): the last three name WORDS, or are empty.
DEFINE(«KNOWN», 6, «LINE(«static const esv_known $1 = {$2, _OR_NULL($4), _OR_NULL($5), _OR_NULL($6), $3};»)»)
DEFINE(«_OR_NULL», 1, «m4_ifelse($1, , NULL, $1)»)

# OPERANDS(number), then for each
# OPERAND(name, dtype, role, rank, extents, strides, symmetry, known, fill, version, updated, guards, fit)
DEFINE(«OPERANDS», 1, «BLANK«»LINE(«static const esv_operand operands$1[] = {»)»)
DEFINE(«OPERAND», 13, «LINE(«    {"$1", _CODE($2), _CODE($3), $4, _ARRAY(int, «$5»), _ARRAY(int, «$6»), _CODE($7),
     m4_ifelse($8, , NULL, &$8), _ARRAY(uint64_t, «$9»), $10, $11, m4_ifelse(«$12», , NULL, «(const int[]){$12, ESV_NONE}»),
     $13},»)»)
# FIT_OF(demand, is argument, read, is required, summed)
DEFINE(«FIT_OF», 5, «{_CODE($1), $2, _CODE($3_part), $4, $5}»)

# NODES(number), then NODE(kind, dtype, letters, reused, count, arguments, details) for each.
DEFINE(«NODES», 1, «BLANK«»LINE(«static const esv_node nodes$1[] = {»)»)
DEFINE(«NODE», 7, «LINE(«    {.kind = _CODE($1), .dtype = _CODE($2), .letters = $3, .reused = $4, .count = $5,
     .arguments = _ARRAY(int, «$6»), $7},»)»)
# The details: OF_ELEMENT(operand, version, direct, parity, count, terms), OF_LITERAL(words),
# OF_AVERAGE(span), OF_CALL(function, linear, roundings), OF_SUBSCRIPT(divisor, count, terms),
# OF_ARG_EXTREME(reduction, nest), or
# OF_FOLD(operation, reduction, summed, span, loose, unsettles, roundings, count, lengths, nest).
# A nest is NEST_OF(count, ranges), of which each is RANGE_OF(letter, start, stop).
DEFINE(«NEST_OF», 2, «{$1, _ARRAY(esv_range, «$2»)}»)
DEFINE(«RANGE_OF», 3, «{$1, $2, $3}»)
DEFINE(«OF_SUBSCRIPT», 3, «.divisor = $1, .term_count = $2, .terms = _ARRAY(esv_term, «$3»)»)
DEFINE(«OF_ARG_EXTREME», 2, «.reduction = _CODE($1), .nest = $2»)
DEFINE(«OF_ELEMENT», 6, «.operand = $1, .version = $2, .direct = $3, .parity = $4,
     .term_count = $5, .terms = _ARRAY(esv_term, «$6»)»)
DEFINE(«SUBSCRIPT_TERM», 4, «{$1, $2, $3, $4}»)
DEFINE(«OF_LITERAL», 1, «.literal = _ARRAY(uint64_t, «$1»)»)
DEFINE(«OF_CALL», 3, «.function = esv_function_$1, .linear = $2, .roundings = $3»)
DEFINE(«OF_AVERAGE», 1, «.span = $1»)
DEFINE(«OF_FOLD», 10, «.operation = _CODE($1), .reduction = _CODE($2), .summed = $3,
     .span = $4, .loose = $5, .unsettles = $6, .roundings = $7, .length_count = $8,
     .lengths = _ARRAY(esv_letters, «$9»), .nest = $10»)

# STATEMENTS(number), then STATEMENT(target, value, accumulate, depth, loops, purpose, details) for each.
# The details are any of IN_FORS(count, FOR_OFs, holder, before) and OF_MATRIX(function, row, column, batch).
DEFINE(«STATEMENTS», 1, «BLANK«»LINE(«static const esv_statement statements$1[] = {»)»)
DEFINE(«STATEMENT», 7, «LINE(«    {.target = $1, .value = $2, .accumulate = $3, .depth = $4, .loops = _ARRAY(int, «$5»),
     .purpose = _CODE($6), $7},»)»)
DEFINE(«IN_FORS», 4, «.for_count = $1, .fors = _ARRAY(esv_for, «$2»), .holder = $3, .before = $4»)
DEFINE(«FOR_OF», 3, «{$1, $2, $3}»)
DEFINE(«OF_MATRIX», 4, «.function = _CODE($1), .row = $2, .column = $3, .batch = $4»)

# INDEX_CHECKS(number), then INDEX_CHECK(node, extent, is bound, is optional, nest) for each.
DEFINE(«INDEX_CHECKS», 1, «BLANK«»LINE(«static const esv_check checks$1[] = {»)»)
DEFINE(«INDEX_CHECK», 5, «LINE(«    {$1, $2, $3, $4, $5},»)»)

# MATRIX_RESULTS(number), then for each
# MATRIX_RESULT(statement, matrix, sides, negated, as passed, row, column, transposed, batch, depth, loops)
DEFINE(«MATRIX_RESULTS», 1, «BLANK«»LINE(«static const esv_result results$1[] = {»)»)
DEFINE(«MATRIX_RESULT», 11, «LINE(«    {$1, $2, $3, $4, $5, $6, $7, $8, $9, $10, _ARRAY(int, «$11»)},»)»)

# CASES(number), then CASE(work, effort, sizes) for each.
DEFINE(«CASES», 1, «LINE(«static const esv_case cases$1[] = {»)»)
DEFINE(«CASE», 3, «LINE(«    {$1u, $2u, (const size_t[]){m4_ifelse(«$3», , 0, «$3»)}},»)»)

# KERNEL(number, name, threads, plain, drops, letter count, names of sizes, may borrow, needs scratch,
#     reproducible, check count, result count)
DEFINE(«KERNEL», 12, «TEXT(«
static const esv_kernel kernel$1 = {
    .name = "$2",
    .threads = $3,
    .plain = $4,
    .drops = $5,
    .may_borrow = $8,
    .needs_scratch = $9,
    .reproducible = $10,
    .operand_count = sizeof operands$1 / sizeof *operands$1,
    .node_count = sizeof nodes$1 / sizeof *nodes$1,
    .statement_count = sizeof statements$1 / sizeof *statements$1,
    .operands = operands$1,
    .nodes = nodes$1,
    .statements = statements$1,
    .check_count = $11,
    .result_count = $12,
    .checks = m4_ifelse($11, 0, NULL, checks$1),
    .results = m4_ifelse($12, 0, NULL, results$1),
    .letters = $6,
    .size_names = (const char *const[]){EACH(«X», «$7», «"X", »)NULL},
    .case_count = sizeof cases$1 / sizeof *cases$1,
    .cases = cases$1,
};
»)»)
