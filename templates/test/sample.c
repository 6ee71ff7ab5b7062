#include "sample.h"

#include <stdlib.h>
#include <string.h>

#include "region.h"

enum {
    CORNERS = 4, /* samples, whatever they cost */
    FEWEST = 64, /* samples, unless they pass the effort by this many terms: */
    VERY_DEAR = 1 << 20,
    MOST = 1 << 16,  /* samples, however cheap */
    OVERHEAD = 16,   /* of an element, in terms */
    CORNER_AXES = 5, /* along more axes than this, corners are left to chance */
    MOST_SUSPECTS = 32,
    BLOCK = 1024 /* elements that are compared at once in the search for suspects */
};

static const esv_layout *output_of(const esv_sample *sample)
{
    return &sample->problem->layouts[sample->operand];
}

/* The corners come first. After them, samples on an edge take turns with samples anywhere.
 * Those that are `dear` keep to the ends of the first axis, where earlier work may serve again. */
static size_t choose(const esv_layout *output, size_t number, bool dear, uint64_t *state)
{
    const int rank = output->operand->rank;
    const int corner_axes = rank < CORNER_AXES ? rank : CORNER_AXES;
    size_t place[ESV_MAX_RANK];
    for (int axis = 0; axis < rank; axis++) {
        const size_t size = output->extents[axis];
        size_t index = (size_t)(esv_random(state) % size);
        if (number >> corner_axes == 0 || (dear && axis == 0 && rank > 2)) {
            index = number >> axis % CORNER_AXES & 1 ? size - 1 : 0;
        } else if (number % 2 && esv_random(state) % 2) {
            index = esv_landmark(size, state);
        } else if (number % 4 == 1) {
            index = size - 1 - index % 64; /* in the last tile */
        }
        place[axis] = index;
    }
    return esv_element_at(output, place);
}

static esv_expected expect(const esv_sample *sample, size_t element)
{
    return esv_expect(sample->reference, sample->operand, output_of(sample)->operand->dtype,
                      element);
}

static bool wants_more(size_t count, uint64_t spent, uint64_t effort)
{
    return count < CORNERS || spent <= effort || (count < FEWEST && spent <= effort + VERY_DEAR);
}

void esv_sample_take(esv_sample *sample, const esv_case *chosen, uint64_t *state)
{
    const size_t all = output_of(sample)->elements;
    const uint64_t affordable = chosen->effort / OVERHEAD;
    const size_t most = affordable > MOST     ? MOST
                        : affordable < FEWEST ? FEWEST
                                              : (size_t)affordable;
    const uint64_t start = esv_reference_spent(sample->reference);
    sample->expected = esv_allocate(all <= 2 * most ? all : most, sizeof *sample->expected);
    size_t count = 0;
    bool whole = all == 0 || (all <= 2 * (size_t)FEWEST && chosen->work <= VERY_DEAR) ||
                 (all <= 2 * most && chosen->work <= chosen->effort);
    uint64_t spent = 0;
    while (!whole && count < most && wants_more(count, spent, chosen->effort)) {
        const bool dear = spent > chosen->effort;
        sample->expected[count] = expect(sample, choose(output_of(sample), count, dear, state));
        count++;
        spent = esv_reference_spent(sample->reference) - start + count * OVERHEAD;
        whole = all <= 2 * count;
    }
    sample->count = whole ? all : count;
    for (size_t i = 0; whole && i < all; i++) {
        sample->expected[i] = expect(sample, i);
    }
}

double esv_sample_looseness(const esv_sample *sample)
{
    const bool inexact = esv_is_inexact(output_of(sample)->operand->dtype);
    double largest = 0;
    for (size_t i = 0; i < sample->count; i++) {
        const esv_number x = sample->expected[i].value;
        const double size = esv_is_finite(x) ? esv_complex(x.re, x.im).mass : 0;
        largest = size > largest ? size : largest;
    }
    double total = 0;
    size_t numbers = 0;
    for (size_t i = 0; i < sample->count; i++) {
        const esv_expected *own = &sample->expected[i];
        const double width = own->high.re - own->low.re;
        numbers += own->demand == ESV_ANYTHING || !isnan(own->value.re);
        if (own->demand == ESV_ANYTHING) {
            total++;
        } else if (!inexact) {
            total += own->high.bits - own->low.bits > 2 ? 1 : 0;
        } else if (width > 0) {
            total += width < largest ? width / largest : 1;
        }
    }
    return numbers ? total / (double)numbers : sample->count > 0;
}

void esv_sample_free(esv_sample *sample)
{
    free(sample->expected);
    sample->expected = NULL;
}

static bool allows(const esv_sample *sample, const esv_expected *expected, const void *got)
{
    const esv_dtype type = output_of(sample)->operand->dtype;
    return esv_allows(expected, esv_load(got, expected->element, type), type);
}

/* Look at a spread of the elements in which `got` and `other` are the same, or else differ. */
static bool suspects_refute(const esv_sample *sample, const char *got, const char *other, bool same,
                            esv_expected *wrong)
{
    const esv_dtype type = output_of(sample)->operand->dtype;
    const size_t size = esv_size(type);
    const size_t all = output_of(sample)->elements;
    const size_t part = all / MOST_SUSPECTS + 1;
    size_t element = 0;
    while (element < all) {
        const size_t at = element * size;
        if (!same && element % BLOCK == 0 && all - element >= BLOCK &&
            memcmp(got + at, other + at, BLOCK * size) == 0) {
            element += BLOCK;
        } else if ((got[at] == other[at] && memcmp(got + at, other + at, size) == 0) != same ||
                   (!same && esv_compare(ESV_EQ, esv_load(got, element, type), type,
                                         esv_load(other, element, type), type))) {
            element++;
        } else {
            *wrong = expect(sample, element);
            if (!allows(sample, wrong, got)) {
                return true;
            }
            element += part - element % part;
        }
    }
    return false;
}

bool esv_sample_refutes(const esv_sample *sample, const void *got, const void *peer,
                        esv_expected *wrong)
{
    for (size_t i = 0; i < sample->count; i++) {
        if (!allows(sample, &sample->expected[i], got)) {
            *wrong = sample->expected[i];
            return true;
        }
    }
    if (sample->count == output_of(sample)->elements) {
        return false;
    }
    /* Beyond the sample, suspect what accumulating left unchanged, and where levels disagree
     * although the answer is exact. */
    const bool exact =
        esv_data_is_whole(sample->data, sample->problem) || !sample->problem->approximate;
    return (sample->old && sample->data == ESV_RANDOM &&
            suspects_refute(sample, got, sample->old, true, wrong)) ||
           (peer && exact && suspects_refute(sample, got, peer, false, wrong));
}
