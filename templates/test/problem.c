#include "problem.h"

#include <stdlib.h>
#include <string.h>

#include "region.h"

double esv_volume(const esv_problem *problem, esv_letters letters)
{
    double volume = 1;
    for (int letter = 0; letters; letter++, letters >>= 1) {
        if (letters & 1) {
            volume *= (double)problem->sizes[letter];
        }
    }
    return volume;
}

static bool is_little_endian(void)
{
    const uint16_t one = 1;
    return *(const unsigned char *)&one == 1;
}

static void *unpack(void *array, esv_packed words, size_t count, esv_dtype type)
{
    const size_t flip = is_little_endian() ? 0 : esv_alignment(type) - 1;
    for (size_t byte = 0; byte < count * esv_size(type); byte++) {
        ((unsigned char *)array)[byte ^ flip] = (unsigned char)(words[byte / 8] >> byte % 8 * 8);
    }
    return array;
}

esv_number esv_unpack(esv_packed words, esv_dtype type)
{
    double room[2];
    return esv_load(unpack(room, words, 1, type), 0, type);
}

static esv_layout layout_of(const esv_operand *operand, const size_t *sizes)
{
    esv_layout layout = {.operand = operand, .elements = 1, .dense = true};
    size_t next = 1;
    size_t last = 0;
    for (int axis = operand->rank - 1; axis >= 0; axis--) {
        const size_t extent = sizes[operand->extents[axis]];
        const size_t stride =
            operand->strides[axis] == ESV_NONE ? next : sizes[operand->strides[axis]];
        layout.extents[axis] = extent;
        layout.strides[axis] = stride;
        layout.dense &= stride == layout.elements;
        layout.elements *= extent;
        last += (extent - 1) * stride;
        next = stride * extent;
    }
    if (layout.elements && esv_is_passed(operand)) {
        layout.bytes = (last + 1) * esv_size(operand->dtype);
    }
    const esv_known *known = operand->known;
    if (known && is_little_endian()) {
        layout.values = known->values;
    } else if (known) {
        void *room = esv_allocate(known->count, esv_size(operand->dtype));
        layout.values = unpack(room, known->values, known->count, operand->dtype);
    }
    return layout;
}

typedef struct {
    double terms;
    int degree;
} growth;

static growth growth_of(const esv_problem *problem, const esv_node *node, const growth *earlier)
{
    if (node->kind == ESV_ELEMENT && node->version != ESV_NONE) {
        return earlier[problem->kernel->statements[node->version].value];
    }
    const bool multiplies = node->kind == ESV_FOLD && node->operation == ESV_MUL;
    growth own = node->count ? earlier[node->arguments[0]] : (growth){1, 1};
    for (int i = 1; i < node->count; i++) {
        const growth next = earlier[node->arguments[i]];
        if (multiplies) {
            own = (growth){own.terms * next.terms, own.degree + next.degree};
        } else {
            own.terms = next.terms > own.terms ? next.terms : own.terms;
            own.degree = next.degree > own.degree ? next.degree : own.degree;
        }
    }
    own.terms *= esv_volume(problem, node->summed);
    own.degree = own.degree < 64 ? own.degree : 64;
    return own;
}

