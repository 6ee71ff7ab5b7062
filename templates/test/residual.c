#include "residual.h"

#include <stdlib.h>

#include "interpreter.h"
#include "region.h"

/* Beyond these a spread is taken, with the first and the last. */
enum { MOST_ITEMS = 67, MOST_VECTORS = 17 };

/* One item of the batch. */
typedef struct {
    esv_reference *r;
    const esv_result *result;
    const void *got;
    esv_frame *frame; /* of the statement that writes the output */
    esv_matrix m;
    const esv_value *value; /* the function's, by the reference */
    esv_entry *x, *b, *work;
    double side_error;
    esv_residual *why;
} judge;

static size_t next_in_spread(size_t n, size_t count, size_t most)
{
    const size_t next = n + (count / most | 1);
    return n + 1 < count && next >= count ? count - 1 : next;
}

static esv_entry entry_of_value(esv_value v)
{
    return (esv_entry){v.x.re, v.x.im};
}

/* The kernel's output along one letter, from where the frame is. */
static void take_vector(judge *j, int letter, esv_entry *x)
{
    const esv_statement *statement = &j->r->problem->kernel->statements[j->result->statement];
    const esv_node *target = &j->r->nodes[statement->target];
    const esv_layout *layout = &j->r->problem->layouts[target->operand];
    for (size_t n = j->r->problem->sizes[letter]; n-- > 0;) {
        size_t place[ESV_MAX_RANK];
        j->frame->at[letter] = n;
        esv_find(j->r, target, j->frame, place);
        j->why->element = esv_element_at(layout, place);
        const esv_number got = esv_load(j->got, j->why->element, layout->operand->dtype);
        x[n] = esv_scaled((esv_entry){got.re, got.im}, j->result->negated ? -1 : 1);
    }
}

static bool is_within(judge *j, double size, double bound)
{
    j->why->size = size;
    j->why->bound = bound;
    return size <= bound;
}

/* b - A x, or the same with A transposed. */
static void find_residual(const esv_matrix *m, bool transposed, const esv_entry *x, esv_entry *b)
{
    for (size_t row = 0; row < m->rows; row++) {
        for (size_t column = 0; column < m->columns; column++) {
            esv_entry *own = &b[transposed ? column : row];
            *own =
                esv_less(*own, m->entries[row * m->columns + column], x[transposed ? row : column]);
        }
    }
}

/* The part of the residual r that lies in the range of A must be small: it is A X r. */
static bool is_least_squares(judge *j, double size_of_x)
{
    const esv_matrix *m = &j->m;
    const double size_of_b = esv_length(j->b, m->rows, 1);
    double condition = 0;
    find_residual(m, false, j->x, j->b);
    for (size_t row = 0; row < m->columns; row++) {
        esv_entry sum = {0, 0};
        double squares = 0;
        for (size_t i = 0; i < m->rows; i++) {
            sum = esv_less(sum, entry_of_value(j->value[row * m->rows + i]), j->b[i]);
            squares += esv_square(entry_of_value(j->value[row * m->rows + i]));
        }
        j->work[row] = sum;
        condition += esv_root(squares) * m->column_weights[row];
    }
    const double size = size_of_b + size_of_x + condition * esv_length(j->b, m->rows, 1);
    for (size_t i = 0; i < m->rows; i++) {
        j->b[i] = (esv_entry){0, 0};
    }
    find_residual(m, false, j->work, j->b);
    const double bound = m->backward * size + j->side_error * esv_root((double)m->rows);
    return is_within(j, esv_length(j->b, m->rows, 1), bound);
}

/* Whether x solves a system near A x = b. Its weighted size counts as at least `least`. */
static bool is_solution(judge *j, bool transposed, double least)
{
    const esv_matrix *m = &j->m;
    const double *inner = transposed ? m->row_weights : m->column_weights;
    const double *outer = transposed ? m->column_weights : m->row_weights;
    double size = 0;
    for (size_t i = 0; i < (transposed ? m->rows : m->columns); i++) {
        size += inner[i] * esv_magnitude(j->x[i]);
    }
    size = least > size ? least : size;
    if (m->function == ESV_PINV && !transposed) {
        return is_least_squares(j, size);
    }
    find_residual(m, transposed, j->x, j->b);
    bool all = true;
    for (size_t i = 0; all && i < m->columns; i++) {
        all = is_within(j, esv_magnitude(j->b[i]), m->backward * outer[i] * size + j->side_error);
    }
    return all;
}

/* The weighted size of a column of the reference's inverse, or if `transposed` of a row. */
static double size_along(const judge *j, bool transposed, size_t n)
{
    const esv_matrix *m = &j->m;
    double size = 0;
    for (size_t i = 0; i < (transposed ? m->rows : m->columns); i++) {
        size += transposed ? j->value[n * m->rows + i].x.mass * m->row_weights[i]
                           : j->value[i * m->rows + n].x.mass * m->column_weights[i];
    }
    return size;
}

static bool solves_one_side(judge *j)
{
    const bool transposed = j->result->transposed;
    const int summed = transposed ? j->result->row : j->result->column;
    double least = 0; /* a kernel may regroup computed sides, and so solve for their terms */
    j->side_error = 0;
    for (size_t n = 0; n < j->r->problem->sizes[summed]; n++) {
        j->frame->at[summed] = n;
        const esv_value side = esv_evaluate(j->r, j->result->sides, j->frame);
        if (esv_is_anything(side) || !esv_is_finite(side.x)) {
            return true;
        }
        j->b[n] = entry_of_value(side);
        j->side_error = 2 * side.error > j->side_error ? 2 * side.error : j->side_error;
        least += j->result->as_passed ? 0 : side.x.mass * size_along(j, transposed, n);
    }
    take_vector(j, transposed ? j->result->column : j->result->row, j->x);
    return is_solution(j, transposed, least);
}

