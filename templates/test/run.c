/* Go through the statements in order, as far as a call would. Loops, requirements and matrix
 * functions are worked out here. Any other statement is only noted as its target's latest version,
 * and waits until an element of it is needed. */
#include "interpreter.h"

#include <stdlib.h>

#include "region.h"

static const esv_statement *statement_at(const esv_reference *r, int number)
{
    return &r->problem->kernel->statements[number];
}

static int target_of(const esv_reference *r, int number)
{
    return r->nodes[statement_at(r, number)->target].operand;
}

/* The array for the whole version that a statement makes. */
static esv_value *held_by(esv_reference *r, int number)
{
    esv_frame *frame = &r->frames[number];
    if (!frame->held) {
        const size_t elements = r->problem->layouts[target_of(r, number)].elements;
        frame->held = esv_allocate(elements, sizeof *frame->held);
    }
    return frame->held;
}

static void start_holding(esv_reference *r, int number)
{
    const int operand = target_of(r, number);
    const esv_layout *layout = &r->problem->layouts[operand];
    esv_value *held = held_by(r, number);
    for (size_t element = 0; element < layout->elements; element++) {
        size_t place[ESV_MAX_RANK];
        esv_locate(layout, element, place);
        held[element] = esv_version_of(r, operand, statement_at(r, number)->before, place);
    }
    r->latest[operand] = number;
}

/* What one turn writes. It waits here until the statement has read all that it needs. */
typedef struct {
    struct pending_write {
        size_t element, times;
        esv_value value;
    } * writes;
    size_t count;
    size_t *entries; /* by element: its place in `writes`, counting from 1; or else 0 */
} pending;

static void commit(const esv_layout *layout, esv_value *held, size_t element, esv_value v)
{
    const esv_symmetry symmetry = layout->operand->symmetry;
    const size_t mirror = symmetry == ESV_GENERAL ? element : esv_mirror(layout, element);
    held[element] = v;
    held[mirror] = symmetry == ESV_HERMITIAN ? esv_hermitian_image(v, mirror == element) : v;
}

static void assign_turn(esv_reference *r, int number, pending *p)
{
    const esv_statement *statement = statement_at(r, number);
    const esv_node *target = &r->nodes[statement->target];
    const esv_node *value = &r->nodes[statement->value];
    const esv_layout *layout = &r->problem->layouts[target->operand];
    const esv_dtype dtype = layout->operand->dtype;
    const int rank = layout->operand->rank;
    esv_frame *frame = &r->frames[number];
    esv_value *held = r->frames[statement->holder].held;
    const size_t points = esv_points(r, statement->depth, statement->loops);
    for (size_t point = 0; point < points; point++) {
        size_t place[ESV_MAX_RANK];
        esv_go_to(r, statement->depth, statement->loops, point, frame);
        if (!esv_find(r, target, frame, place) ||
            (layout->operand->symmetry != ESV_GENERAL && place[rank - 2] < place[rank - 1])) {
            continue;
        }
        const size_t element = esv_element_at(layout, place);
        if (!p->entries[element]) {
            p->writes[p->count] = (struct pending_write){element, 0, held[element]};
            p->entries[element] = ++p->count;
        }
        struct pending_write *write = &p->writes[p->entries[element] - 1];
        frame->old = esv_converted(write->value, write->times++ ? value->dtype : dtype, dtype);
        write->value = esv_evaluate(r, statement->value, frame);
    }
    r->spent += points;
    while (p->count > 0) {
        struct pending_write write = p->writes[--p->count];
        if (write.times > 1 && statement->accumulate && value->loose) { /* in any order */
            write.value = esv_rounded(write.value, (double)write.times, value->dtype);
        }
        commit(layout, held, write.element, esv_converted(write.value, value->dtype, dtype));
        p->entries[write.element] = 0;
    }
}

