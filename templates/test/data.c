#include "data.h"

#include <math.h> /* for its macros only */
#include <stdlib.h>
#include <string.h>

#include "fitting.h"
#include "indices.h"
#include "region.h"

/* A large operand repeats after this many elements: a prime, so no block or row lines up. */
enum { PERIOD = 65521 };

const char *esv_data_name(esv_data data)
{
    static const char *const names[] = {"small integers",
                                        "random data",
                                        "planted NaN",
                                        "planted infinity",
                                        "planted NaN in first place",
                                        "planted NaN in last place",
                                        "floats of any size",
                                        "sparse data",
                                        "very sparse data",
                                        "scalars of 0 and 1",
                                        "an index out of range",
                                        "an outlier",
                                        "a singular matrix",
                                        "matrices that need pivoting",
                                        "ill-conditioned matrices",
                                        "badly scaled matrices"};
    return names[data];
}

bool esv_data_is_planted(esv_data data)
{
    return data >= ESV_NANS && data <= ESV_LAST_NAN;
}

bool esv_data_is_fitted(esv_data data, const esv_problem *problem)
{
    return problem->staged && data != ESV_SMALL && (data < ESV_WILD || data >= ESV_ZEROS);
}

static bool has_small_integers(esv_data data)
{
    return data == ESV_SMALL || esv_data_is_planted(data) || data >= ESV_ZEROS;
}

bool esv_data_is_whole(esv_data data, const esv_problem *problem)
{
    return has_small_integers(data) && !esv_data_is_fitted(data, problem);
}

/* Whether a kind of data has something special in store for an operand. */
static bool affects(esv_data data, const esv_problem *problem, int operand)
{
    const esv_operand *own = &problem->kernel->operands[operand];
    if (own->role > ESV_SCALAR && !own->updated) {
        return false;
    }
    switch (data) {
    case ESV_BAD_INDEX:
        return esv_is_index(problem, operand);
    case ESV_UNMET:
        return own->fit.is_required;
    case ESV_SINGULAR_MATRIX:
        return own->fit.demand >= ESV_FULL_RANK;
    case ESV_PIVOTING:
        return own->fit.is_argument && own->fit.demand == ESV_FULL_RANK;
    case ESV_ILL_CONDITIONED:
    case ESV_SCALED:
        return own->fit.is_argument && esv_is_inexact(own->dtype);
    default:
        return esv_data_is_planted(data) && problem->staged && esv_is_inexact(own->dtype);
    }
}

static uint32_t count_affected(esv_data data, const esv_problem *problem)
{
    uint32_t count = 0;
    for (int i = 0; i < problem->kernel->operand_count; i++) {
        count += affects(data, problem, i);
    }
    return count;
}

int esv_choose_victim(esv_data data, const esv_problem *problem, uint64_t *state)
{
    const uint32_t count = count_affected(data, problem);
    uint32_t passed_over = count > 1 ? esv_below(count, state) : 0;
    for (int i = 0; i < problem->kernel->operand_count; i++) {
        if (affects(data, problem, i) && passed_over-- == 0) {
            return i;
        }
    }
    return ESV_NONE;
}

/* What a formula does, as far as that bears on its data. */
typedef struct {
    bool floats, scalars;
    bool complex_quotient, complex_product;
    bool saturates, wants_ones, wants_one_sign;
} traits;

static traits traits_of(const esv_problem *problem)
{
    const esv_kernel *kernel = problem->kernel;
    traits found = {0};
    for (int i = 0; i < kernel->operand_count; i++) {
        const esv_operand *operand = &kernel->operands[i];
        found.floats |=
            esv_is_inexact(operand->dtype) && (operand->role <= ESV_SCALAR || operand->updated);
        found.scalars |= operand->role == ESV_SCALAR;
    }
    for (const esv_node *node = kernel->nodes; node < kernel->nodes + kernel->node_count; node++) {
        if (node->kind == ESV_FOLD) {
            const bool complex_op = problem->complex && node->count > 1;
            found.complex_quotient |= complex_op && node->operation == ESV_DIV;
            found.complex_product |= complex_op && node->operation == ESV_MUL;
            found.saturates |=
                node->summed && (node->reduction == ESV_OR || node->dtype == ESV_BOOL);
            found.wants_ones |= node->summed && node->reduction == ESV_MIN;
            /* Under min or max, infinities of both signs in one chain would make its order matter.
             */
            found.wants_one_sign |= node->unsettles && node->reduction != ESV_ADD;
        }
    }
    return found;
}