static bool solves_sides(judge *j)
{
    const int depth = j->result->depth - j->result->batch;
    const int *letters = j->result->loops + j->result->batch;
    const size_t count = esv_points(j->r, depth, letters);
    bool all = true;
    for (size_t n = 0; all && n < count; n = next_in_spread(n, count, MOST_VECTORS)) {
        esv_go_to(j->r, depth, letters, n, j->frame);
        all = solves_one_side(j);
    }
    return all;
}

/* A X - I, or if `transposed` X A - I, against the size of all of X, as LAPACK measures it. */
static bool is_inverse(judge *j, bool transposed)
{
    const esv_matrix *m = &j->m;
    const size_t count = transposed ? m->columns : m->rows;
    const double *weights = transposed ? m->column_weights : m->row_weights;
    double largest = 0;
    for (size_t n = 0; n < count; n++) {
        const double size = size_along(j, transposed, n) * weights[n];
        largest = size > largest ? size : largest;
    }
    bool all = true;
    j->side_error = 0;
    for (size_t n = 0; all && n < count; n = next_in_spread(n, count, MOST_VECTORS)) {
        for (size_t i = 0; i < count; i++) {
            j->b[i] = (esv_entry){i == n, 0};
        }
        j->frame->at[transposed ? j->result->row : j->result->column] = n;
        take_vector(j, transposed ? j->result->column : j->result->row, j->x);
        all = is_solution(j, transposed, largest / weights[n]);
    }
    return all;
}

/* A - L L^H for Cholesky, and A^H A - R^H R for QR. Rows of L, or columns of R, go in pairs. */
static bool is_factor(judge *j)
{
    const esv_matrix *m = &j->m;
    const size_t n = m->columns;
    const bool by_qr = m->function == ESV_QR_R;
    const int across = by_qr ? j->result->column : j->result->row;
    const int along = by_qr ? j->result->row : j->result->column;
    bool all = true;
    for (size_t p = 0; all && p < n; p = next_in_spread(p, n, MOST_VECTORS)) {
        j->frame->at[across] = p;
        take_vector(j, along, j->x);
        for (size_t q = 0; all && q < n; q++) {
            j->frame->at[across] = q;
            take_vector(j, along, j->b);
            esv_entry rest = by_qr ? (esv_entry){0, 0} : m->entries[p * n + q];
            for (size_t i = 0; by_qr && i < m->rows; i++) {
                const esv_entry other = esv_conjugate(m->entries[i * n + q]);
                rest = esv_less(rest, m->entries[i * n + p], esv_scaled(other, -1));
            }
            for (size_t k = 0; k < n; k++) {
                rest = esv_less(rest, j->x[k], esv_conjugate(j->b[k]));
            }
            const double bound = m->backward * m->column_weights[p] * m->column_weights[q];
            all = is_within(j, esv_magnitude(rest), by_qr ? 3 * bound : bound);
        }
    }
    return all;
}

static bool is_right(judge *j)
{
    if (j->result->sides != ESV_NONE) {
        return solves_sides(j);
    }
    if (j->m.function == ESV_CHOL || j->m.function == ESV_QR_R) {
        return is_factor(j);
    }
    return is_inverse(j, true) || is_inverse(j, false); /* a method need keep only one small */
}

static const esv_result *result_of(const esv_reference *r, int operand)
{
    for (int i = 0; i < r->problem->kernel->result_count; i++) {
        if (r->problem->kernel->results[i].statement == r->latest[operand]) {
            return &r->problem->kernel->results[i];
        }
    }
    return NULL;
}

/* The function's value for an item, or NULL if that is empty or its matrix is not regular. */
static const esv_value *value_of(const esv_reference *r, const esv_result *result, size_t item)
{
    const size_t size = r->problem->sizes[result->row] * r->problem->sizes[result->column];
    const esv_value *value = r->frames[result->matrix].held + item * size;
    return size && !esv_is_anything(*value) && esv_is_finite(value->x) ? value : NULL;
}

bool esv_has_residual(esv_reference *reference, int operand)
{
    const esv_result *result = result_of(reference, operand);
    return result && esv_points(reference, result->batch, result->loops) > 0 &&
           value_of(reference, result, 0);
}

bool esv_residual_refutes(esv_reference *reference, int operand, const void *got, esv_residual *why)
{
    const esv_result *result = result_of(reference, operand);
    if (!result) {
        return false;
    }
    const esv_statement *made = &reference->problem->kernel->statements[result->matrix];
    judge j = {.r = reference,
               .result = result,
               .got = got,
               .frame = &reference->frames[result->statement],
               .m = esv_matrix_new(reference->problem, made),
               .why = why};
    j.x = j.m.room[0];
    j.b = j.m.room[1];
    j.work = j.m.room[2];
    const size_t items = esv_points(reference, result->batch, result->loops);
    bool all = true;
    for (size_t item = 0; all && item < items; item = next_in_spread(item, items, MOST_ITEMS)) {
        j.value = value_of(reference, result, item);
        if (j.value) {
            esv_go_to(reference, made->batch, made->loops, item,
                      &reference->frames[result->matrix]);
            esv_go_to(reference, result->batch, result->loops, item, j.frame);
            esv_load_matrix(reference, result->matrix, &j.m);
            all = is_right(&j);
        }
    }
    esv_matrix_free(&j.m);
    return !all;
}
