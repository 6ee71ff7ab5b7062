/* Tracks a body that accelerates at random, from noisy fixes of its position. */
#include <stdio.h>

#include "kalman.h"

enum { STATES = 6, AXES = 3, STEPS = 2000 };

/* Nearly normal, with mean 0 and variance 1. */
static float noise(void)
{
    static uint32_t seed = 1;
    float sum = -6;
    for (int n = 0; n < 12; n++) {
        seed = seed * 1664525u + 1013904223u;
        sum += (float)(seed >> 8) / 16777216.0f;
    }
    return sum;
}

int main(void)
{
    const float dt = 0.1f, push = 0.5f, blur = 2.0f;
    float truth[STATES] = {0, 0, 0, 1, -2, 0.5f}, x[STATES] = {0};
    float F[STATES][STATES] = {{0}}, G[STATES][AXES] = {{0}}, P[STATES][STATES] = {{0}};
    for (int axis = 0; axis < AXES; axis++) {
        F[axis][AXES + axis] = dt;
        G[axis][axis] = dt * dt / 2;
        G[AXES + axis][axis] = dt;
        P[axis][axis] = P[AXES + axis][AXES + axis] = 10;
    }

    float raw = 0, filtered = 0, surprise = 0;
    for (int step = 0; step < STEPS; step++) {
        kalman_predict(&F[0][0], push * push, &G[0][0], x, &P[0][0]);
        for (int axis = 0; axis < AXES; axis++) {
            const float acceleration = push * noise(), error = blur * noise();
            truth[axis] += dt * truth[AXES + axis] + dt * dt / 2 * acceleration;
            truth[AXES + axis] += dt * acceleration;

            float h[STATES] = {0};
            h[axis] = 1;
            kalman_update(h, blur * blur, truth[axis] + error, &P[0][0], x, &surprise);
            raw += error * error;
            filtered += (x[axis] - truth[axis]) * (x[axis] - truth[axis]);
        }
    }

    const float fixes = STEPS * AXES;
    printf("mean square error of the fixes:  %.2f\n", (double)(raw / fixes));
    printf("mean square error of the filter: %.2f, and it expects %.2f\n",
           (double)(filtered / fixes), (double)P[0][0]);
    printf("squared innovation over its variance, ideally 1: %.2f\n", (double)(surprise / fixes));
    return 0;
}
