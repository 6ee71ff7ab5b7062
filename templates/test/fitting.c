#include "fitting.h"

#include <stdlib.h>

#include "entry.h"
#include "region.h"

/* How one operand is drawn. */
typedef struct {
    esv_dtype type;
    double scale; /* of all of it */
    double noise; /* of all but the diagonal of a matrix, on top of that */
    int sign;     /* of every element, or 0 for either */
} manner;

static manner manner_of(const esv_problem *problem, int operand)
{
    static const int halvings[ESV_ORDERLY_ATTEMPTS] = {0, 1, 2, 3, 5, 7};
    static const int doublings[] = {-6, -3, 0, 0, 0, 3, 6, 10};
    static const int signs[] = {0, 1, 1, -1};
    const esv_operand *own = &problem->kernel->operands[operand];
    manner how = {own->dtype, 1, 0.25, own->fit.demand == ESV_POSITIVE};
    if (problem->attempt < ESV_ORDERLY_ATTEMPTS) {
        how.noise = esv_two_to(-halvings[problem->attempt]);
    } else {
        uint64_t choices = (uint64_t)problem->attempt * ESV_MAX_OPERANDS + (uint64_t)operand;
        how.scale = esv_two_to(doublings[esv_below(own->fit.is_required ? 8 : 5, &choices)]);
        how.sign = how.sign ? how.sign : signs[esv_below(4, &choices)];
    }
    if (!esv_is_inexact(own->dtype)) {
        how.scale *= own->fit.demand >= ESV_FULL_RANK ? 16 : 8 / how.noise;
    }
    return how;
}

static esv_entry moderate_entry(const manner *how, uint64_t *state)
{
    const double re = esv_moderate(state);
    if (how->sign || !esv_is_complex(how->type)) {
        return (esv_entry){how->sign ? how->sign * esv_size_of(re) : re, 0};
    }
    return esv_scaled((esv_entry){re, esv_moderate(state)}, 0.75);
}

static void put(void *array, size_t element, const manner *how, esv_entry x)
{
    esv_number number = esv_complex(x.re * how->scale, x.im * how->scale);
    if (!esv_is_inexact(how->type)) {
        const double most = esv_convert(esv_greatest(how->type), how->type, ESV_F64).re;
        const double least = esv_is_signed(how->type) ? -most : 0;
        number.re = number.re > most ? most : number.re < least ? least : number.re;
        number = esv_convert(number, ESV_F64, how->type);
    }
    esv_store(array, element, how->type, number);
}

/* One matrix as it is drawn. */
typedef struct {
    const esv_operand *operand;
    size_t rows, columns;
    esv_entry *a;
    uint64_t *state;
} draft;

static esv_entry *cell(const draft *d, size_t row, size_t column)
{
    return &d->a[row * d->columns + column];
}

static size_t shorter_side(const draft *d)
{
    return d->rows < d->columns ? d->rows : d->columns;
}

static bool has_symmetry(const draft *d)
{
    return d->operand->fit.demand == ESV_DEFINITE || d->operand->symmetry != ESV_GENERAL;
}

/* A diagonal from 1 to 2 in size, in noise whose norm is about a half. A real matrix that is not
 * declared symmetric is not made so, which shows a kernel that takes the wrong triangle. */
static void draw_dominant(const draft *d, const manner *how, esv_data data)
{
    const esv_fit *fit = &d->operand->fit;
    const manner any = {how->type, 1, 1, 0};
    const size_t longer = d->rows + d->columns - shorter_side(d);
    const bool is_faint = data == ESV_PIVOTING && fit->demand == ESV_FULL_RANK && fit->is_argument;
    const double noise = (is_faint ? 0x1p-12 : how->noise) * 0.4 / esv_root((double)longer);
    for (size_t i = 0; i < d->rows * d->columns; i++) {
        d->a[i] = esv_scaled(moderate_entry(&any, d->state), noise);
    }
    const bool is_hermitian =
        fit->demand == ESV_DEFINITE && (esv_is_complex(how->type) || data == ESV_ILL_CONDITIONED);
    for (size_t i = 0; i < shorter_side(d); i++) {
        static const esv_entry phases[] = {{1, 0}, {-1, 0}, {0.6, 0.8}, {0, -1}};
        const bool is_positive = fit->demand == ESV_DEFINITE || !fit->is_argument;
        const uint32_t choices = esv_is_complex(how->type) && !has_symmetry(d) ? 4 : 2;
        const esv_entry phase = phases[is_positive ? 0 : esv_below(choices, d->state)];
        *cell(d, i, i) = esv_scaled(phase, 1 + esv_uniform(d->state));
        for (size_t j = 0; is_hermitian && j < i; j++) {
            *cell(d, j, i) = esv_conjugate(*cell(d, i, j));
        }
    }
}

