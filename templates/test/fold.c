/* The reference's loops. A loose fold is worked in double precision and given a bound on its
 * error; any other is rounded as the contract says. */
#include "interpreter.h"

static esv_dtype widened(const esv_node *node, esv_dtype type)
{
    if (!node->loose || !esv_is_inexact(type)) {
        return type;
    }
    return esv_is_complex(type) ? ESV_C128 : ESV_F64;
}

static const esv_node *argument(const esv_loop *l, int i)
{
    return &l->r->nodes[l->node->arguments[i]];
}

static bool may_be_dropped(esv_value zero, esv_value other)
{
    return !esv_is_finite(other.x) && esv_is_finite(zero.x) &&
           esv_complex(zero.x.re, zero.x.im).mass <= 2 * zero.error;
}

static esv_value term(const esv_loop *l)
{
    const esv_op op = l->node->operation;
    esv_value x = esv_evaluate(l->r, l->node->arguments[0], l->frame);
    esv_dtype type = l->working;
    for (int i = 1; i < l->node->count; i++) {
        const esv_value y = esv_evaluate(l->r, l->node->arguments[i], l->frame);
        if (op >= ESV_EQ) {
            x = esv_converted(x, type, l->working);
            x = esv_compared(op, x, l->working, y, argument(l, i)->dtype);
            type = ESV_BOOL;
        } else if (op == ESV_MUL && l->r->problem->kernel->drops &&
                   (may_be_dropped(x, y) || may_be_dropped(y, x))) {
            x = esv_anything();
        } else {
            x = esv_combined(op, type, x, y);
        }
    }
    l->r->spent += 2 * (uint64_t)l->node->count;
    return esv_converted(x, type, l->accumulator);
}

static esv_value joined(const esv_loop *l, esv_value a, esv_value b)
{
    esv_value v = esv_combined(l->node->reduction, l->accumulator, a, b);
    if (l->node->reduction != ESV_ADD) {
        /* Rounding may let another term win, so the error is that of the worst finite one. */
        const bool first = isfinite(a.x.mass) && !(isfinite(b.x.mass) && b.x.mass > a.x.mass);
        v.x.mass = first ? a.x.mass : b.x.mass;
    }
    return v;
}

/* The innermost loop. */
static esv_value along(const esv_loop *l)
{
    esv_value total = {0};
    const bool thin = esv_is_thin(l);
    if (thin && !l->r->finite && esv_is_inexact(l->working)) {
        return esv_anything(); /* one of its many zeros may meet an infinity */
    }
    if (!thin && esv_dot(l, &total)) {
        return total;
    }
    for (size_t n = 0; n < l->r->problem->sizes[l->letter];) {
        l->frame->at[l->letter] = n;
        total = n == 0 ? term(l) : joined(l, total, term(l));
        n = thin ? esv_next_term(l, n + 1) : n + 1;
    }
    return total;
}

/* The reduction over `letters`, which leaves them as they were: an outer loop may have them too. */
static esv_value reduced(const esv_loop *l, esv_letters letters)
{
    if (!letters) {
        return term(l);
    }
    int letter = 0;
    while (!(letters >> letter & 1)) {
        letter++;
    }
    size_t *at = &l->frame->at[letter];
    const size_t before = *at;
    esv_value total = {0};
    if (letter == l->letter) {
        total = along(l);
    }
    for (size_t n = 0; letter != l->letter && n < l->r->problem->sizes[letter]; n++) {
        *at = n;
        const esv_value next = reduced(l, letters & (letters - 1));
        total = n == 0 ? next : joined(l, total, next);
    }
    *at = before;
    return total;
}

static esv_number identity(esv_op reduction, esv_dtype type)
{
    if (reduction == ESV_MIN || reduction == ESV_MIN_NUMBER) {
        return esv_greatest(type);
    }
    if (reduction == ESV_MAX || reduction == ESV_MAX_NUMBER) {
        return esv_least(type);
    }
    return (esv_number){0};
}

typedef struct {
    const esv_loop *loop;
    esv_value total;
    bool is_begun;
} running_fold;

static bool join_term(void *own)
{
    running_fold *so_far = own;
    const esv_value next = term(so_far->loop);
    so_far->total = so_far->is_begun ? joined(so_far->loop, so_far->total, next) : next;
    so_far->is_begun = true;
    return true;
}

