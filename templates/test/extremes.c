/* argmax and argmin. Where rounding could decide between near ties, the result may be any index
 * from the first of them to the last. */
#include "interpreter.h"

typedef struct {
    esv_reference *r;
    const esv_node *node;
    esv_frame *frame;
    esv_value best;
    size_t index, first, last; /* of the best, and of the first and last that may be */
    bool is_begun, is_vague, is_nan;
} contest;

static esv_dtype compared_type(const contest *c)
{
    return c->r->nodes[c->node->arguments[0]].dtype;
}

static esv_value entrant(const contest *c, size_t *index)
{
    *index = c->frame->at[c->node->nest.ranges[0].letter];
    c->r->spent += 2;
    return esv_evaluate(c->r, c->node->arguments[0], c->frame);
}

static esv_op beats(const contest *c)
{
    return c->node->reduction == ESV_MAX ? ESV_GT : ESV_LT;
}

static bool find_best(void *own)
{
    contest *c = own;
    const esv_dtype type = compared_type(c);
    size_t index;
    const esv_value v = entrant(c, &index);
    esv_number low;
    esv_number high;
    c->is_vague = !esv_ends(v, type, &low, &high);
    c->is_nan = isnan(v.x.re);
    if (!c->is_begun || c->is_nan || esv_compare(beats(c), v.x, type, c->best.x, type)) {
        c->best = v;
        c->index = c->first = c->last = index;
    }
    c->is_begun = true;
    return !c->is_vague && !c->is_nan;
}

static bool find_rivals(void *own)
{
    contest *c = own;
    const esv_dtype type = compared_type(c);
    size_t index;
    const esv_value v = entrant(c, &index);
    if (esv_is_anything(esv_compared(beats(c), v, type, c->best, type))) {
        c->first = index < c->first ? index : c->first;
        c->last = index > c->last ? index : c->last;
    }
    return true;
}

esv_value esv_arg_extreme(esv_reference *r, const esv_node *node, esv_frame *frame)
{
    contest c = {.r = r, .node = node, .frame = frame};
    if (esv_walk(r, node->nest, frame, find_best, &c)) {
        esv_walk(r, node->nest, frame, find_rivals, &c);
    }
    if (c.is_vague) {
        return esv_anything();
    }
    const esv_number index = esv_integer(c.index, node->dtype);
    if (c.first == c.last) {
        return esv_exactly(index);
    }
    return esv_between(index, esv_integer(c.first, node->dtype), esv_integer(c.last, node->dtype),
                       node->dtype);
}
