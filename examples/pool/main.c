/* Runs one kernel with OpenMP, and then on pools of its own. */
#include <stdio.h>

#include "model.h"
#include "pool.h"

enum { ROWS = 500, INPUTS = 128, OUTPUTS = 96 };

static float x[ROWS * INPUTS], W[INPUTS * OUTPUTS], b[OUTPUTS];
static float expected[ROWS * OUTPUTS], y[ROWS * OUTPUTS];

static void fill(float *values, size_t count)
{
    static uint32_t seed = 1;
    for (size_t i = 0; i < count; i++) {
        seed = seed * 1664525u + 1013904223u;
        values[i] = (float)(seed >> 8) / 16777216.0f - 0.5f;
    }
}

int main(void)
{
    fill(x, sizeof x / sizeof *x);
    fill(W, sizeof W / sizeof *W);
    fill(b, sizeof b / sizeof *b);
    model_layer(x, W, b, expected, ROWS);

    for (size_t threads = 1; threads <= 4; threads++) {
        thread_pool *pool = pool_new(threads);
        if (!pool)
            return 1;
        fill(y, sizeof y / sizeof *y);
        const es_context context = {.parallel_for = pool_for, .pool = pool, .threads = threads};
        model_layer_with_context(&context, x, W, b, y, ROWS);
        pool_free(pool);

        int differ = 0;
        for (int i = 0; i < ROWS * OUTPUTS; i++)
            differ += y[i] != expected[i];
        printf("a pool of %zu: %d of %d outputs differ\n", threads, differ, ROWS * OUTPUTS);
    }
    return 0;
}
