/* Counts the multiplications in one prediction, on a CPU that does them all in software. */
#include <stdio.h>

void ekf_predict(const float *f, const float *g, const float *q, float *p);

static unsigned count;

float real_product(float x, float y) __asm__("__real___aeabi_fmul");
float counted_product(float x, float y) __asm__("__wrap___aeabi_fmul");
float counted_fused(float x, float y, float z) __asm__("__wrap_fmaf");

float counted_product(float x, float y)
{
    count++;
    return real_product(x, y);
}

float counted_fused(float x, float y, float z)
{
    return counted_product(x, y) + z;
}

int main(void)
{
    static float f[24 * 24], g[24 * 6], q[6], p[24 * 24];
    ekf_predict(f, g, q, p);
    printf("%u\n", count);
    return 0;
}
