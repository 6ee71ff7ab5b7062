/* The sums that take most of the reference's time. They give what the loops of fold.c would. */
#include "interpreter.h"

/* Where an argument's elements are along that letter. */
typedef struct {
    const esv_layout *layout;
    const void *array; /* NULL if the operand has to be searched, or worked out */
    size_t first, step;
    esv_dtype stored, cast;
    bool whole;
} run;

/* False if the argument is anything but an exact element, as it was before the call. */
static bool run_of(const esv_loop *l, int i, run *found)
{
    const esv_node *node = &l->r->nodes[l->node->arguments[i]];
    if (node->kind != ESV_ELEMENT || !node->direct || node->version != ESV_NONE || node->parity) {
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

enum { LONG_RUN = 2048, ZEROS_FOR_EACH = 64 };

/* False unless the loop is a long sum of products, one of whose factors is nearly always 0. */
static bool thin_run(const esv_loop *l, run *found)
{
    const bool sums = l->node->operation == ESV_MUL && l->node->reduction == ESV_ADD;
    for (int i = 0; sums && l->r->problem->sizes[l->letter] > LONG_RUN && i < l->node->count; i++) {
        const esv_known *known = run_of(l, i, found) ? found->layout->operand->known : NULL;
        if (known && known->positions && found->step &&
            known->count <= found->layout->elements / ZEROS_FOR_EACH) {
            return true;
        }
    }
    return false;
}

bool esv_is_thin(const esv_loop *l)
{
    run unused;
    return thin_run(l, &unused);
}

size_t esv_next_term(const esv_loop *l, size_t n)
{
    run thin;
    return thin_run(l, &thin) ? next_entry(&thin, n, l->r->problem->sizes[l->letter]) : n;
}

static inline esv_value factor(const esv_loop *l, int i, const run *own, size_t n)
{
    if (own->array) {
        return (esv_value){fetch(own, n), 0, own->whole};
    }
    l->frame->at[l->letter] = n;
    l->r->spent++;
    return esv_evaluate(l->r, l->node->arguments[i], l->frame);
}

bool esv_dot(const esv_loop *l, esv_value *sum)
{
    const esv_node *node = l->node;
    const bool integers = !esv_is_inexact(l->working) && l->working != ESV_BOOL;
    if (node->count != 2 || node->operation != ESV_MUL || node->reduction != ESV_ADD ||
        l->working != l->accumulator || !(integers || l->working == ESV_F64)) {
        return false;
    }
    run runs[2] = {{0}, {0}};
    const bool first = run_of(l, 0, &runs[0]);
    const bool stored = run_of(l, 1, &runs[1]) && first;
    const run *sparse = NULL; /* its zeros are skipped, where they can meet no infinity */
    for (int i = 0; i < 2 && stored && l->r->finite; i++) {
        const esv_known *known = runs[i].layout->operand->known;
        sparse = known && known->positions && runs[i].step ? &runs[i] : sparse;
    }
    const size_t count = l->r->problem->sizes[l->letter];
    esv_value total = {.whole = true};
    bool inherits = false;
    for (size_t n = 0; (n = sparse ? next_entry(sparse, n, count) : n) < count; n++) {
        const esv_value a = factor(l, 0, &runs[0], n);
        const esv_value b = factor(l, 1, &runs[1], n);
        total.x.bits += a.x.bits * b.x.bits;
        total.x.re += a.x.re * b.x.re;
        total.x.mass += a.x.mass * b.x.mass;
        total.whole &= a.whole && b.whole;
        if (a.error != 0 || b.error != 0) {
            total.error += a.x.mass * b.error + a.error * b.x.mass + 2 * a.error * b.error;
            inherits = true;
        }
        l->r->spent++;
    }
    *sum = total;
    if (integers) {
        sum->x = esv_integer(total.x.bits, l->working);
        return !inherits;
    }
    return !esv_is_anything(total) &&
           (esv_is_finite(total.x) || !(inherits || l->r->problem->kernel->drops));
}
