#include "matrix.h"

#include <stdlib.h>
#include <string.h>

#include "dense.h"
#include "region.h"

/* The backward error is so many roundings, and so many more for each row. */
enum { LEAST_ROUNDINGS = 16, ROUNDINGS_A_ROW = 2 };
enum { LARGEST_CLOSED_FORM = 4 };

esv_matrix esv_matrix_new(const esv_problem *problem, const esv_statement *statement)
{
    esv_matrix m = {.function = statement->function,
                    .dtype = problem->kernel->nodes[statement->target].dtype,
                    .rows = problem->sizes[statement->row],
                    .columns = problem->sizes[statement->column]};
    m.entries = esv_allocate(m.rows * m.columns, sizeof *m.entries);
    m.errors = esv_allocate(m.rows * m.columns, sizeof *m.errors);
    m.row_weights = esv_allocate(m.rows, sizeof(double));
    m.column_weights = esv_allocate(m.columns, sizeof(double));
    for (int i = 0; i < 4; i++) {
        m.room[i] = esv_allocate(m.rows * m.columns, sizeof(esv_entry));
    }
    for (int i = 0; i < 2; i++) {
        m.sums[i] = esv_allocate(m.rows + m.columns, sizeof(double));
    }
    return m;
}

void esv_matrix_free(esv_matrix *m)
{
    void *const blocks[] = {m->entries, m->errors,  m->row_weights, m->column_weights, m->room[0],
                            m->room[1], m->room[2], m->room[3],     m->sums[0],        m->sums[1]};
    for (size_t i = 0; i < sizeof blocks / sizeof *blocks; i++) {
        free(blocks[i]);
    }
}

static bool is_definite(const esv_matrix *m)
{
    return m->function == ESV_INV_SPD || m->function == ESV_CHOL;
}

static bool is_by_qr(const esv_matrix *m)
{
    return m->function == ESV_PINV || m->function == ESV_QR_R;
}

static bool is_triangular(const esv_matrix *m)
{
    return m->function == ESV_INV_LOWER || m->function == ESV_INV_UPPER;
}

static bool is_single(const esv_matrix *m)
{
    return esv_alignment(m->dtype) < sizeof(double);
}

static double larger(double a, double b)
{
    return b > a ? b : a;
}

bool esv_matrix_reads(const esv_matrix *m, size_t row, size_t column)
{
    if (m->function == ESV_INV_UPPER) {
        return row <= column;
    }
    return row >= column || !(is_definite(m) || is_triangular(m));
}

void esv_matrix_set(esv_matrix *m, size_t row, size_t column, esv_value v)
{
    const size_t n = m->columns;
    const bool is_real = is_definite(m) && row == column;
    m->entries[row * n + column] = (esv_entry){v.x.re, is_real ? 0 : v.x.im};
    m->errors[row * n + column] = v.error * (esv_is_complex(m->dtype) ? 2 : 1);
    if (esv_is_anything(v)) {
        m->entries[row * n + column] = (esv_entry){0, 0};
    }
    if (is_definite(m)) {
        m->entries[column * n + row] = esv_conjugate(m->entries[row * n + column]);
        m->errors[column * n + row] = m->errors[row * n + column];
    }
}

static double largest_of(const esv_entry *x, size_t count, size_t stride)
{
    double largest = 0;
    for (size_t i = 0; i < count; i++) {
        largest = larger(largest, esv_magnitude(x[i * stride]));
    }
    return largest;
}

static double rounding_of(const esv_matrix *m)
{
    const double unit = (is_single(m) ? FLT_EPSILON / 2 : DBL_EPSILON / 2) + DBL_EPSILON / 2;
    const double roundings = LEAST_ROUNDINGS + ROUNDINGS_A_ROW * (double)m->rows;
    return roundings * unit * (esv_is_complex(m->dtype) ? 2 : 1);
}

/* The weights follow any scaling of the matrix that its method is blind to. */
void esv_matrix_weigh(esv_matrix *m)
{
    const size_t n = m->columns;
    const double largest = largest_of(m->entries, m->rows * n, 1);
    for (size_t i = 0; i < m->rows; i++) {
        m->row_weights[i] = m->function == ESV_INV_LOWER ? largest_of(m->entries + i * n, n, 1) : 1;
    }
    for (size_t j = 0; j < n; j++) {
        double *weight = &m->column_weights[j];
        if (is_definite(m)) {
            *weight = m->row_weights[j] = esv_root(m->entries[j * n + j].re);
        } else if (is_by_qr(m)) {
            *weight = esv_length(m->entries + j, m->rows, n);
        } else if (is_triangular(m)) {
            *weight = m->function == ESV_INV_UPPER ? largest_of(m->entries + j, n, n) : 1;
        } else {
            *weight = largest;
        }
    }
    double inherited = 0;
    for (size_t i = 0; i < m->rows * n; i++) {
        const double weight = m->row_weights[i / n] * m->column_weights[i % n];
        inherited = m->errors[i] == 0 ? inherited : larger(inherited, m->errors[i] / weight);
    }
    m->backward = rounding_of(m) + inherited * (is_by_qr(m) ? esv_root((double)m->rows) : 1);
}

