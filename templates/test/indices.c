#include "indices.h"

#include <stdlib.h>

#include "data.h"
#include "region.h"

typedef struct {
    int64_t low, high;
} range;

static int64_t floor_of(int64_t a, int64_t b)
{
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

/* Whether a term holds an index operand: `operand`, or if that is ESV_NONE, any. */
static bool has_index(const esv_kernel *kernel, const esv_term *term, int operand)
{
    if (term->node == ESV_NONE) {
        return false;
    }
    const esv_node *node = &kernel->nodes[term->node];
    if (node->kind == ESV_ELEMENT) {
        return operand == ESV_NONE || node->operand == operand;
    }
    bool found = false;
    for (int t = 0; t < node->term_count; t++) {
        found |= has_index(kernel, &node->terms[t], operand);
    }
    return found;
}

/* The values of a subscript, less its index operands and the quotients that have any. Those terms
 * are counted in `left_out`. */
static range reach_of(const esv_problem *problem, const esv_node *node, int64_t *left_out)
{
    range sum = {0, 0};
    for (const esv_term *term = node->terms; term < node->terms + node->term_count; term++) {
        const esv_node *inner = term->node == ESV_NONE ? NULL : &problem->kernel->nodes[term->node];
        range own = {1, 1};
        if (inner && inner->kind == ESV_REMAINDER) {
            own = (range){0, inner->divisor - 1};
        } else if (has_index(problem->kernel, term, ESV_NONE)) {
            own = (range){0, 0};
            ++*left_out;
        } else if (inner) {
            own = reach_of(problem, inner, left_out);
            own = (range){floor_of(own.low, inner->divisor), floor_of(own.high, inner->divisor)};
        } else if (term->letter != ESV_NONE) {
            const size_t size = problem->sizes[term->letter];
            own = (range){0, size ? (int64_t)size - 1 : 0};
        }
        sum.low += term->times * (term->times < 0 ? own.high : own.low);
        sum.high += term->times * (term->times < 0 ? own.low : own.high);
    }
    return sum;
}

/* Narrow `found` to the values of an operand that keep a subscript within `room`. Several index
 * operands share the room. */
static void narrow(const esv_problem *problem, const esv_node *node, range room, int operand,
                   range *found)
{
    int64_t sharers = 0;
    const range rest = reach_of(problem, node, &sharers);
    room = (range){room.low - rest.low, room.high - rest.high};
    for (const esv_term *term = node->terms; term < node->terms + node->term_count; term++) {
        if (!has_index(problem->kernel, term, operand)) {
            continue;
        }
        const esv_node *inner = &problem->kernel->nodes[term->node];
        const int64_t step = term->times * sharers;
        const int64_t divisor = inner->divisor;
        range own = {0, 0};
        if (step != 0) {
            own = step > 0 ? (range){-floor_of(-room.low, step), floor_of(room.high, step)}
                           : (range){-floor_of(-room.high, step), floor_of(room.low, step)};
        }
        if (inner->kind == ESV_ELEMENT) {
            found->low = own.low > found->low ? own.low : found->low;
            found->high = own.high < found->high ? own.high : found->high;
        } else if (inner->kind == ESV_QUOTIENT) {
            narrow(problem, inner, (range){own.low * divisor, (own.high + 1) * divisor - 1},
                   operand, found);
        }
    }
}

bool esv_is_index(const esv_problem *problem, int operand)
{
    const esv_kernel *kernel = problem->kernel;
    bool found = false;
    for (int i = 0; i < kernel->check_count; i++) {
        found |= has_index(kernel, &(esv_term){.node = kernel->checks[i].node}, operand);
    }
    return found;
}

static int by_size(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* Row pointers, from 0 to `last`. Some rows are empty, one may have its bounds the wrong way round,
 * and an entry or two at either end may belong to no row. */
static void ascend(uint64_t *steps, size_t count, uint64_t last, uint64_t *state)
{
    const uint64_t first = last > 4 ? esv_below(3, state) : 0;
    last -= last > 4 ? esv_below(3, state) : 0;
    for (size_t i = 0; i < count; i++) {
        const bool is_empty = i > 0 && esv_below(8, state) == 0;
        steps[i] = is_empty ? steps[i - 1] : first + esv_random(state) % (last - first + 1);
    }
    qsort(steps, count, sizeof *steps, by_size);
    steps[0] = first;
    steps[count - 1] = last;
    if (count > 2 && esv_below(2, state)) {
        const size_t row = (size_t)(esv_random(state) % (count - 1));
        const uint64_t start = steps[row];
        steps[row] = steps[row + 1];
        steps[row + 1] = start;
    }
}

void esv_fill_index(void *array, const esv_problem *problem, int operand, bool bad, uint64_t *state)
{
    const esv_kernel *kernel = problem->kernel;
    const esv_layout *layout = &problem->layouts[operand];
    const esv_dtype type = layout->operand->dtype;
    const uint64_t least = esv_least(type).bits;
    const uint64_t greatest = esv_greatest(type).bits;
    /* Far from the limits, so that an operand that nothing narrows cannot make a sum wrap. */
    const int64_t most = (int64_t)(greatest < INT32_MAX ? greatest : INT32_MAX / 2);
    range r = {esv_is_signed(type) ? -most : 0, most};
    for (int i = 0; i < kernel->check_count; i++) {
        const esv_check *check = &kernel->checks[i];
        const range room = {0, (int64_t)problem->sizes[check->extent] - !check->is_bound};
        narrow(problem, &kernel->nodes[check->node], room, operand, &r);
    }
    const uint64_t count = r.high < r.low ? 1 : (uint64_t)(r.high - r.low) + 1;
    const int rank = layout->operand->rank;
    const bool ascends = layout->operand->fit.demand == ESV_ASCENDING && rank > 0;
    const size_t run = ascends ? layout->extents[rank - 1] : 1;
    uint64_t *steps = esv_allocate(run, sizeof *steps);
    for (size_t i = 0; i < layout->elements; i++) {
        if (!ascends) {
            const uint64_t bits = esv_random(state);
            steps[0] = bits % 8 == 0 ? 0 : bits % 8 == 1 ? count - 1 : (bits >> 3) % count;
        } else if (i % run == 0) {
            ascend(steps, run, count - 1, state);
        }
        esv_store(array, i, type, esv_integer((uint64_t)r.low + steps[i % run], type));
    }
    free(steps);
    if (bad && layout->elements) {
        const uint64_t low = (uint64_t)r.low;
        /* The last is in range once it is cut to 32 bits. */
        const uint64_t wrong[] = {low + count, low + count, low - 1,
                                  least,       greatest,    low + (UINT64_C(1) << 32)};
        const size_t element = esv_landmark(layout->elements, state);
        esv_store(array, element, type, esv_integer(wrong[esv_random(state) % 6], type));
    }
}
