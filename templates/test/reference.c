/* Nothing is worked out until an output element needs it, so a sample of a huge output is cheap.
 * What may be needed again is kept, so a whole output costs no more than its loops would.
 * Loops and matrix functions are the exception: run.c works them out in full beforehand. */
#include "interpreter.h"

#include <stdlib.h>
#include <string.h>

#include "region.h"

enum { MOST_SLOTS = 65521, MOST_CALLED_WITH = 8 };

static esv_memory memory_for(double values)
{
    return (esv_memory){values < MOST_SLOTS ? (size_t)values : MOST_SLOTS, NULL};
}

static struct esv_slot *slot_of(esv_memory *memory, uint64_t key)
{
    if (!memory->slots) {
        memory->slots = esv_allocate(memory->capacity, sizeof *memory->slots);
    }
    return &memory->slots[key < MOST_SLOTS ? key : key % MOST_SLOTS];
}

esv_reference *esv_reference_new(const esv_problem *problem)
{
    const esv_kernel *kernel = problem->kernel;
    esv_reference *r = esv_allocate(1, sizeof *r);
    r->problem = problem;
    r->nodes = kernel->nodes;
    r->memories = esv_allocate((size_t)kernel->node_count, sizeof *r->memories);
    r->frames = esv_allocate((size_t)kernel->statement_count, sizeof *r->frames);
    r->latest = esv_allocate((size_t)kernel->operand_count, sizeof *r->latest);
    r->turns = esv_allocate((size_t)kernel->letters, sizeof *r->turns);
    for (int i = 0; i < kernel->node_count; i++) {
        r->memories[i] = memory_for(esv_volume(problem, r->nodes[i].letters));
    }
    for (int i = 0; i < kernel->statement_count; i++) {
        const int operand = r->nodes[kernel->statements[i].target].operand;
        r->frames[i].memory = memory_for((double)problem->layouts[operand].elements);
        r->frames[i].at = esv_allocate((size_t)kernel->letters, sizeof(size_t));
    }
    return r;
}

static void forget_writers(esv_reference *r)
{
    for (int i = 0; i < r->problem->kernel->statement_count; i++) {
        free(r->frames[i].first);
        free(r->frames[i].next);
        r->frames[i].first = r->frames[i].next = NULL;
    }
}

void esv_reference_free(esv_reference *reference)
{
    forget_writers(reference);
    for (int i = 0; i < reference->problem->kernel->node_count; i++) {
        free(reference->memories[i].slots);
    }
    for (int i = 0; i < reference->problem->kernel->statement_count; i++) {
        free(reference->frames[i].memory.slots);
        free(reference->frames[i].at);
        free(reference->frames[i].held);
    }
    free(reference->latest);
    free(reference->turns);
    free(reference->memories);
    free(reference->frames);
    free(reference);
}

void esv_reference_bind(esv_reference *reference, void *const *data, bool whole, bool finite)
{
    memcpy(reference->data, data, (size_t)reference->problem->kernel->operand_count * sizeof *data);
    reference->whole = whole;
    reference->finite = finite;
    for (int i = 0; i < reference->problem->kernel->statement_count; i++) {
        reference->frames[i].binding = ++reference->bindings;
    }
    forget_writers(reference);
}

uint64_t esv_reference_spent(const esv_reference *reference)
{
    return reference->spent;
}

size_t esv_points(const esv_reference *r, int count, const int *letters)
{
    size_t points = 1;
    for (int i = 0; i < count; i++) {
        points *= r->problem->sizes[letters[i]];
    }
    return points;
}

void esv_go_to(const esv_reference *r, int count, const int *letters, size_t point,
               esv_frame *frame)
{
    for (int i = count - 1; i >= 0; i--) {
        frame->at[letters[i]] = point % r->problem->sizes[letters[i]];
        point /= r->problem->sizes[letters[i]];
    }
}

static void list_writers(esv_reference *r, const esv_statement *statement, esv_frame *frame)
{
    const esv_node *target = &r->nodes[statement->target];
    const esv_layout *layout = &r->problem->layouts[target->operand];
    const size_t points = (size_t)esv_volume(r->problem, target->letters);
    frame->first = esv_allocate(layout->elements, sizeof(size_t));
    frame->next = esv_allocate(points + 1, sizeof(size_t));
    for (size_t point = points; point > 0; point--) {
        size_t place[ESV_MAX_RANK];
        esv_go_to(r, statement->depth, statement->loops, point - 1, frame);
        if (esv_find(r, target, frame, place)) {
            const size_t element = esv_element_at(layout, place);
            frame->next[point] = frame->first[element];
            frame->first[element] = point;
        }
    }
}