static bool is_nan_entry(esv_entry x)
{
    return isnan(x.re) || isnan(x.im);
}

static bool has_nan(const esv_matrix *m, size_t count, size_t stride)
{
    bool found = false;
    for (size_t i = 0; i < count; i++) {
        found |= is_nan_entry(m->entries[i * stride]);
    }
    return found;
}

static bool are_all_zero(const esv_matrix *m, size_t first, size_t count, size_t stride)
{
    bool all = true;
    for (size_t i = first; all && i < first + count * stride; i += stride) {
        all = esv_magnitude(m->entries[i]) == 0 && m->errors[i] == 0;
    }
    return all;
}

/* Whether a pivot comes out as 0 or NaN, or for Cholesky negative, however it is rounded. */
static bool is_plainly_singular(const esv_matrix *m)
{
    const size_t n = m->columns;
    bool found =
        m->rows < n || (is_triangular(m) ? has_nan(m, n, n + 1) : has_nan(m, m->rows * n, 1));
    for (size_t j = 0; !found && j < n; j++) {
        if (is_definite(m)) {
            found = m->entries[j * n + j].re + m->errors[j * n + j] <= 0;
        } else if (is_triangular(m)) {
            found = are_all_zero(m, j * n + j, 1, 1);
        } else {
            found =
                are_all_zero(m, j, m->rows, n) || (!is_by_qr(m) && are_all_zero(m, j * n, n, 1));
        }
    }
    return found;
}

/* Whether it is known well enough, and is far enough from overflow and underflow, to be bounded. */
static bool is_tractable(const esv_matrix *m)
{
    const double most = is_single(m) ? 0x1p50 : 0x1p400;
    bool all = m->backward < 1 && largest_of(m->entries, m->rows * m->columns, 1) < most;
    for (size_t j = 0; j < m->columns; j++) {
        all &= m->row_weights[j] * m->column_weights[j] > 1 / most;
    }
    return all && !has_nan(m, m->rows * m->columns, 1);
}

static esv_value estimate(esv_entry x, double error)
{
    return (esv_value){esv_complex(x.re, x.im), error, false};
}

/* For a computed inverse X: the weighted sums of the rows of |X| and of its columns. The total
 * that this returns, times the backward error, is the spectral radius of |X| |E|. */
static double sum_up(esv_matrix *m, const esv_entry *x)
{
    double total = 0;
    memset(m->sums[1], 0, m->rows * sizeof(double));
    for (size_t j = 0; j < m->columns; j++) {
        m->sums[0][j] = 0;
        for (size_t i = 0; i < m->rows; i++) {
            m->sums[0][j] += esv_magnitude(x[j * m->rows + i]) * m->row_weights[i];
            m->sums[1][i] += esv_magnitude(x[j * m->rows + i]) * m->column_weights[j];
        }
        total += m->sums[0][j] * m->column_weights[j];
    }
    return total;
}

/* The inverse moves by at most |X| |E| |X| / (1 - that radius). */
static esv_regularity bound_inverse(esv_matrix *m, const esv_entry *x, esv_value *result)
{
    const size_t n = m->columns;
    const double radius = m->backward * sum_up(m, x);
    if (!(radius < 0.5)) {
        return ESV_DOUBTFUL;
    }
    for (size_t i = 0; i < n; i++) {
        for (size_t j = 0; j < n; j++) {
            const double error = m->backward * m->sums[0][i] * m->sums[1][j] / (1 - radius);
            result[i * n + j] = estimate(x[i * n + j], error);
        }
    }
    return ESV_REGULAR;
}

static esv_entry *copy_of_entries(esv_matrix *m)
{
    return memcpy(m->room[0], m->entries, m->rows * m->columns * sizeof *m->entries);
}

