/* Textbook factorisations and solves for the plain loops. They are inlined, so the choice of
 * function and any fixed sizes are constants. This file is included once for each dtype, with
 * ELEMENT and REAL as its C types, and TYPED(name) as the name of a function for it.
 *
 * `a` is a row-major m x n matrix, which its factors replace, and `r` is n x n:
 *
 *   inv, det          a holds L and U, and r starts with the rows that were swapped
 *   inv_spd, chol     a holds L
 *   pinv, qr_r        a holds Q, by modified Gram-Schmidt, and r holds R */
#ifdef ELEMENT

#define INLINED static inline __attribute__((always_inline))

INLINED ELEMENT TYPED(conjugate)(ELEMENT x)
{
    return _Generic(x, float complex : conjf(x), double complex : conj(x), default : x);
}

INLINED REAL TYPED(size)(ELEMENT x)
{
    return (REAL)fabs(creal(x)) + (REAL)fabs(cimag(x));
}

INLINED REAL TYPED(root)(REAL x)
{
    return (REAL)sqrt(x);
}

INLINED bool TYPED(lu)(size_t n, ELEMENT *a, ELEMENT *swaps)
{
    for (size_t k = 0; k < n; k++) {
        size_t best = k;
        for (size_t i = k + 1; i < n; i++) {
            best = TYPED(size)(a[i * n + k]) > TYPED(size)(a[best * n + k]) ? i : best;
        }
        swaps[k] = (REAL)best;
        for (size_t j = 0; j < n; j++) {
            const ELEMENT kept = a[k * n + j];
            a[k * n + j] = a[best * n + j];
            a[best * n + j] = kept;
        }
        if (!(TYPED(size)(a[k * n + k]) > 0)) {
            return false;
        }
        for (size_t i = k + 1; i < n; i++) {
            const ELEMENT by = a[i * n + k] /= a[k * n + k];
            for (size_t j = k + 1; j < n; j++) {
                a[i * n + j] -= by * a[k * n + j];
            }
        }
    }
    return true;
}

INLINED bool TYPED(cholesky)(size_t n, ELEMENT *a)
{
    for (size_t i = 0; i < n; i++) {
        for (size_t j = 0; j <= i; j++) {
            ELEMENT rest = a[i * n + j];
            for (size_t k = 0; k < j; k++) {
                rest -= a[i * n + k] * TYPED(conjugate)(a[j * n + k]);
            }
            if (j == i && !((REAL)rest > 0)) {
                return false;
            }
            a[i * n + j] = j == i ? TYPED(root)((REAL)rest) : rest / (REAL)a[j * n + j];
        }
    }
    return true;
}

/* Take from `x` its part along a column of Q, and return how much that was. */
INLINED ELEMENT TYPED(project)(size_t m, size_t n, const ELEMENT *q, ELEMENT *x, size_t stride)
{
    ELEMENT along = 0;
    for (size_t i = 0; i < m; i++) {
        along += TYPED(conjugate)(q[i * n]) * x[i * stride];
    }
    for (size_t i = 0; i < m; i++) {
        x[i * stride] -= along * q[i * n];
    }
    return along;
}

INLINED bool TYPED(qr)(size_t m, size_t n, ELEMENT *a, ELEMENT *r)
{
    for (size_t j = 0; j < n; j++) {
        for (size_t k = 0; k < j; k++) {
            r[k * n + j] = TYPED(project)(m, n, a + k, a + j, n);
        }
        REAL squares = 0;
        for (size_t i = 0; i < m; i++) {
            squares += (REAL)(a[i * n + j] * TYPED(conjugate)(a[i * n + j]));
        }
        if (!(squares > 0)) {
            return false;
        }
        r[j * n + j] = TYPED(root)(squares);
        for (size_t i = 0; i < m; i++) {
            a[i * n + j] /= (REAL)r[j * n + j];
        }
    }
    return m >= n;
}

/* False if it is singular, and then the factors are NaN. */
INLINED bool TYPED(factorise)(esv_matrix_function function, size_t m, size_t n, ELEMENT *a,
                              ELEMENT *r)
{
    bool is_regular = true;
    if (function == ESV_DET) {
        TYPED(lu)(n, a, r);
    } else if (function == ESV_INV) {
        is_regular = TYPED(lu)(n, a, r);
    } else if (function == ESV_INV_SPD || function == ESV_CHOL) {
        is_regular = TYPED(cholesky)(n, a);
    } else if (function == ESV_PINV || function == ESV_QR_R) {
        is_regular = TYPED(qr)(m, n, a, r);
    } else {
        for (size_t i = 0; i < n; i++) {
            is_regular &= TYPED(size)(a[i * n + i]) > 0;
        }
    }
    for (size_t i = 0; !is_regular && i < m * n; i++) {
        a[i] = NAN;
    }
    for (size_t i = 0; !is_regular && i < n * n; i++) {
        r[i] = function == ESV_INV ? 0 : NAN;
    }
    return is_regular;
}

