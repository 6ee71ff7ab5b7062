/* A matrix function on each item of its batch. */
#include "interpreter.h"

void esv_load_matrix(esv_reference *r, int statement, esv_matrix *matrix)
{
    const esv_statement *own = &r->problem->kernel->statements[statement];
    esv_frame *frame = &r->frames[statement];
    for (size_t i = 0; i < matrix->rows; i++) {
        for (size_t j = 0; j < matrix->columns; j++) {
            frame->at[own->row] = i;
            frame->at[own->column] = j;
            if (esv_matrix_reads(matrix, i, j)) {
                esv_matrix_set(matrix, i, j, esv_evaluate(r, own->value, frame));
            }
        }
    }
    esv_matrix_weigh(matrix);
}

bool esv_apply_function(esv_reference *r, int number, esv_value *held)
{
    const esv_statement *statement = &r->problem->kernel->statements[number];
    esv_matrix matrix = esv_matrix_new(r->problem, statement);
    const size_t items = esv_points(r, statement->batch, statement->loops);
    const size_t size =
        esv_points(r, statement->depth - statement->batch, statement->loops + statement->batch);
    bool goes_on = true;
    for (size_t item = 0; item < items; item++) {
        esv_go_to(r, statement->batch, statement->loops, item, &r->frames[number]);
        esv_load_matrix(r, number, &matrix);
        const esv_regularity found = esv_matrix_apply(&matrix, held + item * size);
        r->spent += (uint64_t)matrix.rows * matrix.columns * (1 + matrix.columns / 8);
        /* With nothing to compute, a kernel need not look at the matrix. */
        const bool is_sure = found == ESV_SINGULAR && !r->problem->empty;
        if (found != ESV_REGULAR && statement->batch == 0) {
            goes_on = esv_stop(r, ESV_ERROR_SINGULAR, is_sure);
        } else if (found != ESV_REGULAR) {
            r->ending.statuses |= 1U << ESV_ERROR_SINGULAR;
            r->ending.statuses &= ~((unsigned)is_sure << ESV_OK);
        }
    }
    esv_matrix_free(&matrix);
    return goes_on;
}