bool esv_data_suits(esv_data data, const esv_problem *problem)
{
    const traits has = traits_of(problem);
    /* An empty sum may or may not be multiplied by a NaN beside it. */
    const bool plants = has.floats && (problem->kernel->plain || !problem->empty);
    switch (data) {
    case ESV_NANS:
    case ESV_FIRST_NAN:
    case ESV_LAST_NAN:
        return plants;
    case ESV_INFINITIES: /* the usual formulas for a complex quotient differ on x / infinity */
        return plants && !has.complex_quotient && !problem->matrices;
    case ESV_WILD:
        return plants && !problem->approximate && !has.complex_quotient && !has.complex_product;
    case ESV_SPARSE:
    case ESV_SPARSER:
        return problem->terms > 2 && has.saturates;
    case ESV_ZEROS:
        return has.scalars;
    case ESV_SMALL:
    case ESV_RANDOM:
        return true;
    default:
        return count_affected(data, problem) > 0;
    }
}

size_t esv_landmark(size_t size, uint64_t *state)
{
    const size_t landmarks[] = {0, size - 1, size - 1, size - 1 - size / 3};
    return landmarks[esv_below(4, state)];
}

static double power(double x, int n)
{
    double product = 1;
    while (n-- > 0) {
        product *= x;
    }
    return product;
}

/* The largest size of small integer at which sums of products are still exact in f32. */
static uint32_t amplitude(const esv_problem *problem)
{
    const int factors = problem->degree;
    uint32_t most = 7;
    while (most > 1 &&
           problem->terms * power(problem->complex ? most + 1 : (most + 1) / 2.0, factors) >
               0x1p22) {
        most--;
    }
    return most;
}

/* The share of elements to set, for about one term in each reduction to stand out. */
static double density(const esv_problem *problem, esv_data data)
{
    const int inputs = problem->degree > problem->width ? problem->degree : problem->width;
    if (data == ESV_SPARSER) {
        return 0.7 / (problem->terms * inputs);
    }
    double share = 1;
    while (power(share, inputs) * problem->terms > 0.8) {
        share *= 0.95;
    }
    return share;
}

/* Whether the formula converts an operand's elements to a float, and to nothing else first. */
static bool is_read_as_float(const esv_kernel *kernel, int operand)
{
    bool found =
        kernel->operands[operand].updated && esv_is_inexact(kernel->operands[operand].dtype);
    for (const esv_node *node = kernel->nodes; node < kernel->nodes + kernel->node_count; node++) {
        found |=
            node->kind == ESV_ELEMENT && node->operand == operand && esv_is_inexact(node->dtype);
    }
    return found;
}

static esv_number any_number(const esv_problem *problem, esv_dtype type, bool as_float,
                             esv_data data, uint64_t *state)
{
    if (!esv_is_inexact(type)) {
        esv_number x = esv_any_integer(type, state);
        const int width = 96 / problem->degree;
        if (problem->approximate && as_float && width < 64 && width < (int)(8 * esv_size(type))) {
            x.bits &= (UINT64_C(1) << width) - 1; /* or products would overflow f32 */
        }
        return x;
    }
    const bool any_size = data == ESV_WILD || !as_float;
    double re = any_size ? esv_wild(problem->flushes, state) : esv_moderate(state);
    if (type == ESV_F16 && !any_size && problem->degree <= 2 && esv_below(8, state) == 0) {
        re *= 0x1p-14; /* subnormal */
    }
    if (!esv_is_complex(type)) {
        return (esv_number){0, re, 0, 0};
    }
    return esv_complex(re, any_size ? esv_wild(problem->flushes, state) : esv_moderate(state));
}

static void plant(void *array, const esv_layout *layout, bool one_sign, esv_data data,
                  uint64_t *state)
{
    const esv_operand *operand = layout->operand;
    size_t place[ESV_MAX_RANK];
    for (int axis = 0; axis < operand->rank; axis++) {
        place[axis] = esv_landmark(layout->extents[axis], state);
        if (data == ESV_FIRST_NAN || data == ESV_LAST_NAN) {
            place[axis] = data == ESV_LAST_NAN ? layout->extents[axis] - 1 : 0;
        }
        for (int other = 0; other < axis; other++) { /* so that a diagonal has it */
            place[axis] =
                operand->extents[other] == operand->extents[axis] ? place[other] : place[axis];
        }
    }
    const double infinity = !one_sign && esv_below(2, state) ? -INFINITY : INFINITY;
    const double special = data == ESV_INFINITIES ? infinity : NAN;
    const bool imaginary = esv_is_complex(operand->dtype) && esv_below(2, state);
    esv_store(array, esv_element_at(layout, place), operand->dtype,
              imaginary ? esv_complex(1, special) : esv_complex(special, 1));
}

