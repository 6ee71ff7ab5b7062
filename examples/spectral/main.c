/* Solves -laplacian(u) = f in the unit cube, with u = 0 on its faces, without forming a matrix.
 * The answer is a polynomial that the elements hold exactly, so all that is left is rounding. */
#include <stdio.h>
#include <string.h>

#include "spectral.h"

enum { DEGREE = 3, SIDE = DEGREE + 1, POINTS = SIDE * SIDE * SIDE };
enum { ACROSS = 4, ELEMENTS = ACROSS * ACROSS * ACROSS, LOCAL = ELEMENTS * POINTS };
enum { LINE = ACROSS * DEGREE + 1, NODES = LINE * LINE * LINE };

static const double point[SIDE] = {-1, -0.44721359549995794, 0.44721359549995794, 1};
static const double weight[SIDE] = {1.0 / 6, 5.0 / 6, 5.0 / 6, 1.0 / 6};

static int32_t node[LOCAL];
static double g[POINTS], u[LOCAL], w[LOCAL];
static double exact[NODES], inside[NODES], x[NODES], r[NODES], p[NODES], Ap[NODES];

/* Numbers the nodes, and sets the metric, the answer and the right side r. */
static void make_mesh(void)
{
    const double half = 0.5 / ACROSS; /* of an element's edge */
    for (int n = 0; n < LOCAL; n++) {
        double volume = half * half * half, bump[3];
        int element = n / POINTS, within = n % POINTS, place = 0, interior = 1;
        for (int axis = 0; axis < 3; axis++, element /= ACROSS, within /= SIDE) {
            const int cell = element % ACROSS, i = within % SIDE, line = cell * DEGREE + i;
            const double at = (2 * cell + 1 + point[i]) * half;
            bump[axis] = at * (1 - at);
            volume *= weight[i];
            place = place * LINE + line;
            interior &= line > 0 && line < LINE - 1;
        }
        node[n] = place;
        g[n % POINTS] = volume / (half * half);
        inside[place] = interior;
        exact[place] = bump[0] * bump[1] * bump[2];
        const double f = 2 * (bump[0] * bump[1] + bump[1] * bump[2] + bump[2] * bump[0]);
        r[place] += interior * volume * f;
    }
}

int main(void)
{
    make_mesh();
    memcpy(p, r, sizeof p);
    int steps = 0;
    for (double residual = 1; residual > 1e-30 && steps < 1000; steps++) {
        if (spectral_gather(p, node, u, LOCAL, NODES) != ES_OK)
            return 1;
        spectral_laplace(g, u, w, ELEMENTS);
        memset(Ap, 0, sizeof Ap);
        if (spectral_scatter(node, w, Ap, LOCAL, NODES) != ES_OK)
            return 1;
        spectral_step(Ap, inside, r, p, x, &residual, NODES);
    }

    double error = 0;
    for (int n = 0; n < NODES; n++) {
        const double difference = x[n] > exact[n] ? x[n] - exact[n] : exact[n] - x[n];
        error = difference <= error ? error : difference;
    }
    printf("%d nodes, %d steps, largest error %.1e\n", NODES, steps, error);
    return 0;
}
