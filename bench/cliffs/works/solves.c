/* Two ways to solve `items` systems of n x n, each done `count` times. */
#include <stddef.h>

typedef void batch_solver(const double *a, const double *y, double *x, size_t items);
typedef void block_solver(const double *a, const double *y, double *x);

void at_once(batch_solver *solve, const double *a, const double *y, double *x, size_t items,
             size_t count)
{
    while (count--) {
        solve(a, y, x, items);
    }
}

/* `block` must divide `items`. */
void in_blocks(block_solver *solve, const double *a, const double *y, double *x, size_t items,
               size_t n, size_t block, size_t count)
{
    while (count--) {
        for (size_t first = 0; first < items; first += block) {
            solve(a + first * n * n, y + first * n, x + first * n);
        }
    }
}
