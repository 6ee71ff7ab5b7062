/* Runs the filter of examples/eskf on readings that the test writes. It prints each update's
 * status, the last state in bits, and on an Arm board the most stack that a call wrote. */
#include <stdio.h>
#include <string.h>

#include "einsmith.h"

void eskf_predict(const float *accel, const float *gyro, float step, const float *variances,
                  float *p, float *v, float *q, float *accel_bias, float *gyro_bias, float *errors);
es_status eskf_update(const float *fix, const float *place, float spread, float *p, float *v,
                      float *q, float *accel_bias, float *gyro_bias, float *errors);

enum { STEPS = 12, NUMBERS = 16 + 15 * 15 };
extern float state[NUMBERS], accels[STEPS][3], gyros[STEPS][3], fixes[STEPS][3];
extern float dt, noise[15], arm[3], variance;

enum { POSITION = 0, VELOCITY = 3, QUATERNION = 6, ACCEL_BIAS = 10, GYRO_BIAS = 13, P = 16 };
enum { PAINTED = 8192, PAINT = 0xa5 };

static size_t deepest;

#ifdef __thumb__
/* Nothing interrupts the board, so what lies below the stack pointer stays as it is left. */
#define MEASURED(call)                                                                             \
    do {                                                                                           \
        volatile unsigned char *top;                                                               \
        __asm__ volatile("mov %0, sp" : "=r"(top));                                                \
        for (int n = 1; n <= PAINTED; n++) {                                                       \
            top[-n] = PAINT;                                                                       \
        }                                                                                          \
        call;                                                                                      \
        for (int n = 1; n <= PAINTED; n++) {                                                       \
            deepest = top[-n] != PAINT && (size_t)n > deepest ? (size_t)n : deepest;               \
        }                                                                                          \
    } while (0)
#else
#define MEASURED(call) call
#endif

int main(void)
{
    float *const x = state;
    for (size_t step = 0; step < STEPS; step++) {
        es_status status;
        MEASURED(eskf_predict(accels[step], gyros[step], dt, noise, x + POSITION, x + VELOCITY,
                              x + QUATERNION, x + ACCEL_BIAS, x + GYRO_BIAS, x + P));
        MEASURED(status = eskf_update(fixes[step], arm, variance, x + POSITION, x + VELOCITY,
                                      x + QUATERNION, x + ACCEL_BIAS, x + GYRO_BIAS, x + P));
        printf("%d ", status == ES_OK ? 0 : status == ES_ERROR_REQUIRE ? 1 : 2);
    }
    printf("\n");
    for (size_t n = 0; n < NUMBERS; n++) {
        uint32_t bits;
        memcpy(&bits, &state[n], sizeof bits);
        printf("%lu ", (unsigned long)bits);
    }
    printf("\n%lu\n", (unsigned long)deepest);
    return 0;
}