/* The reduction over letters of which some have bounds. */
static esv_value within_bounds(const esv_loop *l)
{
    const esv_node *node = l->node;
    running_fold so_far = {l, esv_exactly(identity(node->reduction, node->dtype)), false};
    esv_walk(l->r, node->nest, l->frame, join_term, &so_far);
    const bool multiplies = node->operation == ESV_MUL || node->operation == ESV_DIV;
    for (int i = 0; !so_far.is_begun && multiplies && i < node->count; i++) {
        if (!(argument(l, i)->letters & node->summed)) { /* it may multiply the empty sum */
            const esv_value factor = esv_evaluate(l->r, node->arguments[i], l->frame);
            const bool divides = node->operation == ESV_DIV && factor.x.mass <= factor.error;
            if (esv_is_anything(factor) || !esv_is_finite(factor.x) || divides) {
                return esv_anything();
            }
        }
    }
    return so_far.total;
}

/* Add the error of the fold's own rounding. */
static esv_value bounded(const esv_loop *l, esv_value v)
{
    const esv_node *node = l->node;
    const esv_dtype cast = argument(l, 0)->dtype;
    double k = node->roundings;
    for (int i = 0; i < node->length_count; i++) {
        k += esv_volume(l->r->problem, node->lengths[i]);
    }
    k *= esv_is_complex(cast) || esv_is_complex(node->dtype) ? 2 : 1;
    k *= node->loose ? 1 : 2; /* the reference has rounded as often */
    const bool single = esv_is_inexact(cast) && esv_alignment(cast) < sizeof(double);
    /* The steps of a solve may be far larger or smaller than its result. */
    const double most = single ? 0x1p90 : 0x1p800;
    if (l->r->problem->matrices && v.x.mass > most) {
        return esv_anything();
    }
    const double size = v.x.mass + v.error;
    v.error += l->r->problem->matrices && size > 0 && size < 1 / most ? 1 / most : 0;
    return esv_rounded(v, k, single ? ESV_F32 : node->dtype);
}

esv_value esv_fold(esv_reference *r, const esv_node *node, esv_frame *frame)
{
    if (node->span && esv_volume(r->problem, node->span) == 0) {
        return esv_exactly(identity(node->reduction, node->dtype));
    }
    esv_loop l = {.r = r,
                  .node = node,
                  .frame = frame,
                  .accumulator = widened(node, node->dtype),
                  .letter = ESV_NONE};
    l.working = widened(node, esv_working(argument(&l, 0)->dtype));
    for (esv_letters left = node->summed; left; left >>= 1) {
        l.letter++;
    }
    esv_value v = node->nest.count ? within_bounds(&l) : reduced(&l, node->summed);
    if (!esv_is_finite(v.x)) {
        /* A reduction that skips every term may leave its identity. */
        const bool skips = node->reduction == ESV_MIN_NUMBER || node->reduction == ESV_MAX_NUMBER;
        v.error = v.error != 0 || node->unsettles || (skips && isnan(v.x.re));
        return v;
    }
    return esv_is_inexact(node->dtype) && (node->loose || v.error != 0) ? bounded(&l, v) : v;
}

static bool count_term(void *terms)
{
    ++*(double *)terms;
    return true;
}

esv_value esv_average(esv_reference *r, const esv_node *node, esv_frame *frame)
{
    const esv_dtype type = node->dtype;
    const esv_nest nest = r->nodes[node->arguments[0]].nest;
    double terms = nest.count ? 0 : esv_volume(r->problem, node->span);
    if (nest.count) {
        esv_walk(r, nest, frame, count_term, &terms);
    }
    esv_value v = esv_evaluate(r, node->arguments[0], frame);
    if (!esv_is_inexact(type)) {
        const esv_dtype wide = esv_is_signed(type) ? ESV_I64 : ESV_U64;
        const esv_value count = esv_exactly(esv_integer((uint64_t)terms, wide));
        return esv_converted(esv_combined(ESV_DIV, wide, v, count), wide, type);
    }
    const double count = esv_convert(esv_complex(terms, 0), ESV_F64, type).re;
    const esv_number x = {0, v.x.re / count, v.x.im / count, v.x.mass / count};
    if (!esv_is_finite(x)) {
        return (esv_value){x, v.error != 0 || esv_is_complex(type), false};
    }
    if (v.error == 0 && !esv_is_complex(type)) {
        return esv_exactly(esv_convert(x, type, type));
    }
    return esv_rounded((esv_value){x, v.error / count, false}, esv_is_complex(type) ? 6 : 3, type);
}
