#include "output.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "region.h"
#include "residual.h"

static void *dense_array(const esv_layout *layout)
{
    return esv_allocate(layout->elements, esv_size(layout->operand->dtype));
}

static size_t dense_bytes(const esv_layout *layout)
{
    return layout->elements * esv_size(layout->operand->dtype);
}

esv_output esv_output_new(const esv_problem *problem, esv_reference *reference, int operand)
{
    esv_output output = {.layout = &problem->layouts[operand]};
    const bool keeps = output.layout->operand->updated || problem->staged;
    output.old = keeps ? dense_array(output.layout) : NULL;
    output.sample = (esv_sample){problem, reference, operand, output.old, ESV_SMALL, 0, NULL};
    return output;
}

void esv_output_free(esv_output *output)
{
    free(output->old);
    for (int level = 0; level < ESV_MAX_LEVELS; level++) {
        free(output->first[level]);
    }
}

void esv_output_draw(esv_output *output, void *const *inputs, esv_data data, uint64_t *state)
{
    const esv_problem *problem = output->sample.problem;
    output->sample.data = data;
    output->unread = false;
    for (const int *guard = output->layout->operand->guards; guard && *guard != ESV_NONE; guard++) {
        const esv_dtype type = problem->kernel->operands[*guard].dtype;
        output->unread |= !esv_convert(esv_load(inputs[*guard], 0, type), type, ESV_BOOL).bits;
    }
    if (output->unread) {
        memset(output->old, 0, dense_bytes(output->layout));
    } else if (output->old) {
        esv_fill(output->old, problem, output->sample.operand, data, state);
    }
    output->unread |= !output->layout->operand->updated;
}

void esv_output_may_be_left(esv_output *output)
{
    output->unread = false;
}

void esv_output_prepare(const esv_output *output, void *passed, unsigned char poison)
{
    const bool holds_data = output->old && !output->unread;
    if (!holds_data || !output->layout->dense) {
        memset(passed, poison, output->layout->bytes);
    }
    if (holds_data) {
        esv_scatter(output->layout, passed, output->old);
    }
}

enum { SUBSCRIPT_TEXT = 24, PLACE_TEXT = SUBSCRIPT_TEXT * ESV_MAX_RANK };

static void format_place(char text[PLACE_TEXT], const esv_layout *layout, size_t element)
{
    size_t place[ESV_MAX_RANK];
    esv_locate(layout, element, place);
    text[0] = '\0';
    for (int axis = 0; axis < layout->operand->rank; axis++) {
        (void)snprintf(text + strlen(text), SUBSCRIPT_TEXT, axis ? ",%lu" : "%lu",
                       (unsigned long)place[axis]);
    }
}

static void fail_element(const esv_output *output, const esv_call_made *call, size_t element,
                         const void *got, const char *expected, const char *remark)
{
    const esv_operand *operand = output->layout->operand;
    char text[PLACE_TEXT];
    char value[64];
    format_place(text, output->layout, element);
    esv_format(value, sizeof value, esv_load(got, element, operand->dtype), operand->dtype);
    esv_fail(call->record, call->level, "%s[%s]: expected %s%s, got %s", operand->name, text,
             expected, remark, value);
}

static void fail_unlike(const esv_output *output, const esv_call_made *call, size_t element,
                        const void *got, esv_number expected, const char *remark)
{
    char text[64];
    esv_format(text, sizeof text, expected, output->layout->operand->dtype);
    fail_element(output, call, element, got, text, remark);
}

static size_t first_difference(const unsigned char *a, const unsigned char *b)
{
    size_t byte = 0;
    while (a[byte] == b[byte]) {
        byte++;
    }
    return byte;
}

/* Copy the elements to `dense`. False, after failing the level, if the padding has changed. */
static bool collect(const esv_output *output, const esv_call_made *call, void *dense,
                    unsigned char *passed)
{
    const esv_layout *layout = output->layout;
    if (layout->dense) {
        esv_gather(layout, dense, passed);
        return true;
    }
    void *poison = memset(dense_array(layout), call->poison, dense_bytes(layout));
    esv_gather(layout, dense, passed);
    esv_scatter(layout, passed, poison);
    free(poison);
    for (size_t byte = 0; byte < layout->bytes; byte++) {
        if (passed[byte] != call->poison) {
            esv_fail(call->record, call->level, "wrote to byte %lu of %s, which is padding",
                     (unsigned long)byte, layout->operand->name);
            return false;
        }
    }
    return true;
}