/* A symmetric matrix has its rows reversed, which keeps the large entries symmetric. */
static void shuffle_rows(const draft *d)
{
    for (size_t i = d->rows; i-- > (has_symmetry(d) ? d->rows / 2 : 0);) {
        const size_t other =
            has_symmetry(d) ? d->rows - 1 - i : (size_t)(esv_random(d->state) % (i + 1));
        for (size_t j = 0; j < d->columns; j++) {
            const esv_entry kept = *cell(d, i, j);
            *cell(d, i, j) = *cell(d, other, j);
            *cell(d, other, j) = kept;
        }
    }
}

/* Shrink `count` vectors along the direction that has 1 at every other place from `first`. */
static void squash(esv_entry *a, size_t count, size_t apart, size_t length, size_t stride,
                   size_t first, double by)
{
    const size_t places = (length - first + 1) / 2;
    for (esv_entry *x = a; x < a + count * apart; x += apart) {
        esv_entry minus_sum = {0, 0};
        for (size_t i = first; i < length; i += 2) {
            esv_take(&minus_sum, (esv_entry){1, 0}, &x[i * stride], 1);
        }
        for (size_t i = first; i < length; i += 2) {
            esv_take(&x[i * stride], (esv_entry){(by - 1) / (double)places, 0}, &minus_sum, 1);
        }
    }
}

/* Up to two singular values become small. Cofactors and the normal equations then lose digits. */
static void worsen_condition(const draft *d)
{
    const double by = esv_alignment(d->operand->dtype) < sizeof(double) ? 0x1p-8 : 0x1p-20;
    for (size_t first = 0; first < 2 && 2 * first + 1 < shorter_side(d); first++) {
        if (d->operand->fit.demand == ESV_TRIANGULAR) {
            const size_t i = esv_landmark(d->rows, d->state);
            *cell(d, i, i) = esv_scaled(*cell(d, i, i), esv_root(by));
        } else if (has_symmetry(d)) {
            squash(d->a, d->rows, d->columns, d->columns, 1, first, esv_root(by));
            squash(d->a, d->columns, 1, d->rows, d->columns, first, esv_root(by));
        } else {
            squash(d->a, d->rows, d->columns, d->columns, 1, first, by);
        }
    }
}

/* All of it, and also each row and column where its method is blind to that. */
static void rescale(const draft *d)
{
    const size_t size = esv_alignment(d->operand->dtype);
    const int whole = size == sizeof(double) ? 100 : size == sizeof(float) ? 20 : 2;
    const double by = esv_two_to(esv_below(2, d->state) ? whole : -whole);
    for (size_t i = 0; i < d->rows * d->columns; i++) {
        d->a[i] = esv_scaled(d->a[i], by);
    }
    const bool both = d->operand->fit.demand == ESV_DEFINITE;
    for (size_t j = 0; (both || d->rows > d->columns) && j < d->columns; j++) {
        const double own = esv_two_to((int)esv_below(4 * (uint32_t)size, d->state) - 2 * (int)size);
        for (size_t i = 0; i < d->rows; i++) {
            *cell(d, i, j) = esv_scaled(*cell(d, i, j), own);
        }
        for (size_t i = 0; both && i < d->columns; i++) {
            *cell(d, j, i) = esv_scaled(*cell(d, j, i), own);
        }
    }
}

