/* What the contract allows an output element to be. */
#ifndef ESV_EXPECT_H
#define ESV_EXPECT_H

#include "reference.h"

typedef struct {
    size_t element;
    esv_number value;     /* these three have the result's type */
    esv_number low, high; /* equal to `value` where the answer is exact */
    enum { ESV_BETWEEN, ESV_NOT_FINITE, ESV_ANYTHING } demand;
} esv_expected;

esv_expected esv_expect(esv_reference *reference, int operand, esv_dtype result, size_t element);
bool esv_allows(const esv_expected *expected, esv_number got, esv_dtype type);
void esv_format_expected(char *text, size_t capacity, const esv_expected *expected, esv_dtype type);

#endif