/* What a statement gives an element, before any mirroring, and its type before it is stored. */
static esv_value assigned(esv_reference *r, int version, size_t element, esv_dtype *type)
{
    const esv_statement *statement = &r->problem->kernel->statements[version];
    const esv_node *target = &r->nodes[statement->target];
    const esv_layout *layout = &r->problem->layouts[target->operand];
    esv_frame *frame = &r->frames[version];
    const bool once = target->direct && statement->depth == layout->operand->rank;
    if (!once && !frame->first) {
        list_writers(r, statement, frame);
    }
    size_t point = once ? element + 1 : frame->first[element];
    esv_value v = {0};
    *type = layout->operand->dtype;
    if (statement->accumulate || !point) {
        size_t place[ESV_MAX_RANK];
        esv_locate(layout, element, place);
        v = esv_version_of(r, target->operand, target->version, place);
    }
    double writes = 0;
    for (; point; point = once ? 0 : frame->next[point], writes++) {
        frame->old = esv_converted(v, *type, layout->operand->dtype);
        esv_go_to(r, statement->depth, statement->loops, point - 1, frame);
        v = esv_evaluate(r, statement->value, frame);
        *type = r->nodes[statement->value].dtype;
    }
    const bool any_order = writes > 1 && statement->accumulate && r->nodes[statement->value].loose;
    return any_order ? esv_rounded(v, writes, *type) : v;
}

/* The same once the lower triangle has been mirrored, if the operand has a symmetry. */
static esv_value written(esv_reference *r, int version, size_t element, esv_dtype *type)
{
    const esv_node *target = &r->nodes[r->problem->kernel->statements[version].target];
    const esv_layout *layout = &r->problem->layouts[target->operand];
    const esv_symmetry symmetry = layout->operand->symmetry;
    const size_t mirror = symmetry == ESV_GENERAL ? element : esv_mirror(layout, element);
    const esv_value v = assigned(r, version, mirror > element ? mirror : element, type);
    const bool as_it_is = symmetry != ESV_HERMITIAN || mirror < element;
    return as_it_is ? v : esv_hermitian_image(v, mirror == element);
}

esv_value esv_version_of(esv_reference *r, int operand, int version, const size_t *place)
{
    const esv_layout *layout = &r->problem->layouts[operand];
    const esv_dtype dtype = layout->operand->dtype;
    const size_t element = esv_element_at(layout, place);
    if (version == ESV_NONE) {
        esv_number x = {0};
        if (!esv_is_known(layout, element, &x) && r->data[operand]) {
            const bool dense = layout->operand->role == ESV_OUTPUT;
            x = esv_load(r->data[operand], dense ? element : esv_offset_at(layout, place), dtype);
        }
        return esv_exactly(x);
    }
    esv_frame *frame = &r->frames[version];
    if (frame->held) {
        return frame->held[element];
    }
    struct esv_slot *slot = slot_of(&frame->memory, element);
    if (slot->key != element || slot->binding != frame->binding) {
        esv_dtype type;
        const esv_value v = written(r, version, element, &type);
        *slot = (struct esv_slot){element, frame->binding, esv_converted(v, type, dtype)};
    }
    return slot->value;
}

esv_value esv_reference_element(esv_reference *reference, int operand, size_t element,
                                esv_dtype *type)
{
    const int version = reference->latest[operand];
    if (version != ESV_NONE && !reference->frames[version].held) {
        return written(reference, version, element, type);
    }
    size_t place[ESV_MAX_RANK];
    esv_locate(&reference->problem->layouts[operand], element, place);
    *type = reference->problem->kernel->operands[operand].dtype;
    return esv_version_of(reference, operand, version, place);
}

/* An entry of a matrix that is split into even and odd halves. A kernel may take its mirror image
 * for it, and rounds it together with the entries that are mirrored along just one axis. */
