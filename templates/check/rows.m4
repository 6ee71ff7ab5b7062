# Each kernel's check: a few numbers, and a call of check_row in check/row.c.
USE(«check/plain.m4»)

m4_define(«ROWS_START», «TEXT(«
#include LIBRARY_HEADER
#include CHECK_HEADER
»)»)

# A form is FORM_START, any FORM_STRIDES, FORM_OPERANDS(form), FORM_OPERAND for each input and output,
# FORM_INDICES(form), FORM_INDEX for each index, and FORM_END(form, inputs, operands, indices).
m4_define(«FORM_START», «BLANK»)

# FORM_STRIDES(layout, strides)
DEFINE(«FORM_STRIDES», 2, «TEXT(«
static const int64_t HIDDEN(strides_$1)[] = {$2};
»)»)

DEFINE(«FORM_OPERANDS», 1, «TEXT(«
static const es_row_operand HIDDEN(operands_$1)[] = {
»)»)

# FORM_OPERAND(name, dtype, rank, indices, layout if any)
DEFINE(«FORM_OPERAND», 5, «TEXT(«
    {"$1", DTYPE_CODE($2), $3, {$4}, m4_ifelse($5, , NULL, HIDDEN(strides_$5))},
»)»)

DEFINE(«FORM_INDICES», 1, «TEXT(«
};
static const es_row_index HIDDEN(indices_$1)[] = {
»)»)

# FORM_INDEX(name, input, axis, follows)
DEFINE(«FORM_INDEX», 4, «TEXT(«
    {"$1", $2, $3, $4},
»)»)

DEFINE(«FORM_END», 4, «TEXT(«
WHEN(m4_eval($4 == 0), «
    {NULL, 0, 0, 0}, /* C has no empty array */
»)
};
static const es_row_form HIDDEN(form_$1) = {$2, $3, $4, HIDDEN(operands_$1), HIDDEN(indices_$1)};
»)»)

# ROW_CHECK(function, kernel, form, offsets)
DEFINE(«ROW_CHECK», 4, «TEXT(«

es_status $1(const es_type *inputs, es_type *result, es_report *why)
{
    static const int64_t offsets[] = {$4};
    return es_check_row("$2", &HIDDEN(form_$3), offsets, inputs, result, why);
}
»)»)