bool esv_stop(esv_reference *r, int status, bool is_sure)
{
    r->ending.statuses &= ~(1U << ESV_OK);
    r->ending.statuses |= 1U << status;
    if (!is_sure) {
        r->ending.statuses |= 1U << ESV_OK | 1U << ESV_ERROR_SINGULAR | 1U << ESV_ERROR_REQUIRE;
        r->ending.is_open = true;
    }
    return false;
}

static bool holds(esv_reference *r, int number)
{
    const int value = statement_at(r, number)->value;
    const esv_value v =
        esv_converted(esv_evaluate(r, value, &r->frames[number]), r->nodes[value].dtype, ESV_BOOL);
    return (v.error == 0 && v.x.bits) || esv_stop(r, ESV_ERROR_REQUIRE, v.error == 0);
}

static bool execute(esv_reference *r, int number, pending *p)
{
    const esv_statement *statement = statement_at(r, number);
    esv_frame *frame = &r->frames[number];
    for (int i = 0; i < statement->for_count; i++) {
        frame->at[statement->fors[i].letter] = r->turns[statement->fors[i].letter];
    }
    frame->binding = ++r->bindings;
    if (statement->purpose == ESV_REQUIREMENT) {
        return holds(r, number);
    }
    if (statement->purpose == ESV_MATRIX_FUNCTION) {
        return esv_apply_function(r, number, held_by(r, number));
    }
    if (statement->for_count) {
        assign_turn(r, number, p);
    } else {
        r->latest[target_of(r, number)] = number;
    }
    return true;
}

/* Just past the statements that are in the same loop as `first`, at a depth. */
static int end_of_loop(const esv_reference *r, int first, int depth)
{
    int end = first;
    while (end < r->problem->kernel->statement_count && statement_at(r, end)->for_count > depth &&
           statement_at(r, end)->fors[depth].number == statement_at(r, first)->fors[depth].number) {
        end++;
    }
    return end;
}

/* Run statements that are all within `depth` loops. False if the call ends among them. */
static bool run_block(esv_reference *r, int first, int end, int depth, pending *p)
{
    bool goes_on = true;
    while (goes_on && first < end) {
        if (statement_at(r, first)->for_count == depth) {
            goes_on = execute(r, first++, p);
            continue;
        }
        const esv_for loop = statement_at(r, first)->fors[depth];
        const int after = end_of_loop(r, first, depth);
        for (int i = first; depth == 0 && i < after; i++) {
            if (statement_at(r, i)->holder == i && statement_at(r, i)->purpose == ESV_ASSIGNMENT) {
                start_holding(r, i);
            }
        }
        const size_t turns = r->problem->sizes[loop.letter];
        for (size_t turn = 0; goes_on && turn < turns; turn++) {
            r->turns[loop.letter] = loop.reverse ? turns - 1 - turn : turn;
            goes_on = run_block(r, first, after, depth + 1, p);
        }
        first = after;
    }
    return goes_on;
}

esv_ending esv_reference_run(esv_reference *reference)
{
    const esv_kernel *kernel = reference->problem->kernel;
    for (int i = 0; i < kernel->operand_count; i++) {
        reference->latest[i] = ESV_NONE;
    }
    reference->ending = (esv_ending){1U << ESV_OK, false};
    const esv_check *failed = esv_failed_check(reference);
    if (failed) {
        esv_stop(reference, ESV_ERROR_INDEX, !failed->is_optional);
        return reference->ending;
    }
    size_t most = 0;
    for (int i = 0; i < kernel->statement_count; i++) {
        const size_t elements = reference->problem->layouts[target_of(reference, i)].elements;
        most = kernel->statements[i].for_count && elements > most ? elements : most;
    }
    pending p = {esv_allocate(most, sizeof *p.writes), 0, esv_allocate(most, sizeof *p.entries)};
    run_block(reference, 0, kernel->statement_count, 0, &p);
    free(p.writes);
    free(p.entries);
    return reference->ending;
}
