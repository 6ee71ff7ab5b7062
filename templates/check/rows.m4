# Each kernel's check: a few numbers, and a call of check_row in check/row.c.
USE(«check/plain.m4»)

m4_define(«ROWS_START», «TEXT(«
#include LIBRARY_HEADER
#include CHECK_HEADER
»)»)

# A form is FORM_START(form, names, bytes in each, strides), FORM_OPERANDS(form), FORM_OPERAND for each
# input and output, FORM_INDICES(form), FORM_INDEX for each index, and FORM_END(form, inputs, operands,
# indices, whether it has strides).
DEFINE(«FORM_START», 4, «TEXT(«

static const char HIDDEN(names_$1)[][$3] = {EACH(«_NAME», «$2», «"_NAME", »)""};
m4_ifelse(«$4», , , «static const int64_t HIDDEN(strides_$1)[] = {$4};
»)m4_dnl
»)»)

DEFINE(«FORM_OPERANDS», 1, «TEXT(«
static const es_row_operand HIDDEN(operands_$1)[] = {
»)»)

# FORM_OPERAND(name, dtype, rank, indices, where its strides start)
DEFINE(«FORM_OPERAND», 5, «TEXT(«
    {$1, DTYPE_CODE($2), $3, {$4}, $5},
»)»)

DEFINE(«FORM_INDICES», 1, «TEXT(«
};
static const es_row_index HIDDEN(indices_$1)[] = {
»)»)

# FORM_INDEX(name, input, axis, follows)
DEFINE(«FORM_INDEX», 4, «TEXT(«
    {$1, $2, $3, $4},
»)»)

DEFINE(«FORM_END», 5, «TEXT(«
WHEN(m4_eval($4 == 0), «
    {0, 0, 0, 0}, /* C has no empty array */
»)
};
static es_status HIDDEN(form_$1)(const char *name, const int64_t *offsets, const es_type *inputs,
    es_type *result, es_report *why)
{
    es_row_form form;
    form.input_count = $2;
    form.operand_count = $3;
    form.index_count = $4;
    form.name_bytes = sizeof HIDDEN(names_$1)[0];
    form.operands = HIDDEN(operands_$1);
    form.indices = HIDDEN(indices_$1);
    form.strides = IF($5, «HIDDEN(strides_$1)», NULL);
    form.names = (const char *)HIDDEN(names_$1);
    return es_check_row(name, &form, offsets, inputs, result, why);
}
»)»)

# ROW_CHECK(function, kernel, form, offsets)
DEFINE(«ROW_CHECK», 4, «TEXT(«

es_status $1(const es_type *inputs, es_type *result, es_report *why)
{
    static const int64_t offsets[] = {$4};
    return HIDDEN(form_$3)("$2", offsets, inputs, result, why);
}
»)»)
