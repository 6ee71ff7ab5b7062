/* A kernel at one choice of sizes: where its operands' elements lie, and what data suit it. */
#ifndef ESV_PROBLEM_H
#define ESV_PROBLEM_H

#include "number.h"

/* An element's number counts in row-major order. Its offset also counts the padding. */
typedef struct {
    const esv_operand *operand;
    size_t extents[ESV_MAX_RANK], strides[ESV_MAX_RANK];
    size_t elements;
    size_t bytes; /* from the first element to the last; 0 for an operand that is not passed */
    bool dense;
    const void *values; /* those of operand->known, in this machine's byte order */
} esv_layout;

typedef struct {
    const esv_kernel *kernel;
    const size_t *sizes;
    esv_layout *layouts; /* by operand */
    bool empty;          /* some letter has no values */
    double terms;        /* the most that are reduced into one output, once multiplied out */
    int degree;          /* the most factors in one of them */
    int width;           /* the most arguments of one operation */
    bool complex;        /* some of the arithmetic is */
    bool approximate;    /* some of it is loose */
    bool matrices, requirements;
    bool staged; /* it has either of those, or a `for` */

    /* The caller sets these. */
    bool flushes; /* subnormals may be taken for zero */
    int attempt;  /* at fitting data: see fitting.h */
    int victim;   /* the one operand that a kind of data spoils, or ESV_NONE for all */
} esv_problem;

esv_problem esv_problem_new(const esv_kernel *kernel, const size_t *sizes);
void esv_problem_free(esv_problem *problem);

/* The number of points in the loop nest over `letters`. */
double esv_volume(const esv_problem *problem, esv_letters letters);

static inline bool esv_is_passed(const esv_operand *operand)
{
    return operand->role != ESV_CONSTANT && operand->role != ESV_TEMPORARY;
}

/* Between an element's number and its place along each axis. */
size_t esv_element_at(const esv_layout *layout, const size_t *place);
size_t esv_offset_at(const esv_layout *layout, const size_t *place);
void esv_locate(const esv_layout *layout, size_t element, size_t *place);
/* The element across the diagonal of the last two axes. */
size_t esv_mirror(const esv_layout *layout, size_t element);

/* Copy between a dense array of the elements and the operand as it is passed. */
void esv_scatter(const esv_layout *layout, void *passed, const void *dense);
void esv_gather(const esv_layout *layout, void *dense, const void *passed);

esv_number esv_unpack(esv_packed words, esv_dtype type);
/* The first entry that is listed at or after an element, or known->count. */
size_t esv_entry_from(const esv_known *known, size_t element);
/* Whether an element is known at build time, and if so as what. */
bool esv_is_known(const esv_layout *layout, size_t element, esv_number *x);

#endif
