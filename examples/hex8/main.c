/* Heats a distorted block whose faces are kept at 0, and prints the temperatures inside it. */
#include <stdio.h>

#include "hex8.h"

enum { SIDE = 5, NODES = SIDE * SIDE * SIDE, MOST_STEPS = 100 };
enum { ELEMENTS = (SIDE - 1) * (SIDE - 1) * (SIDE - 1), MOST_ENTRIES = 27 * NODES };

static double X[NODES][3], is_free[NODES];
static int32_t nodes[ELEMENTS][8], slot[ELEMENTS][8][8], starts[NODES + 1], columns[MOST_ENTRIES];

/* The planes of nodes along x are uneven, and those along y and z bend. */
static void make_mesh(void)
{
    static const double uneven[SIDE] = {0, 0.15, 0.4, 0.7, 1};
    static const double bent[2][SIDE] = {{0, 0.25, 0.5, 0.75, 1}, {0, 0.3, 0.45, 0.8, 1.1}};
    int element = 0;
    for (int node = 0; node < NODES; node++) {
        const int x = node % SIDE, y = node / SIDE % SIDE, z = node / SIDE / SIDE;
        X[node][0] = uneven[x];
        X[node][1] = bent[x % 2][y];
        X[node][2] = bent[y % 2][z];
        if (x == SIDE - 1 || y == SIDE - 1 || z == SIDE - 1)
            continue;
        is_free[node] = x > 0 && y > 0 && z > 0;
        for (int a = 0; a < 8; a++)
            nodes[element][a] = node + a % 2 + a / 2 % 2 * SIDE + a / 4 * SIDE * SIDE;
        element++;
    }
}

/* A row has an entry for each node that shares an element with its own. */
static void make_pattern(void)
{
    int entries = 0;
    for (int row = 0; row < NODES; row++) {
        for (int corner = 0; corner < ELEMENTS * 8; corner++) {
            const int e = corner / 8, a = corner % 8;
            for (int b = 0; b < 8 && nodes[e][a] == row; b++) {
                int k = starts[row];
                while (k < entries && columns[k] != nodes[e][b])
                    k++;
                if (k == entries)
                    columns[entries++] = nodes[e][b];
                slot[e][a][b] = k;
            }
        }
        starts[row + 1] = entries;
    }
}

int main(void)
{
    static double values[MOST_ENTRIES], load[NODES];
    static double u[NODES], residual[NODES], direction[NODES], product[NODES];
    const double heat = 100;

    make_mesh();
    make_pattern();
    es_status status = hex8_assemble(&X[0][0], &nodes[0][0], &slot[0][0][0], heat, values, load,
                                     ELEMENTS, NODES, MOST_ENTRIES);
    hex8_start(is_free, load, u, residual, direction, NODES);
    for (int step = 0; step < MOST_STEPS && status == ES_OK; step++) {
        status = hex8_step(starts, columns, values, is_free, u, residual, direction, product, NODES,
                           MOST_ENTRIES);
    }
    /* A step requires a residual, so it fails in that way once there is none left. */
    if (status != ES_ERROR_REQUIRE) {
        fputs("the mesh is degenerate, or the solver does not converge\n", stderr);
        return 1;
    }
    for (int node = 0; node < NODES; node++) {
        if (is_free[node] != 0)
            printf("node %3d: %.8f\n", node, u[node]);
    }
    return 0;
}
