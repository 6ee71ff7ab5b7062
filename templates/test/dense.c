#include "dense.h"

#include <string.h>

static void set_identity(size_t n, esv_entry *x)
{
    for (size_t i = 0; i < n * n; i++) {
        x[i] = (esv_entry){i % (n + 1) == 0, 0};
    }
}

static void multiply_row(esv_entry *row, esv_entry by, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        row[i] = esv_product(row[i], by);
    }
}

static void swap_rows(esv_entry *x, esv_entry *y, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const esv_entry kept = x[i];
        x[i] = y[i];
        y[i] = kept;
    }
}

int esv_invert(size_t n, esv_entry *a, esv_entry *inverse)
{
    int sign = 1;
    set_identity(n, inverse);
    for (size_t k = 0; k < n; k++) {
        size_t best = k;
        for (size_t i = k + 1; i < n; i++) {
            best = esv_square(a[i * n + k]) > esv_square(a[best * n + k]) ? i : best;
        }
        if (!(esv_square(a[best * n + k]) > 0)) {
            return 0;
        }
        sign = best == k ? sign : -sign;
        swap_rows(a + k * n, a + best * n, n);
        swap_rows(inverse + k * n, inverse + best * n, n);
        for (size_t i = k + 1; i < n; i++) {
            const esv_entry by = esv_product(a[i * n + k], esv_reciprocal(a[k * n + k]));
            esv_take(a + i * n + k, by, a + k * n + k, n - k);
            esv_take(inverse + i * n, by, inverse + k * n, n);
        }
    }
    for (size_t i = n; i-- > 0;) {
        for (size_t k = i + 1; k < n; k++) {
            esv_take(inverse + i * n, a[i * n + k], inverse + k * n, n);
        }
        multiply_row(inverse + i * n, esv_reciprocal(a[i * n + i]), n);
    }
    return sign;
}

void esv_invert_lower(size_t n, const esv_entry *l, esv_entry *inverse)
{
    set_identity(n, inverse);
    for (size_t i = 0; i < n; i++) {
        for (size_t k = 0; k < i; k++) {
            esv_take(inverse + i * n, l[i * n + k], inverse + k * n, k + 1);
        }
        multiply_row(inverse + i * n, esv_reciprocal(l[i * n + i]), i + 1);
    }
}

size_t esv_cholesky(size_t n, esv_entry *a)
{
    for (size_t i = 0; i < n; i++) {
        for (size_t j = 0; j <= i; j++) {
            esv_entry rest = a[i * n + j];
            for (size_t k = 0; k < j; k++) {
                rest = esv_less(rest, a[i * n + k], esv_conjugate(a[j * n + k]));
            }
            a[i * n + j] = j < i ? esv_scaled(rest, 1 / a[j * n + j].re) : rest;
        }
        if (!(a[i * n + i].re > 0)) {
            return i;
        }
        a[i * n + i] = (esv_entry){esv_root(a[i * n + i].re), 0};
    }
    return n;
}

/* By Gram-Schmidt, twice over, which leaves the rows orthogonal to working precision. */
void esv_orthogonalise(size_t n, size_t m, esv_entry *rows, esv_entry *l)
{
    memset(l, 0, n * n * sizeof *l);
    for (size_t j = 0; j < n; j++) {
        esv_entry *own = rows + j * m;
        for (size_t step = 0; step < 2 * j; step++) {
            const size_t k = step % j;
            esv_entry against = {0, 0};
            for (size_t i = 0; i < m; i++) {
                against = esv_less(against, own[i], esv_conjugate(rows[k * m + i]));
            }
            esv_take(own, esv_scaled(against, -1), rows + k * m, m);
            esv_take(&l[j * n + k], (esv_entry){1, 0}, &against, 1);
        }
        l[j * n + j].re = esv_length(own, m, 1);
        multiply_row(own, (esv_entry){1 / l[j * n + j].re, 0}, m);
    }
}

void esv_adjoint_times(size_t n, size_t m, const esv_entry *l, const esv_entry *b, esv_entry *x)
{
    memset(x, 0, n * m * sizeof *x);
    for (size_t k = 0; k < n; k++) {
        for (size_t j = 0; j <= k; j++) {
            esv_take(x + j * m, esv_scaled(esv_conjugate(l[k * n + j]), -1), b + k * m, m);
        }
    }
}