static bool same_or_both_nan(double x, double y)
{
    return x == y || (isnan(x) && isnan(y));
}

/* Each element must be exactly the conjugate of its mirror image, and the diagonal exactly real. */
static void check_hermitian(esv_output *output, const esv_call_made *call, char *got)
{
    const esv_layout *layout = output->layout;
    for (size_t i = 0; i < layout->elements; i++) {
        const size_t mirror = esv_mirror(layout, i);
        const esv_number x = esv_load(got, i, layout->operand->dtype);
        const esv_number image = esv_load(got, mirror, layout->operand->dtype);
        const esv_number wanted = esv_complex(image.re, mirror == i ? 0 : -image.im);
        if (!same_or_both_nan(x.re, wanted.re) || !same_or_both_nan(x.im, wanted.im)) {
            fail_unlike(output, call, i, got, wanted, " (the conjugate of its mirror image)");
            return;
        }
    }
}

static void fail_residual(const esv_output *output, const esv_call_made *call,
                          const esv_residual *why)
{
    char place[PLACE_TEXT];
    format_place(place, output->layout, why->element);
    esv_fail(call->record, call->level,
             "the vector that starts at %s[%s] has a residual of %.3g, over the bound of %.3g",
             output->layout->operand->name, place, why->size, why->bound);
}

void esv_output_check_values(esv_output *output, const esv_call_made *call, void *passed, int peer)
{
    const esv_layout *layout = output->layout;
    const esv_dtype type = layout->operand->dtype;
    const size_t size = esv_size(type);
    if (!output->first[call->level]) {
        output->first[call->level] = dense_array(layout);
    }
    char *got = output->first[call->level];
    if (!collect(output, call, got, passed)) {
        return;
    }
    esv_expected wrong;
    if (esv_sample_refutes(&output->sample, got, peer < 0 ? NULL : output->first[peer], &wrong)) {
        char expected[256];
        esv_format_expected(expected, sizeof expected, &wrong, type);
        fail_element(output, call, wrong.element, got, expected, "");
        return;
    }
    esv_residual residual;
    if (esv_residual_refutes(output->sample.reference, output->sample.operand, got, &residual)) {
        fail_residual(output, call, &residual);
        return;
    }
    if (layout->operand->symmetry == ESV_HERMITIAN) {
        check_hermitian(output, call, got);
    }
    for (size_t i = 0; layout->operand->symmetry == ESV_SYMMETRIC && i < layout->elements; i++) {
        const size_t mirror = esv_mirror(layout, i);
        if (mirror > i && memcmp(got + i * size, got + mirror * size, size) != 0) {
            fail_unlike(output, call, i, got, esv_load(got, mirror, type),
                        " (the bits of its mirror image)");
            return;
        }
    }
}

/* Which of two NaNs an operation passes on is the compiler's choice, so all count as the same. */
static bool same_but_for_nans(esv_number x, esv_number y)
{
    const bool real = isnan(x.re) && isnan(y.re);
    const bool imaginary = isnan(x.im) && isnan(y.im);
    return (real && (imaginary || x.im == y.im)) || (imaginary && x.re == y.re);
}

void esv_output_check_same_bits(esv_output *output, const esv_call_made *call, void *passed)
{
    const esv_layout *layout = output->layout;
    const esv_dtype type = layout->operand->dtype;
    const void *first = output->first[call->level];
    void *got = layout->dense ? passed : dense_array(layout);
    const size_t size = esv_size(type);
    const bool differs = (layout->dense || collect(output, call, got, passed)) &&
                         memcmp(got, first, dense_bytes(layout)) != 0;
    for (size_t i = 0; differs && i < dense_bytes(layout) / size; i++) {
        const esv_number expected = esv_load(first, i, type);
        if (memcmp((const char *)got + i * size, (const char *)first + i * size, size) != 0 &&
            !same_but_for_nans(esv_load(got, i, type), expected)) {
            fail_unlike(output, call, i, got, expected,
                        " (the bits of an earlier call on the same data)");
            break;
        }
    }
    if (!layout->dense) {
        free(got);
    }
}

void esv_output_check_untouched(esv_output *output, const esv_call_made *call, const void *passed)
{
    void *before = esv_allocate(output->layout->bytes, 1);
    esv_output_prepare(output, before, call->poison);
    if (memcmp(passed, before, output->layout->bytes) != 0) {
        esv_fail(call->record, call->level, "wrote to byte %lu of %s, and then returned an error",
                 (unsigned long)first_difference(passed, before), output->layout->operand->name);
    }
    free(before);
}