static esv_value split_entry(esv_reference *r, const esv_node *node, const size_t *place)
{
    const esv_layout *layout = &r->problem->layouts[node->operand];
    esv_value images[4];
    double mass = 0;
    for (int i = 0; i < 4; i++) {
        const size_t image[ESV_MAX_RANK] = {i & 1 ? layout->extents[0] - 1 - place[0] : place[0],
                                            i & 2 ? layout->extents[1] - 1 - place[1] : place[1]};
        const esv_value stored = esv_version_of(r, node->operand, ESV_NONE, image);
        images[i] = esv_converted(stored, layout->operand->dtype, node->dtype);
        mass += esv_exactly(images[i].x).x.mass / 2;
        images[0].whole &= images[i].whole;
    }
    esv_value v = images[0];
    const esv_number mirror = images[3].x;
    v.error =
        esv_complex(v.x.re - node->parity * mirror.re, v.x.im - node->parity * mirror.im).mass;
    v.x.mass = mass;
    return v;
}

static esv_value element_of(esv_reference *r, const esv_node *node, esv_frame *frame)
{
    const esv_operand *operand = &r->problem->kernel->operands[node->operand];
    size_t place[ESV_MAX_RANK];
    esv_value v = {0};
    if (esv_find(r, node, frame, place)) {
        if (node->parity && esv_is_inexact(node->dtype)) {
            return split_entry(r, node, place);
        }
        v = esv_version_of(r, node->operand, node->version, place);
    } else if (operand->fill) {
        v = esv_exactly(esv_unpack(operand->fill, operand->dtype));
    }
    return esv_converted(v, operand->dtype, node->dtype);
}

static esv_value called(esv_reference *r, const esv_node *node, esv_frame *frame)
{
    esv_value arguments[MOST_CALLED_WITH];
    esv_dtype types[MOST_CALLED_WITH];
    for (int i = 0; i < node->count; i++) {
        arguments[i] = esv_evaluate(r, node->arguments[i], frame);
        types[i] = r->nodes[node->arguments[i]].dtype;
    }
    return esv_call(node, arguments, types);
}

/* Where rounding could decide the condition, it is either side or anything between them. */
static esv_value selected(esv_reference *r, const esv_node *node, esv_frame *frame)
{
    const esv_value condition = esv_converted(esv_evaluate(r, node->arguments[0], frame),
                                              r->nodes[node->arguments[0]].dtype, ESV_BOOL);
    if (condition.error == 0) {
        return esv_evaluate(r, node->arguments[condition.x.bits ? 1 : 2], frame);
    }
    const esv_value first = esv_evaluate(r, node->arguments[1], frame);
    return esv_either(first, esv_evaluate(r, node->arguments[2], frame), node->dtype);
}

static esv_value computed(esv_reference *r, const esv_node *node, esv_frame *frame)
{
    switch (node->kind) {
    case ESV_ELEMENT:
        return element_of(r, node, frame);
    case ESV_LITERAL:
        return esv_exactly(esv_unpack(node->literal, node->dtype));
    case ESV_OLD:
        return frame->old;
    case ESV_CONVERSION:
        return esv_converted(esv_evaluate(r, node->arguments[0], frame),
                             r->nodes[node->arguments[0]].dtype, node->dtype);
    case ESV_CALL:
        return called(r, node, frame);
    case ESV_AVERAGE:
        return esv_average(r, node, frame);
    case ESV_FOLD:
        return esv_fold(r, node, frame);
    case ESV_SELECTION:
        return selected(r, node, frame);
    case ESV_ARG_EXTREME:
        return esv_arg_extreme(r, node, frame);
    default:
        return esv_position(r, node, frame);
    }
}

esv_value esv_evaluate(esv_reference *r, int node, esv_frame *frame)
{
    if (!r->nodes[node].reused) {
        return computed(r, &r->nodes[node], frame);
    }
    uint64_t key = 0;
    esv_letters letters = r->nodes[node].letters;
    for (int letter = 0; letters; letter++, letters >>= 1) {
        key = letters & 1 ? key * r->problem->sizes[letter] + frame->at[letter] : key;
    }
    struct esv_slot *slot = slot_of(&r->memories[node], key);
    if (slot->key != key || slot->binding != frame->binding) {
        *slot = (struct esv_slot){key, frame->binding, computed(r, &r->nodes[node], frame)};
    }
    return slot->value;
}
