/* The reference's loops. A loose fold is worked in double precision and given a bound on its
 * error; any other is rounded as the contract says. */
#include "interpreter.h"

/* A fold as it runs along its innermost letter. */
typedef struct {
    esv_reference *r;
    const esv_node *node;
    esv_frame *frame;
    esv_dtype working, accumulator;
    int letter; /* or ESV_NONE */
} loop;

/* Where an argument's elements are along that letter. */
typedef struct {
    const esv_layout *layout;
    const void *array; /* NULL if the operand has to be searched, or worked out */
    size_t first, step;
    esv_dtype stored, cast;
    bool whole;
} run;

static esv_dtype widened(const esv_node *node, esv_dtype type)
{
    if (!node->loose || !esv_is_inexact(type)) {
        return type;
    }
    return esv_is_complex(type) ? ESV_C128 : ESV_F64;
}

static const esv_node *argument(const loop *l, int i)
{
    return &l->r->nodes[l->node->arguments[i]];
}

static bool may_be_dropped(esv_value zero, esv_value other)
{
    return !esv_is_finite(other.x) && esv_is_finite(zero.x) &&
           esv_complex(zero.x.re, zero.x.im).mass <= 2 * zero.error;
}

static esv_value term(const loop *l)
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
    l->r->spent += 2;
    return esv_converted(x, type, l->accumulator);
}

static esv_value joined(const loop *l, esv_value a, esv_value b)
{
    esv_value v = esv_combined(l->node->reduction, l->accumulator, a, b);
    if (l->node->reduction != ESV_ADD) {
        /* Rounding may let another term win, so the error is that of the worst finite one. */
        const bool first = isfinite(a.x.mass) && !(isfinite(b.x.mass) && b.x.mass > a.x.mass);
        v.x.mass = first ? a.x.mass : b.x.mass;
    }
    return v;
}

/* False if the argument is anything but an element as it was before the call. */
static bool run_of(const loop *l, int i, run *found)
{
    const esv_node *node = argument(l, i);
    if (node->kind != ESV_ELEMENT || !node->direct || node->version != ESV_NONE) {
        return false;
    }
    const esv_layout *layout = &l->r->problem->layouts[node->operand];
    const esv_operand *operand = layout->operand;
    const esv_known *known = operand->known;
    *found = (run){layout, l->r->data[node->operand], 0, 0, operand->dtype, node->dtype, true};
    if (known) {
        found->array = known->positions || known->read ? NULL : layout->values;
    }
    found->whole = !esv_is_inexact(operand->dtype) || (known ? known->whole : l->r->whole);
    size_t dense = 1;
    for (int axis = operand->rank - 1; axis >= 0; axis--) {
        const size_t stride = known || operand->role == ESV_OUTPUT ? dense : layout->strides[axis];
        const int letter = node->terms[axis].letter;
        found->first += letter == l->letter ? 0 : l->frame->at[letter] * stride;
        found->step += letter == l->letter ? stride : 0;
        dense *= layout->extents[axis];
    }
    return true;
}

static inline esv_number fetch(const run *a, size_t n)
{
    const esv_number x = esv_load(a->array, a->first + n * a->step, a->stored);
    const bool same =
        a->stored == a->cast || (a->cast == ESV_F32 && esv_working(a->stored) == ESV_F32);
    return same ? x : esv_convert(x, a->stored, a->cast);
}

/* What `along` gives for the sums that take most of the time. False if this is not one. */
static bool dot(const loop *l, const run *a, const run *b, esv_value *sum)
{
    const size_t count = l->r->problem->sizes[l->letter];
    const bool integers = !esv_is_inexact(l->working) && l->working != ESV_BOOL;
    if (!a->array || !b->array || !(integers || l->working == ESV_F64)) {
        return false;
    }
    esv_number total = {0};
    for (size_t n = 0; n < count; n++) {
        const esv_number x = fetch(a, n);
        const esv_number y = fetch(b, n);
        total.bits += x.bits * y.bits;
        total.re += x.re * y.re;
        total.mass += x.mass * y.mass;
    }
    l->r->spent += count;
    *sum = (esv_value){integers ? esv_integer(total.bits, l->working) : total, 0,
                       a->whole && b->whole};
    return esv_is_finite(total) || !l->r->problem->kernel->drops;
}

/* The first place along a sparse run, from `n` on, that may have an entry. */
static size_t next_entry(const run *sparse, size_t n, size_t count)
{
    const esv_known *known = sparse->layout->operand->known;
    const size_t entry = esv_entry_from(known, sparse->first + n * sparse->step);
    if (entry == known->count) {
        return count;
    }
    return (size_t)((known->positions[entry] - sparse->first + sparse->step - 1) / sparse->step);
}

/* The innermost loop. */
static esv_value along(const loop *l)
{
    const esv_node *node = l->node;
    const size_t count = l->r->problem->sizes[l->letter];
    run runs[2];
    const run *sparse = NULL;
    esv_value total = {.whole = true};
    if (node->count == 2 && node->operation == ESV_MUL && node->reduction == ESV_ADD &&
        l->working == l->accumulator && run_of(l, 0, &runs[0]) && run_of(l, 1, &runs[1])) {
        esv_value sum;
        if (dot(l, &runs[0], &runs[1], &sum)) {
            return sum;
        }
        for (int i = 0; i < 2 && l->r->finite; i++) {
            const esv_known *known = runs[i].layout->operand->known;
            sparse = known && known->positions && runs[i].step ? &runs[i] : sparse;
        }
    }
    for (size_t n = 0; n < count; n++) {
        n = sparse ? next_entry(sparse, n, count) : n;
        if (n < count) {
            l->frame->at[l->letter] = n;
            total = n == 0 ? term(l) : joined(l, total, term(l));
        }
    }
    return total;
}

/* The reduction over `letters`, which leaves them as they were: an outer loop may have them too. */
static esv_value reduced(const loop *l, esv_letters letters)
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

/* Add the error of the fold's own rounding. */
static esv_value bounded(const loop *l, esv_value v)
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
    return esv_rounded(v, k, single ? ESV_F32 : node->dtype);
}

esv_value esv_fold(esv_reference *r, const esv_node *node, esv_frame *frame)
{
    if (node->span && esv_volume(r->problem, node->span) == 0) {
        return esv_exactly(identity(node->reduction, node->dtype));
    }
    loop l = {.r = r,
              .node = node,
              .frame = frame,
              .accumulator = widened(node, node->dtype),
              .letter = ESV_NONE};
    l.working = widened(node, esv_working(argument(&l, 0)->dtype));
    for (esv_letters left = node->summed; left; left >>= 1) {
        l.letter++;
    }
    esv_value v = reduced(&l, node->summed);
    if (!esv_is_finite(v.x)) {
        /* A reduction that skips every term may leave its identity. */
        const bool skips = node->reduction == ESV_MIN_NUMBER || node->reduction == ESV_MAX_NUMBER;
        v.error = v.error != 0 || node->unsettles || (skips && isnan(v.x.re));
        return v;
    }
    return esv_is_inexact(node->dtype) && (node->loose || v.error != 0) ? bounded(&l, v) : v;
}

esv_value esv_average(esv_reference *r, const esv_node *node, esv_frame *frame)
{
    const esv_dtype type = node->dtype;
    const double terms = esv_volume(r->problem, node->span);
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