/* A scalar of 0 would hide the rest of its term, so only ESV_ZEROS has them. */
static esv_number small_scalar(esv_dtype type, uint32_t most, esv_data data, uint64_t *state)
{
    const uint32_t choice = data == ESV_ZEROS ? esv_below(5, state) : 4;
    esv_number x = {choice == 3, choice == 3, 0, 0};
    while (choice == 4 && x.bits == 0) {
        x = esv_small(type, most, state);
    }
    return x;
}

static void fill_freely(void *array, const esv_problem *problem, int operand, esv_data data,
                        uint64_t *state)
{
    const esv_layout *layout = &problem->layouts[operand];
    const esv_role role = layout->operand->role;
    const esv_dtype type = layout->operand->dtype;
    const size_t size = esv_size(type);
    const size_t count = layout->elements;
    const traits has = traits_of(problem);
    const bool sparse = data == ESV_SPARSE || data == ESV_SPARSER;
    const double share = sparse && role != ESV_OUTPUT ? density(problem, data) : 0.25;
    const bool as_float = is_read_as_float(problem->kernel, operand);
    const uint32_t most = amplitude(problem);
    for (size_t i = 0; i < count && (i < PERIOD || sparse); i++) {
        esv_number x;
        if (has_small_integers(data)) {
            x = role == ESV_SCALAR ? small_scalar(type, most, data, state)
                                   : esv_small(type, most, state);
        } else if (sparse && (esv_uniform(state) < share) == has.wants_ones) {
            x = (esv_number){0};
        } else if (sparse && (has.wants_ones || type == ESV_BOOL)) {
            x = (esv_number){1, 1, 0, 0};
        } else {
            x = any_number(problem, type, as_float, data, state);
        }
        esv_store(array, i, type, x);
    }
    for (size_t i = PERIOD; i < count && !sparse; i += PERIOD) {
        const size_t run = count - i < PERIOD ? count - i : PERIOD;
        memcpy((char *)array + i * size, array, run * size);
    }
}

void esv_fill(void *array, const esv_problem *problem, int operand, esv_data data, uint64_t *state)
{
    const bool is_victim = problem->victim == ESV_NONE || problem->victim == operand;
    if (esv_is_index(problem, operand)) {
        esv_fill_index(array, problem, operand, data == ESV_BAD_INDEX && is_victim, state);
        return;
    }
    if (!esv_fill_fitting(array, problem, operand, data, state)) {
        fill_freely(array, problem, operand, data, state);
    }
    const esv_layout *layout = &problem->layouts[operand];
    const esv_dtype type = layout->operand->dtype;
    const size_t size = esv_size(type);
    const size_t count = layout->elements;
    /* An operand without axes would spoil every output, so it is spared more often. */
    const bool special = esv_data_is_planted(data) && is_victim;
    if (special && count && esv_is_inexact(type) && (count > 1 || esv_below(4, state) == 0)) {
        plant(array, layout, traits_of(problem).wants_one_sign, data, state);
    }
    if (data != ESV_SMALL) {
        esv_poison_unread(array, layout);
    }
    const esv_symmetry symmetry = layout->operand->symmetry;
    for (size_t i = 0; symmetry != ESV_GENERAL && i < count; i++) {
        const size_t mirror = esv_mirror(layout, i);
        if (symmetry == ESV_HERMITIAN && mirror >= i) {
            const esv_number x = esv_load(array, mirror, type);
            esv_store(array, i, type, esv_complex(x.re, mirror == i ? 0 : -x.im));
        } else if (mirror > i) {
            memcpy((char *)array + i * size, (char *)array + mirror * size, size);
        }
    }
}

void esv_fill_passed(void *passed, const esv_problem *problem, int operand, esv_data data,
                     uint64_t *state)
{
    const esv_layout *layout = &problem->layouts[operand];
    const size_t size = esv_size(layout->operand->dtype);
    char *dense = layout->dense ? passed : esv_allocate(layout->elements, size);
    esv_fill(dense, problem, operand, data, state);
    for (size_t i = 0; layout->operand->known && i < layout->elements; i++) {
        esv_number x;
        if (esv_is_known(layout, i, &x)) {
            memset(dense + i * size, 0xff, size);
        }
    }
    if (!layout->dense) {
        memset(passed, 0xff, layout->bytes);
        esv_scatter(layout, passed, dense);
        free(dense);
    }
}
