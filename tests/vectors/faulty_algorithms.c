/* The rows of test_algorithm_faults.py by hand, with a different fault in each form, or none.
 * That test's generated suite includes this. */
#include <math.h>
#include <string.h>

#include "../../templates/test/vectors.h"

enum {
    none,
    other_methods,
    no_pivoting,
    rounds_solution,
    stops_batch,
    leaves_item,
    hides_singular_item,
    wrong_triangle,
    accepts_nan,
    writes_factor_early,
    writes_after_singular,
    skips_earlier,
    normal_equations,
    writes_after_require,
    requires_first,
    ignores_require,
    wrong_direction,
    drops_last_entry,
    refuses_unreached,
    refuses_descending,
    refuses_full_range,
    clamps_bound,
    last_of_ties,
    skips_nan
};

enum { N = 4, ITEMS = 5, TALL = 7, TURNS = 9, ROWS = 6, ENTRIES = 14 };

static double kept(bool in_double, double x)
{
    return in_double ? x : (float)x;
}

/* The right side is the last column, and becomes the solution. */
static bool eliminate(double a[N][N + 1], bool pivots, bool in_double)
{
    for (int k = 0; k < N; k++) {
        for (int i = k + 1; i < N; i++) {
            if (fabs(a[i][k]) > fabs(a[k][k]) && (pivots || a[k][k] == 0)) {
                double row[N + 1];
                memcpy(row, a[i], sizeof row);
                memcpy(a[i], a[k], sizeof row);
                memcpy(a[k], row, sizeof row);
            }
        }
        if (!(fabs(a[k][k]) > 0)) {
            return false;
        }
        for (int i = k + 1; i < N; i++) {
            const double by = kept(in_double, a[i][k] / a[k][k]);
            for (int j = k; j <= N; j++) {
                a[i][j] = kept(in_double, a[i][j] - by * a[k][j]);
            }
        }
    }
    for (int i = N - 1; i >= 0; i--) {
        for (int j = i + 1; j < N; j++) {
            a[i][N] = kept(in_double, a[i][N] - a[i][j] * a[j][N]);
        }
        a[i][N] = kept(in_double, a[i][N] / a[i][i]);
    }
    return true;
}

/* Within the error that an ill-conditioned matrix allows, but not in a direction that it does. */
static double coarsened(double x)
{
    return fabs(x) > 64 ? x * (1 + 0x1p-13) : x;
}

static int batch(int fault, void *const *data, const size_t *sizes)
{
    const float *matrices = data[0];
    const float *b = data[1];
    float *x = data[2];
    int status = ESV_OK;
    (void)sizes;
    for (int e = 0; e < ITEMS; e++) {
        double a[N][N + 1];
        for (int i = 0; i < N * N; i++) {
            a[i / N][i % N] = matrices[e * N * N + i];
            a[i / N][N] = b[e * N + i / N];
        }
        const bool is_regular = eliminate(a, fault != no_pivoting, fault == other_methods);
        if (!is_regular && fault != hides_singular_item) {
            status = ESV_ERROR_SINGULAR;
        }
        for (int i = 0; i < N && (is_regular || fault != leaves_item); i++) {
            const double own = fault == rounds_solution && i == 0 ? coarsened(a[i][N]) : a[i][N];
            x[e * N + i] = is_regular ? (float)own : NAN;
        }
        if (status && fault == stops_batch) {
            break;
        }
    }
    return status;
}

static int factor(int fault, void *const *data, const size_t *sizes)
{
    const float *b = data[0];
    const float *s = data[1];
    float own[N * N] = {0};
    float *l = fault == writes_factor_early ? memset(data[3], 0, sizeof own) : own;
    (void)sizes;
    if (fault != skips_earlier) {
        memcpy(data[2], b, N * sizeof *b);
    }
    if (fault == writes_after_singular) {
        memcpy(data[4], b, N * sizeof *b);
    }
    for (int i = 0; i < N; i++) {
        for (int j = 0; j <= i; j++) {
            double rest = fault == wrong_triangle ? s[j * N + i] : s[i * N + j];
            for (int k = 0; k < j; k++) {
                rest = kept(fault == other_methods, rest - (double)l[i * N + k] * l[j * N + k]);
            }
            if (j == i && (fault == accepts_nan ? rest <= 0 : !(rest > 0))) {
                return ESV_ERROR_SINGULAR;
            }
            l[i * N + j] = (float)(j == i ? sqrt(rest) : rest / l[j * N + j]);
        }
    }
    memcpy(data[2], b, N * sizeof *b);
    memmove(data[3], l, sizeof own);
    memcpy(data[4], b, N * sizeof *b);
    return ESV_OK;
}

