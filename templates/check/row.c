/* The check of a kernel: it accepts exactly what is safe to pass. */
#include CHECK_HEADER

/* A library that is made for size sets these to 0 where none of its kernels has such a thing. */
#ifndef ES_CHECKS_STRIDES
#define ES_CHECKS_STRIDES 1
#endif
#ifndef ES_CHECKS_RUN_TIME_SIZES
#define ES_CHECKS_RUN_TIME_SIZES 1
#endif

static const es_row_index *es_leader_of(const es_row_form *form, const es_row_index *index)
{
    return ES_CHECKS_RUN_TIME_SIZES && index->follows >= 0 ? &form->indices[index->follows] : NULL;
}

static const char *es_name_in(const es_row_form *form, int place)
{
    return form->names + (size_t)place * form->name_bytes;
}

static es_status es_check_operand(const es_checker *checker, const es_row_form *form, int input)
{
    const es_row_operand *operand = &form->operands[input];
    const es_type *type = es_input(checker, input);
    if (type->rank != operand->rank)
        return es_refuse(checker->why, ES_ERROR_SHAPE, checker->subject,
                         "%s has rank %d but the kernel takes rank %d",
                         es_name_in(form, operand->name), type->rank, operand->rank);
    if (!es_fits(type))
        return es_refuse(checker->why, ES_ERROR_SHAPE, checker->subject,
                         "%s is too large to address", es_name_in(form, operand->name));
    return ES_OK;
}

/* Starts a message with the size that an index has where it first appears. */
static void es_refuse_index(const es_checker *checker, const es_row_form *form,
                            const es_row_index *index)
{
    es_refuse(checker->why, ES_ERROR_SHAPE, checker->subject, "%s has %s = %e but ",
              es_name_in(form, form->operands[index->input].name), es_name_in(form, index->name),
              es_shape_entry(checker, index->input, index->axis));
}

/* An axis must agree with the first that has its index. */
static es_status es_check_axis(es_checker *checker, const es_row_form *form, int input, int axis)
{
    const es_row_operand *operand = &form->operands[input];
    const es_row_index *index = &form->indices[operand->indices[axis]];
    const es_status status = es_equate(checker, es_extent_of(checker, index->input, index->axis),
                                       es_extent_of(checker, input, axis));
    if (status == ES_ERROR_SHAPE) {
        es_refuse_index(checker, form, index);
        es_add_words(checker->why, "%s %shas %s = %e", es_name_in(form, operand->name),
                     input == index->input ? "also " : "", es_name_in(form, index->name),
                     es_shape_entry(checker, input, axis));
    }
    return status;
}

/* An index must have the size that the table gives it. */
static es_status es_check_size(es_checker *checker, const es_row_form *form,
                               const es_row_index *index, int64_t offset)
{
    const es_row_index *leader = es_leader_of(form, index);
    if (leader && leader == index) {
        const int64_t extent = es_shape_entry(checker, index->input, index->axis);
        if (extent < 0 || extent >= offset)
            return ES_OK;
        es_refuse_index(checker, form, index);
        es_add_words(checker->why, "the kernel takes at least %e", offset);
        return ES_ERROR_SHAPE;
    }
    es_extent wanted = {-1, 0, 0};
    if (leader)
        wanted = es_extent_of(checker, leader->input, leader->axis);
    wanted.offset = es_add_offsets(wanted.offset, offset);
    const es_status status =
        es_equate(checker, wanted, es_extent_of(checker, index->input, index->axis));
    if (status != ES_ERROR_SHAPE)
        return status;
    es_refuse_index(checker, form, index);
    if (leader)
        es_add_words(checker->why, "%s has %s = %e, and the kernel takes %s = %s%+",
                     es_name_in(form, form->operands[leader->input].name),
                     es_name_in(form, leader->name),
                     es_shape_entry(checker, leader->input, leader->axis),
                     es_name_in(form, index->name), es_name_in(form, leader->name), offset);
    else
        es_add_words(checker->why, "the kernel takes %s = %e", es_name_in(form, index->name),
                     offset);
    return status;
}