/* Solve with the lower or upper triangle of `a`, or with its transpose. */
INLINED void TYPED(substitute)(size_t n, const ELEMENT *a, esv_part part, bool transposed,
                               bool unit, ELEMENT *x)
{
    const bool forward = (part == ESV_LOWER_PART) != transposed;
    for (size_t step = 0; step < n; step++) {
        const size_t i = forward ? step : n - 1 - step;
        ELEMENT rest = x[i];
        for (size_t j = forward ? 0 : i + 1; j < (forward ? i : n); j++) {
            rest -= a[transposed ? j * n + i : i * n + j] * x[j];
        }
        x[i] = unit ? rest : rest / a[i * n + i];
    }
}

INLINED void TYPED(permute)(size_t n, const ELEMENT *swaps, bool back, ELEMENT *x)
{
    for (size_t step = 0; step < n; step++) {
        const size_t k = back ? n - 1 - step : step;
        const ELEMENT kept = x[k];
        x[k] = x[(size_t)(REAL)swaps[k]];
        x[(size_t)(REAL)swaps[k]] = kept;
    }
}

INLINED void TYPED(conjugate_all)(size_t n, ELEMENT *x)
{
    for (size_t i = 0; i < n; i++) {
        x[i] = TYPED(conjugate)(x[i]);
    }
}

INLINED void TYPED(solve_by_qr)(size_t m, size_t n, const ELEMENT *q, const ELEMENT *r,
                                bool transposed, ELEMENT *x)
{
    ELEMENT *y = x + m;
    if (!transposed) {
        for (size_t j = 0; j < n; j++) {
            y[j] = TYPED(project)(m, n, q + j, x, 1);
        }
        TYPED(substitute)(n, r, ESV_UPPER_PART, false, false, memcpy(x, y, n * sizeof *x));
        return;
    }
    TYPED(substitute)(n, r, ESV_UPPER_PART, true, false, memcpy(y, x, n * sizeof *x));
    memset(x, 0, m * sizeof *x);
    for (size_t j = n; j-- > 0;) { /* projecting makes up for Q's loss of orthogonality */
        TYPED(project)(m, n, q + j, x, 1);
        for (size_t i = 0; i < m; i++) {
            x[i] += q[i * n + j] * TYPED(conjugate)(y[j]);
        }
    }
    TYPED(conjugate_all)(m, x);
}

/* Multiply `x`, which has room for 2 m elements, by the inverse or its transpose. */
INLINED void TYPED(solve)(esv_matrix_function function, size_t m, size_t n, const ELEMENT *a,
                          const ELEMENT *r, bool transposed, ELEMENT *x)
{
    if (function == ESV_PINV) {
        TYPED(solve_by_qr)(m, n, a, r, transposed, x);
    } else if (function == ESV_INV_SPD) {
        TYPED(conjugate_all)(transposed ? n : 0, x);
        TYPED(substitute)(n, a, ESV_LOWER_PART, false, false, x);
        TYPED(conjugate_all)(n, x);
        TYPED(substitute)(n, a, ESV_LOWER_PART, true, false, x);
        TYPED(conjugate_all)(transposed ? 0 : n, x);
    } else if (function == ESV_INV) {
        TYPED(permute)(transposed ? 0 : n, r, false, x);
        TYPED(substitute)
        (n, a, transposed ? ESV_UPPER_PART : ESV_LOWER_PART, transposed, !transposed, x);
        TYPED(substitute)
        (n, a, transposed ? ESV_LOWER_PART : ESV_UPPER_PART, transposed, transposed, x);
        TYPED(permute)(transposed ? n : 0, r, true, x);
    } else {
        TYPED(substitute)
        (n, a, function == ESV_INV_LOWER ? ESV_LOWER_PART : ESV_UPPER_PART, transposed, false, x);
    }
}

INLINED ELEMENT TYPED(determinant)(size_t n, const ELEMENT *u, const ELEMENT *swaps)
{
    ELEMENT product = 1;
    for (size_t k = 0; k < n && product != 0; k++) { /* elimination ends at a pivot of 0 */
        product *= (size_t)(REAL)swaps[k] == k ? u[k * n + k] : -u[k * n + k];
    }
    return product;
}

/* The function's whole value. `x` is as for a solve. */
INLINED void TYPED(form)(esv_matrix_function function, size_t m, size_t n, const ELEMENT *a,
                         const ELEMENT *r, ELEMENT *x, ELEMENT *value)
{
    if (function == ESV_DET) {
        *value = TYPED(determinant)(n, a, r);
        return;
    }
    for (size_t i = 0; i < n; i++) {
        if (function == ESV_CHOL || function == ESV_QR_R) {
            for (size_t j = 0; j < n; j++) {
                const bool is_lower = function == ESV_CHOL;
                value[i * n + j] = (is_lower ? j > i : j < i) ? 0 : (is_lower ? a : r)[i * n + j];
            }
            continue;
        }
        for (size_t j = 0; j < n; j++) {
            x[j] = i == j;
        }
        TYPED(solve)(function, m, n, a, r, true, x);
        memcpy(value + i * m, x, m * sizeof *x);
    }
}

#undef INLINED
#undef ELEMENT
#undef REAL
#undef TYPED

#endif