static esv_regularity by_elimination(esv_matrix *m, esv_value *result)
{
    if (m->function == ESV_INV_LOWER) {
        esv_invert_lower(m->columns, m->entries, m->room[1]);
    } else if (!esv_invert(m->columns, copy_of_entries(m), m->room[1])) {
        return ESV_DOUBTFUL;
    }
    return bound_inverse(m, m->room[1], result);
}

/* The pivot of row j is v^H A v, where v solves L^H v = e_j with a 1 in place of that pivot. If no
 * E can lift that to 0, no method can finish. */
static esv_regularity indefinite(esv_matrix *m, const esv_entry *l, size_t j)
{
    const size_t n = m->columns;
    esv_entry *v = m->room[1];
    double reach = m->column_weights[j];
    v[j] = (esv_entry){1, 0};
    for (size_t k = j; k-- > 0;) {
        esv_entry rest = {0, 0};
        for (size_t i = k + 1; i <= j; i++) {
            rest = esv_less(rest, esv_conjugate(l[i * n + k]), v[i]);
        }
        v[k] = esv_scaled(rest, 1 / l[k * n + k].re);
        reach += esv_magnitude(v[k]) * m->column_weights[k];
    }
    return l[j * n + j].re + 2 * m->backward * reach * reach < 0 ? ESV_SINGULAR : ESV_DOUBTFUL;
}

/* s = |L^-1| w, for the weights w of the columns. */
static const double *weighted_rows(esv_matrix *m, const esv_entry *inverse)
{
    const size_t n = m->columns;
    for (size_t i = 0; i < n; i++) {
        m->sums[0][i] = 0;
        for (size_t k = 0; k <= i; k++) {
            m->sums[0][i] += esv_magnitude(inverse[i * n + k]) * m->column_weights[k];
        }
    }
    return m->sums[0];
}

/* To first order L moves by L times the lower half of L^-1 E L^-H. Twice that covers the rest. */
static esv_regularity by_cholesky(esv_matrix *m, esv_value *result)
{
    const size_t n = m->columns;
    esv_entry *l = copy_of_entries(m);
    const size_t done = esv_cholesky(n, l);
    if (done < n) {
        return indefinite(m, l, done);
    }
    esv_invert_lower(n, l, m->room[1]);
    if (m->function == ESV_INV_SPD) {
        esv_adjoint_times(n, n, m->room[1], m->room[1], m->room[2]);
        return bound_inverse(m, m->room[2], result);
    }
    const double *s = weighted_rows(m, m->room[1]);
    double radius = 0;
    for (size_t i = 0; i < n; i++) {
        double sum = 0;
        for (size_t j = i + 1; j-- > 0;) {
            sum += esv_magnitude(l[i * n + j]) * s[j];
            result[i * n + j] = estimate(l[i * n + j], 2 * m->backward * s[j] * sum);
        }
        radius += m->backward * s[i] * s[i];
    }
    return radius < 0.25 ? ESV_REGULAR : ESV_DOUBTFUL;
}

/* To first order X moves by X E X, and by (A^H A)^-1 E^H times a projection. Twice that covers the
 * rest. An element of (A^H A)^-1 is at most the product of the lengths of two rows of X. */
static void bound_pseudoinverse(esv_matrix *m, const esv_entry *x, esv_value *result)
{
    double *lengths = m->sums[0];
    double leak = 0;
    sum_up(m, x);
    for (size_t j = 0; j < m->columns; j++) {
        lengths[j] = esv_length(x + j * m->rows, m->rows, 1);
        leak += m->rows > m->columns ? lengths[j] * m->column_weights[j] : 0;
    }
    for (size_t i = 0; i < m->columns * m->rows; i++) {
        const double error = lengths[i / m->rows] * (m->sums[1][i % m->rows] + leak);
        result[i] = estimate(x[i], 2 * m->backward * error);
    }
}

/* This factorises A^H, so L is R^H. To first order R moves by the upper half of Q^H E R^-1 and of
 * its adjoint, times R. */