/* In a way that no rounding can hide. */
static void make_singular(const draft *d)
{
    const size_t j = esv_landmark(shorter_side(d), d->state);
    const bool other_way = esv_below(2, d->state);
    const esv_demand demand = d->operand->fit.demand;
    if (demand == ESV_DEFINITE && other_way && j > 0) {
        *cell(d, j, 0) = *cell(d, 0, j) = (esv_entry){d->operand->fit.is_argument ? 4 : 64, 0};
    } else if (demand != ESV_FULL_RANK) {
        *cell(d, j, j) = (esv_entry){d->operand->fit.is_argument ? 0 : -64, 0};
    } else {
        const bool by_row = other_way && d->rows == d->columns;
        for (size_t i = 0; i < d->rows; i++) {
            *(by_row ? cell(d, j, i) : cell(d, i, j)) = (esv_entry){0, 0};
            if (has_symmetry(d)) {
                *(by_row ? cell(d, i, j) : cell(d, j, i)) = (esv_entry){0, 0};
            }
        }
    }
}

static void fill_matrices(void *array, const esv_problem *problem, int operand, esv_data data,
                          uint64_t *state)
{
    const esv_layout *layout = &problem->layouts[operand];
    const esv_fit *fit = &layout->operand->fit;
    const manner how = manner_of(problem, operand);
    const size_t *sides = layout->extents + layout->operand->rank - 2;
    const size_t size = sides[0] * sides[1];
    const draft d = {layout->operand, sides[0], sides[1], esv_allocate(size, sizeof *d.a), state};
    const size_t spoilt = esv_landmark(layout->elements / size, state);
    for (size_t item = 0; item < layout->elements / size; item++) {
        draw_dominant(&d, &how, data);
        if (fit->is_argument && fit->demand == ESV_FULL_RANK && !layout->operand->known) {
            shuffle_rows(&d);
        }
        if (fit->is_argument && data == ESV_ILL_CONDITIONED) {
            worsen_condition(&d);
        } else if (fit->is_argument && data == ESV_SCALED) {
            rescale(&d);
        } else if (data == ESV_SINGULAR_MATRIX && operand == problem->victim && item == spoilt) {
            make_singular(&d);
        }
        for (size_t i = 0; i < size; i++) {
            put(array, item * size + i, &how, d.a[i]);
        }
    }
    free(d.a);
}

bool esv_fill_fitting(void *array, const esv_problem *problem, int operand, esv_data data,
                      uint64_t *state)
{
    static const double outliers[] = {0, 64, -64, 4096, -4096};
    const esv_layout *layout = &problem->layouts[operand];
    const esv_fit *fit = &layout->operand->fit;
    const manner how = manner_of(problem, operand);
    if (!esv_data_is_fitted(data, problem) || layout->elements == 0 ||
        (data == ESV_ZEROS && layout->operand->role == ESV_SCALAR) ||
        !(esv_is_inexact(how.type) || problem->approximate || fit->demand || fit->is_required)) {
        return false;
    }
    if (fit->demand >= ESV_FULL_RANK) {
        fill_matrices(array, problem, operand, data, state);
    } else {
        const double terms = esv_is_inexact(how.type) ? esv_volume(problem, fit->summed) : 1;
        const bool shrinks = fit->demand == ESV_FREE || !esv_is_inexact(how.type);
        const double size = shrinks ? how.noise / esv_root(terms > 1 ? terms : 1) : 1;
        for (size_t i = 0; i < layout->elements; i++) {
            put(array, i, &how, esv_scaled(moderate_entry(&how, state), size));
        }
    }
    if (data == ESV_UNMET && operand == problem->victim) {
        const size_t element = esv_landmark(layout->elements, state);
        put(array, element, &how, (esv_entry){outliers[esv_below(5, state)], 0});
    }
    return true;
}

void esv_poison_unread(void *array, const esv_layout *layout)
{
    const esv_operand *operand = layout->operand;
    if (operand->fit.read == ESV_WHOLE_PART || !esv_is_inexact(operand->dtype)) {
        return;
    }
    for (size_t i = 0; i < layout->elements; i++) {
        const size_t mirror = esv_mirror(layout, i);
        if (operand->fit.read == ESV_LOWER_PART ? mirror > i : mirror < i) {
            esv_store(array, i, operand->dtype, esv_complex(NAN, NAN));
        }
    }
}
