/* The check of an op on a pair of dtypes. The table of pairs has settled the result's dtype, so
 * what is left is the shape. The common shapes are decided here, and all else by es_analyse. */
#include LIBRARY_HEADER
#include EXPR_HEADER
#ifdef ES_STANDALONE_H
#include "names.h"
#endif

/* Keeps a slower path's registers and stack out of the quick ones. */
#if defined(__GNUC__) || defined(__clang__)
#define ES_APART __attribute__((noinline))
#else
#define ES_APART
#endif

/* Marks a check that only some tables of pairs lead to. */
#if defined(__GNUC__) || defined(__clang__)
#define ES_OPTIONAL __attribute__((unused))
#else
#define ES_OPTIONAL
#endif

ES_APART static es_status es_check_in_full(const char *expr, const es_type *inputs, size_t count,
                                           es_type *result, es_report *why)
{
    es_problem problem;
    const es_status status = es_analyse(expr, inputs, sizeof *inputs, count, &problem, why);
    if (status == ES_OK && result) {
        result->dtype = problem.result.dtype;
        result->rank = problem.result.rank;
        for (int axis = 0; axis < problem.result.rank; axis++)
            result->shape[axis] = problem.result.shape[axis];
    }
    return status;
}

static inline es_status es_give_matrix(es_dtype dtype, uint64_t rows, uint64_t columns,
                                       es_type *result, es_report *why)
{
    if (result) {
        result->dtype = dtype;
        result->rank = 2;
        result->shape[0] = (int64_t)rows;
        result->shape[1] = (int64_t)columns;
    }
    return es_accept(why, NULL, 0);
}

/* Whether `whole` has a modest size, and `part` broadcasts to it by the rules of ES_BROADCAST_AXES.
 */
static inline int es_covers(const es_type *whole, const es_type *part)
{
    const int shift = whole->rank - part->rank;
    uint64_t size = 1;
    for (int axis = 0; axis < whole->rank; axis++) {
        const int64_t extent = whole->shape[axis];
        size *= (uint64_t)extent;
        if ((((uint64_t)extent - 1) | size) >= ES_MODEST_SIZE)
            return 0;
        if (axis >= shift && part->shape[axis - shift] != extent && part->shape[axis - shift] != 1)
            return 0;
    }
    return 1;
}

/* An op on any ranks. It is quick where one input already has the result's shape. */
ES_APART static es_status es_check_tensors(const char *expr, const es_type *inputs, es_dtype dtype,
                                           es_type *result, es_report *why)
{
    const es_type *a = &inputs[0];
    const es_type *b = &inputs[1];
    const es_type *whole = NULL;
    if (es_rules.broadcast == ES_BROADCAST_AXES && !es_rules.matrices &&
        (unsigned)a->rank <= ES_MAX_RANK && (unsigned)b->rank <= ES_MAX_RANK) {
        if (a->rank >= b->rank && es_covers(a, b))
            whole = a;
        else if (b->rank >= a->rank && es_covers(b, a))
            whole = b;
    }
    if (!whole)
        return es_check_in_full(expr, inputs, 2, result, why);
    if (result) {
        *result = *whole;
        result->dtype = dtype;
    }
    return es_accept(why, NULL, 0);
}

/* An op whose dtypes give `dtype`. Two matrices take no loop. */
ES_OPTIONAL static inline es_status es_check_elementwise(const char *expr, const es_type *inputs,
                                                         es_dtype dtype, es_type *result,
                                                         es_report *why)
{
    if (inputs[0].rank != 2 || inputs[1].rank != 2)
        return es_check_tensors(expr, inputs, dtype, result, why);
    const int64_t *a = inputs[0].shape;
    const int64_t *b = inputs[1].shape;
    uint64_t rows = (uint64_t)a[0];
    uint64_t columns = (uint64_t)a[1];
    if (a[0] != b[0] || a[1] != b[1]) {
        const int by_axes =
            (a[0] == b[0] || a[0] == 1 || b[0] == 1) && (a[1] == b[1] || a[1] == 1 || b[1] == 1);
        const int by_scalar = (a[0] == 1 && a[1] == 1) || (b[0] == 1 && b[1] == 1);
        if (!(es_rules.broadcast == ES_BROADCAST_AXES && by_axes) &&
            !(es_rules.broadcast == ES_BROADCAST_SCALAR && by_scalar))
            return es_check_in_full(expr, inputs, 2, result, why);
        rows = rows == 1 ? (uint64_t)b[0] : rows;
        columns = columns == 1 ? (uint64_t)b[1] : columns;
    }
    if (((rows - 1) | (columns - 1) | rows * columns) >= ES_MODEST_SIZE)
        return es_check_in_full(expr, inputs, 2, result, why);
    return es_give_matrix(dtype, rows, columns, result, why);
}

/* A matmul whose dtypes give `dtype`. */
ES_OPTIONAL static inline es_status es_check_matmul(const char *expr, const es_type *inputs,
                                                    es_dtype dtype, es_type *result, es_report *why)
{
    if (inputs[0].rank != 2 || inputs[1].rank != 2 || inputs[0].shape[1] != inputs[1].shape[0])
        return es_check_in_full(expr, inputs, 2, result, why);
    const uint64_t m = (uint64_t)inputs[0].shape[0];
    const uint64_t k = (uint64_t)inputs[0].shape[1];
    const uint64_t n = (uint64_t)inputs[1].shape[1];
    if (((m - 1) | (k - 1) | (n - 1) | m * k | k * n | m * n) >= ES_MODEST_SIZE)
        return es_check_in_full(expr, inputs, 2, result, why);
    return es_give_matrix(dtype, m, n, result, why);
}

/* Whether a refusal of the dtypes is the first thing wrong with `type`, and no empty-matrix rule
 * sets it aside. */
static inline int es_is_ordinary(const es_type *type)
{
    if (es_rules.matrices ? type->rank != 2 : (unsigned)type->rank > ES_MAX_RANK)
        return 0;
    for (int axis = 0; es_rules.empties && axis < type->rank; axis++)
        if (type->shape[axis] == 0)
            return 0;
    return 1;
}

ES_OPTIONAL static inline es_status es_check_refused(const char *expr, const es_type *inputs,
                                                     size_t count, es_type *result, es_report *why)
{
    if (!why && es_is_ordinary(&inputs[0]) && es_is_ordinary(&inputs[1]))
        return ES_ERROR_TYPE;
    return es_check_in_full(expr, inputs, count, result, why);
}

es_status PUBLIC(check)(const char *expr, const es_type *inputs, size_t count, es_type *result,
                        es_report *why)
{
    if (expr && inputs && count == 2 && (uint32_t)(inputs[0].dtype | inputs[1].dtype) < 16) {
        const int op = es_find_op(expr);
        if (op != ES_OP_EINSUM)
            return es_rules.outcomes[es_rules.pairs[op][inputs[0].dtype][inputs[1].dtype]].check(
                expr, inputs, count, result, why);
    }
    return es_check_in_full(expr, inputs, count, result, why);
}
