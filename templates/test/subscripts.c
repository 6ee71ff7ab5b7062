/* Which element of its operand a node names. */
#include "interpreter.h"

#include <string.h>

/* Step `letters` on like an odometer. False once they are all back at 0. */
static bool advance(const esv_problem *problem, esv_letters letters, size_t *at)
{
    for (int letter = 0; letters; letter++, letters >>= 1) {
        if (letters & 1) {
            if (++at[letter] < problem->sizes[letter]) {
                return true;
            }
            at[letter] = 0;
        }
    }
    return false;
}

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

static bool stays_inside(esv_reference *r, const esv_node *node, int axis, esv_frame *frame)
{
    esv_letters letters = 0;
    for (const esv_term *term = node->terms; term < node->terms + node->term_count; term++) {
        if (term->axis == axis && term->letter != ESV_NONE) {
            letters |= (esv_letters)1 << term->letter;
        } else if (term->axis == axis && term->node != ESV_NONE) {
            letters |= r->nodes[term->node].letters;
        }
    }
    const double extent = (double)r->problem->layouts[node->operand].extents[axis];
    memset(frame->at, 0, (size_t)r->problem->kernel->letters * sizeof *frame->at);
    for (bool more = esv_volume(r->problem, letters) > 0; more;) {
        const double x = subscript(r, node, axis, frame);
        if (x < 0 || x >= extent) {
            return false;
        }
        more = advance(r->problem, letters, frame->at);
    }
    return true;
}

bool esv_reference_accepts(esv_reference *reference)
{
    size_t at[ESV_MAX_LETTERS];
    esv_frame frame = {.at = at};
    for (int i = 0; i < reference->problem->kernel->node_count; i++) {
        const esv_node *node = &reference->nodes[i];
        for (int t = 0; t < node->term_count; t++) {
            const esv_term *term = &node->terms[t];
            if (term->node != ESV_NONE && !stays_inside(reference, node, term->axis, &frame)) {
                return false;
            }
        }
    }
    return true;
}
