/* From an expression and its tensors' layouts to a recipe. */
#include RUNTIME_HEADER

/* From this many terms, it pays to sum an input over its own loops before it is multiplied. */
#define ES_WORTH_A_CHAIN 2048.0

static void es_add_type(es_report *why, const es_type *type)
{
    es_add_words(why, "%t[", type->dtype);
    for (int axis = 0; axis < type->rank; axis++)
        es_add_words(why, axis ? ",%e" : "%e", type->shape[axis]);
    es_add_words(why, "]");
}

static es_status es_check_output(const char *expr, const es_type *result, const es_tensor *out,
                                 es_report *why)
{
    if (!out)
        return es_refuse(why, ES_ERROR_ARGUMENT, expr, "out is null");
    const es_type *given = &out->type;
    int same_shape = given->rank == result->rank;
    for (int axis = 0; same_shape && axis < result->rank; axis++)
        same_shape = given->shape[axis] == result->shape[axis];
    if (same_shape && given->dtype == result->dtype)
        return ES_OK;
    const es_status status = given->dtype != result->dtype ? ES_ERROR_TYPE : ES_ERROR_SHAPE;
    es_refuse(why, status, expr, "the result is ");
    es_add_type(why, result);
    if ((unsigned)given->rank > ES_MAX_RANK) {
        es_add_words(why, " but out has rank %d", given->rank);
    } else {
        es_add_words(why, " but out is ");
        es_add_type(why, given);
    }
    return status;
}

static es_status es_describe_all(const char *expr, const es_tensor *inputs, const es_tensor *out,
                                 es_recipe *recipe, es_report *why)
{
    const es_operand *result = &recipe->out;
    if (!es_describe(out, &recipe->out))
        return es_refuse(why, ES_ERROR_SHAPE, expr, "the strides of out are too large to address");
    if (!result->dense && es_overlaps_itself(result))
        return es_refuse(why, ES_ERROR_OVERLAP, expr, "the strides of out make it overlap itself");
    for (int input = 0; input < recipe->input_count; input++) {
        es_operand *operand = &recipe->inputs[input];
        if (!es_describe(&inputs[input], operand))
            return es_refuse(why, ES_ERROR_SHAPE, expr,
                             "the strides of %c are too large to address", es_input_name(input));
        operand->gap = (uintptr_t)(operand->low + operand->bytes - 1) - (uintptr_t)result->low;
        operand->reach = (uintptr_t)operand->bytes + (uintptr_t)result->bytes - 1;
    }
    return ES_OK;
}

static void es_call_kernel(es_recipe *recipe, int kernel, int swapped)
{
    recipe->way = swapped ? ES_WAY_SWAPPED_CALL : ES_WAY_CALL;
    recipe->kernel = kernel;
    recipe->call = es_kernels[kernel].call;
    recipe->function = es_functions()[kernel];
}

static void es_prepare_fill(es_recipe *recipe, es_way way)
{
    const es_operand *out = &recipe->out;
    es_nest *nest = &recipe->work.step.nest;
    nest->count = out->rank;
    for (int axis = 0; axis < out->rank; axis++)
        nest->loops[axis] = es_make_loop(out->shape[axis], 0, 0, out->strides[axis]);
    es_simplify(nest);
    recipe->way = way;
    recipe->kernel = es_prepare_move(nest, out->dtype);
}

static int es_needs_chain(const es_problem *problem, const es_operand *inputs)
{
    if (problem->input_count != 2)
        return problem->input_count > 2;
    uint64_t loops[2] = {0, 0};
    for (int input = 0; input < 2; input++)
        for (int axis = 0; axis < inputs[input].rank; axis++)
            loops[input] |= (uint64_t)(inputs[input].shape[axis] != 1) << inputs[input].loops[axis];
    if (!((loops[0] ^ loops[1]) & problem->summed))
        return 0;
    double terms = 1;
    for (int loop = 0; loop < problem->loop_count; loop++)
        terms *= (double)problem->extents[loop];
    return terms >= ES_WORTH_A_CHAIN;
}

static void es_prepare_one_step(const es_problem *problem, const es_operand *inputs,
                                es_recipe *recipe)
{
    es_step *step = &recipe->work.step;
    step->input_count = problem->input_count;
    step->operation = problem->arithmetic.operation;
    step->accumulate = 0;
    step->nest.count = problem->loop_count;
    for (int loop = 0; loop < problem->loop_count; loop++)
        step->nest.loops[loop] = es_make_loop((ptrdiff_t)problem->extents[loop], 0, 0, 0);
    step->dtypes[ES_B] = step->casts[ES_B] = problem->arithmetic.casts[0];
    for (int side = 0; side < step->input_count; side++) {
        step->dtypes[side] = (uint8_t)inputs[side].dtype;
        step->casts[side] = problem->arithmetic.casts[side];
        es_add_strides(&step->nest, side, &inputs[side]);
    }
    step->dtypes[ES_OUT] = problem->arithmetic.result;
    es_add_strides(&step->nest, ES_OUT, &recipe->out);
    es_prepare_step(step);
    recipe->way = ES_WAY_STEP;
    recipe->kernel = es_kernel_of(step);
    if (es_is_move(step) || step->staged || recipe->first_input ||
        step->grouped < step->nest.count || !step->kernels.overwrite ||
        step->form == ES_FORM_CONTRACTION ||
        (es_forms[step->form].by_rows && step->numbers[ES_ROLE_M] > 1))
        return;
    for (int i = 0; i < ES_NUMBERS; i++)
        recipe->numbers[i] = step->numbers[i];
    es_call_kernel(recipe, recipe->kernel, step->swapped);
}