/* The normal equations are good enough in twice the precision. */
static int fit(int fault, void *const *data, const size_t *sizes)
{
    const float *tall = data[0];
    const float *b = data[1];
    const bool in_double = fault != normal_equations;
    double a[N][N + 1] = {{0}};
    (void)sizes;
    for (int j = 0; j < N; j++) {
        for (int k = 0; k <= N; k++) {
            for (int i = 0; i < TALL; i++) {
                const double other = k < N ? tall[i * N + k] : b[i];
                a[j][k] = kept(in_double, a[j][k] + tall[i * N + j] * other);
            }
        }
    }
    if (!eliminate(a, true, in_double)) {
        return ESV_ERROR_SINGULAR;
    }
    for (int j = 0; j < N; j++) {
        ((float *)data[2])[j] = (float)a[j][N];
    }
    return ESV_OK;
}

static int gate(int fault, void *const *data, const size_t *sizes)
{
    const float *u = data[0];
    float *h = data[1];
    float *y = data[2];
    (void)sizes;
    for (int t = 0; fault == requires_first && t < TURNS; t++) {
        if (!(u[t] < 9)) {
            return ESV_ERROR_REQUIRE;
        }
    }
    for (int turn = 0; turn < TURNS; turn++) {
        const int t = fault == wrong_direction ? turn : TURNS - 1 - turn;
        *h = 0.5F * *h + u[t];
        if (fault == writes_after_require) {
            y[t] = *h;
        }
        if (!(u[t] < 9) && fault != ignores_require) {
            return ESV_ERROR_REQUIRE;
        }
        y[t] = *h;
    }
    return ESV_OK;
}

static bool are_inside(int fault, const int32_t *ptr, const int32_t *col)
{
    bool all = true;
    for (int r = 0; r <= ROWS; r++) {
        all &= fault == clamps_bound || (ptr[r] >= 0 && ptr[r] <= ENTRIES);
        all &= fault != refuses_full_range || ptr[r] != ENTRIES;
        all &= fault != refuses_descending || r == 0 || ptr[r] >= ptr[r - 1];
    }
    for (int k = 0; k < ENTRIES; k++) {
        bool is_reached = fault == refuses_unreached;
        for (int r = 0; r < ROWS; r++) {
            is_reached |= ptr[r] <= k && k < ptr[r + 1];
        }
        all &= !is_reached || (col[k] >= 0 && col[k] < N);
    }
    return all;
}

static int sparse(int fault, void *const *data, const size_t *sizes)
{
    const int32_t *ptr = data[0];
    const float *v = data[1];
    const float *x = data[2];
    const int32_t *col = data[3];
    (void)sizes;
    if (!are_inside(fault, ptr, col)) {
        return ESV_ERROR_INDEX;
    }
    for (int r = 0; r < ROWS; r++) {
        float sum = 0;
        for (int k = 0; k < ENTRIES; k++) {
            sum +=
                ptr[r] <= k && k + (fault == drops_last_entry) < ptr[r + 1] ? v[k] * x[col[k]] : 0;
        }
        ((float *)data[4])[r] = sum;
    }
    return ESV_OK;
}

static int choose(int fault, void *const *data, const size_t *sizes)
{
    (void)sizes;
    for (size_t r = 0; r < ROWS; r++) {
        const float *v = (const float *)data[0] + r * ENTRIES;
        int best = 0;
        for (int k = 1; k < ENTRIES && !isnan(v[best]); k++) {
            const bool wins = fault == last_of_ties ? v[k] >= v[best] : v[k] > v[best];
            best = wins || (isnan(v[k]) && fault != skips_nan) ? k : best;
        }
        ((float *)data[1])[r] = (float)best;
    }
    return ESV_OK;
}

const esv_thunk esv_thunks_faulty[] = {batch, factor, fit, gate, sparse, choose};

int esv_cpu_runs(int level)
{
    return level == 0;
}
