/* Subscripts: their values, the elements that they name, and the ranges that they bound. */
#include "interpreter.h"

/* In floating point, where a wild index operand cannot wrap round into range. */
static double subscript(esv_reference *r, const esv_node *node, int axis, esv_frame *frame)
{
    double sum = 0;
    for (const esv_term *term = node->terms; term < node->terms + node->term_count; term++) {
        double x = term->letter == ESV_NONE ? 1 : (double)frame->at[term->letter];
        if (term->axis == axis && term->node != ESV_NONE) {
            const esv_number index = esv_evaluate(r, term->node, frame).x;
            x = esv_convert(index, r->nodes[term->node].dtype, ESV_F64).re;
        }
        sum += term->axis == axis ? (double)term->times * x : 0;
    }
    return sum;
}

bool esv_find(esv_reference *r, const esv_node *node, esv_frame *frame, size_t *place)
{
    const esv_layout *layout = &r->problem->layouts[node->operand];
    for (int axis = 0; axis < layout->operand->rank; axis++) {
        if (node->direct) {
            place[axis] = frame->at[node->terms[axis].letter];
            continue;
        }
        const double x = subscript(r, node, axis, frame);
        if (x < 0 || x >= (double)layout->extents[axis]) {
            return false;
        }
        place[axis] = (size_t)x;
    }
    return true;
}

static uint64_t modulo(esv_number x, esv_dtype type, int64_t divisor)
{
    if (!esv_is_signed(type)) {
        return x.bits % (uint64_t)divisor;
    }
    return (uint64_t)(((int64_t)x.bits % divisor + divisor) % divisor);
}

esv_value esv_position(esv_reference *r, const esv_node *node, esv_frame *frame)
{
    const int64_t divisor = node->divisor;
    uint64_t sum = 0;
    uint64_t rest = 0; /* which stays right where the sum wraps round */
    for (const esv_term *term = node->terms; term < node->terms + node->term_count; term++) {
        const esv_dtype type = term->node == ESV_NONE ? ESV_I64 : r->nodes[term->node].dtype;
        const esv_number times = {.bits = (uint64_t)term->times};
        esv_number x = {.bits = term->letter == ESV_NONE ? 1 : frame->at[term->letter]};
        if (term->node != ESV_NONE) {
            x = esv_evaluate(r, term->node, frame).x;
        }
        sum += times.bits * x.bits;
        if (divisor) {
            rest += modulo(times, ESV_I64, divisor) * modulo(x, type, divisor);
            rest %= (uint64_t)divisor;
        }
    }
    if (divisor) {
        sum = node->kind == ESV_REMAINDER ? rest : (uint64_t)((int64_t)(sum - rest) / divisor);
    }
    return esv_exactly(esv_integer(node->kind == ESV_DELTA ? sum == 0 : sum, ESV_I64));
}

bool esv_walk(esv_reference *r, esv_nest nest, esv_frame *frame, bool (*visit)(void *), void *own)
{
    if (nest.count == 0) {
        return visit(own);
    }
    const esv_range range = nest.ranges[0];
    size_t start = 0;
    size_t stop = r->problem->sizes[range.letter];
    if (range.start != ESV_NONE) {
        start = (size_t)esv_evaluate(r, range.start, frame).x.bits;
        stop = (size_t)esv_evaluate(r, range.stop, frame).x.bits;
    }
    const size_t before = frame->at[range.letter];
    bool goes_on = true;
    for (size_t n = start; goes_on && n < stop; n++) {
        frame->at[range.letter] = n;
        goes_on = esv_walk(r, (esv_nest){nest.count - 1, nest.ranges + 1}, frame, visit, own);
    }
    frame->at[range.letter] = before;
    return goes_on;
}

typedef struct {
    esv_reference *r;
    const esv_check *check;
    esv_frame *frame;
} inspection;

static bool is_inside(void *own)
{
    const inspection *i = own;
    const double x = subscript(i->r, &i->r->nodes[i->check->node], 0, i->frame);
    return x >= 0 && x < (double)i->r->problem->sizes[i->check->extent] + i->check->is_bound;
}

const esv_check *esv_failed_check(esv_reference *r)
{
    size_t at[ESV_MAX_LETTERS] = {0};
    esv_frame frame = {.at = at};
    for (int i = 0; i < r->problem->kernel->check_count; i++) {
        inspection own = {r, &r->problem->kernel->checks[i], &frame};
        if (!esv_walk(r, own.check->nest, &frame, is_inside, &own)) {
            return own.check;
        }
    }
    return NULL;
}