/* A short cut to what es_prepare_step would decide for a product of two matrices, in any
 * transposition, that needs no staging. False for any other problem. */
static int es_prepare_matmul(const es_problem *problem, es_recipe *recipe)
{
    const es_operand *a = &recipe->inputs[0];
    const es_operand *b = &recipe->inputs[1];
    const es_operand *out = &recipe->out;
    const es_dtype dtype = out->dtype;
    const int kernel = es_catalogue.sums[dtype][ES_FORM_MATMUL].overwrite;
    if (problem->input_count != 2 || problem->loop_count != 3 || !kernel || out->rank != 2 ||
        a->rank != 2 || b->rank != 2 || a->dtype != dtype || b->dtype != dtype ||
        problem->arithmetic.casts[0] != dtype || problem->axes[0][1] != 1)
        return 0;
    /* So a has the loops 0 and 1, and b has the loop 2. These are the axes of the summed one. */
    const int b_k = problem->axes[1][0] == 2;
    const int a_k = problem->axes[1][b_k];
    if (a_k == 2 || problem->summed != 1u << a_k || a->shape[0] == 1 || a->shape[1] == 1 ||
        b->shape[0] == 1 || b->shape[1] == 1)
        return 0;
    const int out_n = out->strides[1] == 1;
    if (out->strides[out_n] != 1)
        return 0;
    const int swapped = problem->result_axes[out_n] != 2;
    const int left = swapped ? ES_B : ES_A; /* the kernel's side for each input */
    const int right = swapped ? ES_A : ES_B;
    ptrdiff_t *numbers = recipe->numbers;
    numbers[ES_ROLE_M] = out->shape[!out_n];
    numbers[ES_ROLE_N] = out->shape[out_n];
    numbers[ES_ROLE_K] = a->shape[a_k];
    numbers[ES_STRIDE(left, swapped ? ES_ROLE_N : ES_ROLE_M)] = a->strides[!a_k];
    numbers[ES_STRIDE(left, ES_ROLE_K)] = a->strides[a_k];
    numbers[ES_STRIDE(right, swapped ? ES_ROLE_M : ES_ROLE_N)] = b->strides[!b_k];
    numbers[ES_STRIDE(right, ES_ROLE_K)] = b->strides[b_k];
    numbers[ES_STRIDE(ES_OUT, ES_ROLE_M)] = out->strides[!out_n];
    es_call_kernel(recipe, kernel, swapped);
    return 1;
}

/* For a problem with loops, and an output that is not empty. */
static void es_prepare_loops(const es_problem *problem, es_recipe *recipe)
{
    es_operand *inputs = &recipe->inputs[problem->first_input];
    for (int input = 0; input < problem->input_count; input++) {
        if (!inputs[input].bytes) {
            es_prepare_fill(recipe, ES_WAY_ZEROS);
            return;
        }
    }
    const int row = recipe->out.dense && !problem->first_input ? es_find_row(problem, inputs) : 0;
    if (row) {
        for (int loop = 0; loop < problem->loop_count; loop++)
            recipe->numbers[loop] = (ptrdiff_t)problem->extents[loop];
        es_call_kernel(recipe, row, 0);
        return;
    }
    if (es_prepare_matmul(problem, recipe))
        return;
    for (int input = 0; input < problem->input_count; input++)
        for (int axis = 0; axis < inputs[input].rank; axis++)
            inputs[input].loops[axis] = problem->axes[input][axis];
    for (int axis = 0; axis < recipe->out.rank; axis++)
        recipe->out.loops[axis] = problem->result_axes[axis];
    if (es_needs_chain(problem, inputs)) {
        recipe->way = ES_WAY_CHAIN;
        es_prepare_chain(problem, recipe);
    } else {
        es_prepare_one_step(problem, inputs, recipe);
    }
}

es_status es_prepare(const char *expr, const es_tensor *inputs, size_t count, const es_tensor *out,
                     es_recipe *recipe, es_report *why)
{
    es_problem problem;
    recipe->owner = NULL;
    es_status status =
        es_analyse(expr, inputs ? &inputs->type : NULL, sizeof *inputs, count, &problem, why);
    if (status != ES_OK)
        return status;
    if (problem.unknown)
        return es_refuse(why, ES_ERROR_SHAPE, expr, "an input has an extent that is not known");
    recipe->input_count = (int)count;
    recipe->first_input = problem.first_input;
    status = es_check_output(expr, &problem.result, out, why);
    if (status == ES_OK)
        status = es_describe_all(expr, inputs, out, recipe, why);
    if (status != ES_OK)
        return status;
    if (!recipe->out.bytes)
        recipe->way = ES_WAY_NOTHING;
    else if (problem.work == ES_WORK_LOOPS)
        es_prepare_loops(&problem, recipe);
    else
        es_prepare_fill(recipe, problem.work == ES_WORK_TRUE ? ES_WAY_TRUE : ES_WAY_ZEROS);
    recipe->owner = es_kernels;
    return ES_OK;
}
