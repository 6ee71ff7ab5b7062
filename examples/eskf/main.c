/* Follows a body that swings about, from a biased inertial sensor and fixes of an antenna. */
#include <stdio.h>

#include "eskf.h"

enum { STEPS = 3000, STEPS_PER_FIX = 10, STEPS_PER_MOVE = 150, WILD_STEP = 2000, MOVES = 4 };

typedef struct {
    float p[3], v[3], q[4], accel_bias[3], gyro_bias[3], P[ESKF_ERRORS][ESKF_ERRORS];
} state;

/* What the sensor reads during each of the moves, which repeat. */
static const float accel[MOVES][3] = {{1, 0, 9.8f}, {0, 2, 9.8f}, {-1, 0, 9.9f}, {0, -2, 9.8f}};
static const float gyro[MOVES][3] = {{0.4f, 0, 1}, {-0.4f, 0, 0}, {0, 0.4f, -1}, {0, -0.4f, 0.5f}};

static const float dt = 0.01f, arm[3] = {0.5f, 0, 0.2f}, variance = 0.01f, wild[3] = {1e3f, 0, 0};
static const float noise[ESKF_ERRORS] = {0, 0, 0, 1e-4f, 1e-4f, 1e-4f, 1e-6f, 1e-6f, 1e-6f};

static void predict(state *s, int move)
{
    eskf_predict(accel[move], gyro[move], dt, noise, s->p, s->v, s->q, s->accel_bias, s->gyro_bias,
                 &s->P[0][0]);
}

static es_status update(state *s, const float *fix)
{
    return eskf_update(fix, arm, variance, s->p, s->v, s->q, s->accel_bias, s->gyro_bias,
                       &s->P[0][0]);
}

static void print(const char *what, const float *found, const float *truth)
{
    printf("%s %7.3f %7.3f %7.3f, and is %7.3f %7.3f %7.3f\n", what, (double)found[0],
           (double)found[1], (double)found[2], (double)truth[0], (double)truth[1],
           (double)truth[2]);
}

int main(void)
{
    /* The truth moves by the same kernel, but knows the biases. */
    static state truth = {.q = {1}, .accel_bias = {0.1f, -0.2f, 0.05f}, .gyro_bias = {0.01f, 0, 0}};
    static state filter = {.q = {1}};
    for (int i = 0; i < ESKF_ERRORS; i++) {
        filter.P[i][i] = 0.01f;
    }

    for (int step = 1; step <= STEPS; step++) {
        const int move = step / STEPS_PER_MOVE % MOVES;
        predict(&truth, move);
        predict(&filter, move);
        if (step % STEPS_PER_FIX == 0) {
            float fix[3];
            eskf_locate(truth.p, truth.q, arm, fix);
            if (update(&filter, step == WILD_STEP ? wild : fix) == ES_ERROR_REQUIRE) {
                printf("the gate turned away the fix of step %d\n", step);
            }
        }
    }
    print("accelerometer's bias seems", filter.accel_bias, truth.accel_bias);
    print("gyroscope's bias seems    ", filter.gyro_bias, truth.gyro_bias);
    return 0;
}