static esv_regularity by_qr(esv_matrix *m, esv_value *result)
{
    const size_t n = m->columns;
    esv_entry *q = m->room[0];
    esv_entry *l = m->room[1];
    for (size_t i = 0; i < m->rows * n; i++) {
        q[i % n * m->rows + i / n] = esv_conjugate(m->entries[i]);
    }
    esv_orthogonalise(n, m->rows, q, l);
    esv_invert_lower(n, l, m->room[2]);
    const double *s = weighted_rows(m, m->room[2]);
    double radius = 0;
    for (size_t j = 0; j < n; j++) {
        radius += m->backward * s[j];
    }
    if (m->function == ESV_PINV) {
        esv_adjoint_times(n, m->rows, m->room[2], q, m->room[3]);
        bound_pseudoinverse(m, m->room[3], result);
    }
    for (size_t j = 0; m->function == ESV_QR_R && j < n; j++) {
        double plain = 0;
        double weighted = 0;
        for (size_t i = j + 1; i-- > 0;) {
            plain += esv_magnitude(l[j * n + i]);
            weighted += esv_magnitude(l[j * n + i]) * s[i];
            const double error = 2 * m->backward * (s[i] * plain + weighted);
            result[i * n + j] = estimate(esv_conjugate(l[j * n + i]), error);
        }
    }
    return radius < 0.125 ? ESV_REGULAR : ESV_DOUBTFUL;
}

/* By Hadamard's inequality, which also holds for a singular matrix. */
static double determinant_error(const esv_matrix *m)
{
    const size_t n = m->columns;
    const double shift = m->backward * m->column_weights[0] * esv_root((double)n);
    double volume = 1;
    double error = 0;
    for (size_t i = 0; i < n; i++) {
        const double length = esv_length(m->entries + i * n, n, 1);
        error = error * (length + shift) + volume * shift;
        volume *= length;
    }
    return error;
}

static esv_value determinant(esv_matrix *m)
{
    const size_t n = m->columns;
    if (has_nan(m, n * n, 1)) {
        /* Elimination may end at a pivot of 0 before it meets the NaN. */
        bool has_zero = false;
        for (size_t i = 0; i < n * n; i++) {
            has_zero |= are_all_zero(m, i, 1, 1);
        }
        return has_zero ? esv_anything() : estimate((esv_entry){NAN, 0}, 1);
    }
    if (n == 0 || !is_tractable(m)) {
        return n == 0 ? esv_exactly(esv_complex(1, 0)) : esv_anything();
    }
    esv_entry *u = copy_of_entries(m);
    const int sign = esv_invert(n, u, m->room[1]);
    esv_entry product = {sign, 0};
    double above = 1; /* the most and the least that a partial product can be */
    double below = 1;
    double cofactors = n <= LARGEST_CLOSED_FORM; /* all the terms of their expansion */
    for (size_t i = 0; i < n; i++) {
        const double size = esv_magnitude(u[i * n + i]);
        product = esv_product(product, u[i * n + i]);
        above *= larger(size, 1);
        below *= sign && size < 1 ? size : 1;
        cofactors *= (double)(i + 1) * largest_of(m->entries + i * n, n, 1);
    }
    const double most = is_single(m) ? 0x1p110 : 0x1p1000;
    const double radius = sign ? m->backward * sum_up(m, m->room[1]) : 1;
    const double error = radius < 0.5 ? 2 * radius * esv_magnitude(product) : determinant_error(m);
    if (!(above < most && below > 1 / most && error < most)) {
        return esv_anything();
    }
    return estimate(product, error + (n <= LARGEST_CLOSED_FORM ? rounding_of(m) * cofactors : 0));
}

/* Whether the result has 0 there for every regular matrix. */
static bool is_outside_triangle(const esv_matrix *m, size_t row, size_t column)
{
    const bool is_lower = m->function == ESV_INV_LOWER || m->function == ESV_CHOL;
    const bool is_upper = m->function == ESV_INV_UPPER || m->function == ESV_QR_R;
    return (is_lower && row < column) || (is_upper && row > column);
}

esv_regularity esv_matrix_apply(esv_matrix *m, esv_value *result)
{
    if (m->function == ESV_DET) {
        *result = determinant(m);
        return ESV_REGULAR;
    }
    esv_regularity found = is_plainly_singular(m) ? ESV_SINGULAR : ESV_DOUBTFUL;
    if (found == ESV_DOUBTFUL && is_tractable(m)) {
        found = is_definite(m) ? by_cholesky(m, result)
                : is_by_qr(m)  ? by_qr(m, result)
                               : by_elimination(m, result);
    }
    const size_t width = m->function == ESV_PINV ? m->rows : m->columns;
    for (size_t i = 0; i < m->columns * width; i++) {
        const bool is_zero = is_outside_triangle(m, i / width, i % width);
        if (found == ESV_SINGULAR && !is_zero) {
            result[i] = estimate((esv_entry){NAN, 0}, esv_is_complex(m->dtype));
        } else if (found != ESV_REGULAR) {
            result[i] = esv_anything();
        } else if (is_zero) {
            result[i] = esv_exactly((esv_number){0});
        }
    }
    return found;
}
