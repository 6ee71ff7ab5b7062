/* Prints one element of the product in conftest.py's table, twice: the first call may bind. */
#include <stdio.h>

void t_product(const float *a, const float *b, float *out);

int main(void)
{
    float a[12];
    float b[20];
    float out[15];
    for (int i = 0; i < 20; i++) {
        a[i % 12] = (float)(i % 12);
        b[i] = (float)i;
    }
    for (int call = 0; call < 2; call++) {
        t_product(a, b, out);
        printf("%d\n", (int)out[14]);
    }
    return 0;
}
