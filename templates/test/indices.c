#include "indices.h"

#include "data.h"

typedef struct {
    int64_t low, high;
} range;

static int64_t floor_of(int64_t a, int64_t b)
{
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

/* The values of `own` that keep its subscript in range. Several index operands share the room. */
static range allowed(const esv_problem *problem, const esv_node *node, const esv_term *own)
{
    range room = {0, (int64_t)problem->layouts[node->operand].extents[own->axis] - 1};
    int64_t sharers = 0;
    for (const esv_term *term = node->terms; term < node->terms + node->term_count; term++) {
        if (term->axis != own->axis) {
            continue;
        }
        if (term->node != ESV_NONE) {
            sharers++;
        } else if (term->letter == ESV_NONE) {
            room = (range){room.low - term->times, room.high - term->times};
        } else if (problem->sizes[term->letter] > 0) {
            const int64_t reach = term->times * (int64_t)(problem->sizes[term->letter] - 1);
            *(reach < 0 ? &room.low : &room.high) -= reach;
        }
    }
    const int64_t step = own->times * sharers;
    if (step == 0) {
        return (range){0, 0};
    }
    return step > 0 ? (range){-floor_of(-room.low, step), floor_of(room.high, step)}
                    : (range){-floor_of(-room.high, step), floor_of(room.low, step)};
}

/* False if no subscript holds the operand. */
static bool range_of(const esv_problem *problem, int operand, range *found)
{
    const esv_kernel *kernel = problem->kernel;
    bool any = false;
    for (const esv_node *node = kernel->nodes; node < kernel->nodes + kernel->node_count; node++) {
        for (int t = 0; t < node->term_count; t++) {
            const esv_term *term = &node->terms[t];
            if (term->node != ESV_NONE && kernel->nodes[term->node].operand == operand) {
                const range own = allowed(problem, node, term);
                found->low = own.low > found->low ? own.low : found->low;
                found->high = own.high < found->high ? own.high : found->high;
                any = true;
            }
        }
    }
    return any;
}

bool esv_is_index(const esv_problem *problem, int operand)
{
    range any = {0, 0};
    return range_of(problem, operand, &any);
}

void esv_fill_index(void *array, const esv_problem *problem, int operand, bool bad, uint64_t *state)
{
    const esv_layout *layout = &problem->layouts[operand];
    const esv_dtype type = layout->operand->dtype;
    const uint64_t least = esv_least(type).bits;
    const uint64_t greatest = esv_greatest(type).bits;
    range r = {esv_is_signed(type) ? -(int64_t)greatest : 0, (int64_t)(greatest & INT64_MAX)};
    range_of(problem, operand, &r);
    const uint64_t count = r.high < r.low ? 1 : (uint64_t)(r.high - r.low) + 1;
    for (size_t i = 0; i < layout->elements; i++) {
        const uint64_t bits = esv_random(state);
        const uint64_t step = bits % 8 == 0 ? 0 : bits % 8 == 1 ? count - 1 : (bits >> 3) % count;
        esv_store(array, i, type, esv_integer((uint64_t)r.low + step, type));
    }
    if (bad && layout->elements) {
        const uint64_t low = (uint64_t)r.low;
        /* The last is in range once it is cut to 32 bits. */
        const uint64_t wrong[] = {low + count, low + count, low - 1,
                                  least,       greatest,    low + (UINT64_C(1) << 32)};
        const size_t element = esv_landmark(layout->elements, state);
        esv_store(array, element, type, esv_integer(wrong[esv_random(state) % 6], type));
    }
}