static es_status es_check_shapes(es_checker *checker, const es_row_form *form,
                                 const int64_t *offsets)
{
    es_status status = ES_OK;
    for (int input = 0; input < form->input_count && status == ES_OK; input++)
        status = es_check_operand(checker, form, input);
    for (int input = 0; input < form->input_count; input++)
        for (int axis = 0; axis < form->operands[input].rank && status == ES_OK; axis++)
            status = es_check_axis(checker, form, input, axis);
    for (int i = 0; i < form->index_count && status == ES_OK; i++)
        if (form->indices[i].input >= 0)
            status = es_check_size(checker, form, &form->indices[i], offsets[i]);
    return status;
}

/* Gives an output's type, and whether it can be addressed. */
static int es_output_type(const es_checker *checker, const es_row_form *form,
                          const int64_t *offsets, const es_row_operand *output, es_type *type)
{
    const es_type blank = {output->dtype, output->rank, {0}};
    *type = blank;
    for (int axis = 0; axis < output->rank; axis++) {
        const es_row_index *index = &form->indices[output->indices[axis]];
        const int64_t offset = offsets[output->indices[axis]];
        const es_row_index *leader = es_leader_of(form, index);
        int64_t extent = leader ? ES_UNKNOWN : offset;
        if (index->input >= 0) {
            extent = es_shape_entry(checker, index->input, index->axis);
        } else if (leader && leader->input >= 0) {
            const int64_t from = es_shape_entry(checker, leader->input, leader->axis);
            if (from >= 0 && es_add_offsets(from, offset) < 0)
                return 0;
            if (from >= 0 || offset == 0)
                extent = from + offset;
        }
        type->shape[axis] = extent;
    }
    return es_fits(type);
}

/* x * y + z, or INT64_MAX if that is less. None of them is negative. */
static int64_t es_capped(int64_t x, int64_t y, int64_t z)
{
    return y && x > (INT64_MAX - z) / y ? INT64_MAX : x * y + z;
}

/* Whether some stride is less than what the axes with smaller ones span, as far as is known. */
static int es_strides_collide(const es_type *type, const int64_t *given)
{
    int64_t strides[ES_MAX_RANK];
    int64_t dense = 1;
    for (int axis = type->rank - 1; axis >= 0; axis--) {
        const int64_t stride = given[axis] == ES_STRIDE_DENSE ? dense : given[axis];
        const int64_t extent = type->shape[axis];
        if (extent == 0)
            return 0;
        dense = stride < 0 || extent < 0 ? ES_STRIDE_PASSED : es_capped(stride, extent, 0);
        strides[axis] = extent > 1 ? stride : ES_STRIDE_PASSED;
    }
    for (int outer = 0; outer < type->rank; outer++) {
        int64_t span = 1;
        for (int inner = 0; inner < type->rank; inner++)
            if (inner != outer && strides[inner] >= 0 && strides[inner] <= strides[outer])
                span = es_capped(strides[inner], type->shape[inner] - 1, span);
        if (strides[outer] >= 0 && (strides[outer] < span || span == INT64_MAX))
            return 1;
    }
    return 0;
}

es_status es_check_row(const char *name, const es_row_form *form, const int64_t *offsets,
                       const es_type *inputs, es_type *result, es_report *why)
{
    if (!inputs && form->input_count)
        return es_refuse(why, ES_ERROR_ARGUMENT, name, "inputs is null");
    for (int input = 0; input < form->input_count; input++) {
        const es_row_operand *operand = &form->operands[input];
        if (inputs[input].dtype != operand->dtype)
            return es_refuse(why, ES_ERROR_TYPE, name, "%s has dtype %t but the kernel takes %t",
                             es_name_in(form, operand->name), inputs[input].dtype, operand->dtype);
    }
    es_checker checker;
    es_start_check(&checker, name, inputs, sizeof *inputs, why);
    const es_status status = es_check_shapes(&checker, form, offsets);
    if (status != ES_OK)
        return status;

    /* From the last, so that the first is left in `type`. */
    es_type type = {0, 0, {0}};
    for (int i = form->operand_count - 1; i >= form->input_count; i--) {
        const es_row_operand *output = &form->operands[i];
        if (!es_output_type(&checker, form, offsets, output, &type))
            return es_refuse(why, ES_ERROR_SHAPE, name, "the result is too large to address");
        if (ES_CHECKS_STRIDES && output->strides >= 0 &&
            es_strides_collide(&type, form->strides + output->strides))
            return es_refuse(why, ES_ERROR_SHAPE, name, "%s is too large for its fixed strides",
                             es_name_in(form, output->name));
    }
    if (result)
        *result = type;
    return es_accept(why, checker.constraints, checker.constraint_count);
}