esv_problem esv_problem_new(const esv_kernel *kernel, const size_t *sizes)
{
    esv_problem problem = {
        .kernel = kernel, .sizes = sizes, .degree = 1, .width = 1, .victim = ESV_NONE};
    problem.layouts = esv_allocate((size_t)kernel->operand_count, sizeof *problem.layouts);
    for (int i = 0; i < kernel->operand_count; i++) {
        problem.layouts[i] = layout_of(&kernel->operands[i], sizes);
    }
    growth *growths = esv_allocate((size_t)kernel->node_count, sizeof *growths);
    for (int i = 0; i < kernel->node_count; i++) {
        const esv_node *node = &kernel->nodes[i];
        const growth own = growths[i] = growth_of(&problem, node, growths);
        if (node->kind == ESV_FOLD) {
            problem.terms = own.terms > problem.terms ? own.terms : problem.terms;
            problem.degree = own.degree > problem.degree ? own.degree : problem.degree;
            problem.width = node->count > problem.width ? node->count : problem.width;
        }
        problem.empty |= esv_volume(&problem, node->letters | node->summed) == 0;
        problem.complex |= esv_is_complex(node->dtype);
        problem.approximate |= node->loose;
    }
    free(growths);
    for (int i = 0; i < kernel->statement_count; i++) {
        const esv_statement *statement = &kernel->statements[i];
        problem.matrices |= statement->purpose == ESV_MATRIX_FUNCTION;
        problem.requirements |= statement->purpose == ESV_REQUIREMENT;
        problem.staged |= statement->purpose != ESV_ASSIGNMENT || statement->for_count;
        for (int depth = 0; depth < statement->for_count; depth++) {
            problem.empty |= sizes[statement->fors[depth].letter] == 0;
        }
    }
    problem.approximate |= problem.matrices;
    return problem;
}

void esv_problem_free(esv_problem *problem)
{
    for (int i = 0; i < problem->kernel->operand_count && !is_little_endian(); i++) {
        free((void *)problem->layouts[i].values);
    }
    free(problem->layouts);
}

size_t esv_element_at(const esv_layout *layout, const size_t *place)
{
    size_t element = 0;
    for (int axis = 0; axis < layout->operand->rank; axis++) {
        element = element * layout->extents[axis] + place[axis];
    }
    return element;
}

size_t esv_offset_at(const esv_layout *layout, const size_t *place)
{
    size_t offset = 0;
    for (int axis = 0; axis < layout->operand->rank; axis++) {
        offset += place[axis] * layout->strides[axis];
    }
    return offset;
}

void esv_locate(const esv_layout *layout, size_t element, size_t *place)
{
    for (int axis = layout->operand->rank - 1; axis >= 0; axis--) {
        place[axis] = element % layout->extents[axis];
        element /= layout->extents[axis];
    }
}

size_t esv_mirror(const esv_layout *layout, size_t element)
{
    const size_t n = layout->extents[layout->operand->rank - 1];
    return element - element % (n * n) + element % n * n + element / n % n;
}

static void copy(const esv_layout *layout, char *to, const char *from, bool scatters)
{
    const size_t size = esv_size(layout->operand->dtype);
    const int last = layout->operand->rank - 1;
    size_t run = layout->elements;
    if (!layout->dense) {
        run = layout->strides[last] == 1 ? layout->extents[last] : 1;
    }
    for (size_t element = 0; element < layout->elements; element += run) {
        size_t place[ESV_MAX_RANK];
        esv_locate(layout, element, place);
        const size_t offset = esv_offset_at(layout, place);
        memcpy(to + (scatters ? offset : element) * size,
               from + (scatters ? element : offset) * size, run * size);
    }
}

void esv_scatter(const esv_layout *layout, void *passed, const void *dense)
{
    copy(layout, passed, dense, true);
}

void esv_gather(const esv_layout *layout, void *dense, const void *passed)
{
    copy(layout, dense, passed, false);
}

size_t esv_entry_from(const esv_known *known, size_t element)
{
    if (!known->positions) {
        return element;
    }
    size_t low = 0;
    size_t high = known->count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (known->positions[middle] < element) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

bool esv_is_known(const esv_layout *layout, size_t element, esv_number *x)
{
    const esv_known *known = layout->operand->known;
    if (!known) {
        return false;
    }
    const size_t entry = esv_entry_from(known, element);
    if (entry == known->count || (known->positions && known->positions[entry] != element)) {
        *x = (esv_number){0};
        return true;
    }
    *x = esv_load(layout->values, entry, layout->operand->dtype);
    return !known->read || !(known->read[entry / 64] >> entry % 64 & 1);
}
