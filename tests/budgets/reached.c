/* A reproducible row gives its own bits through the run-time API and through BLAS. */
#include <string.h>

#include "mixed.h"

enum { M = 5, K = 33, N = 9, ROW_MAJOR = 101, PLAIN = 111 };

void cblas_sgemm(int order, int a_form, int b_form, int m, int n, int k, float alpha,
                 const float *a, int a_row, const float *b, int b_row, float beta, float *out,
                 int out_row);

static int differ(const void *x, const void *y)
{
    return memcmp(x, y, sizeof(float[M][N])) != 0;
}

int main(void)
{
    static float a[M][K], padded[M][K + 1], b[K][N], own[M][N], other[M][N];
    for (int k = 0; k < K; k++) {
        for (int m = 0; m < M; m++)
            a[m][k] = padded[m][k] = 1.0f / (float)(m + k + 3);
        for (int n = 0; n < N; n++)
            b[k][n] = 1.0f / (float)(n * k % 7 - 9);
    }
    mixed_exact(a[0], b[0], own[0]);

    mixed_usual(a[0], b[0], other[0]);
    if (!differ(own, other))
        return 1; /* the data would show nothing */
    mixed_lean(a[0], b[0], other[0]);
    if (differ(own, other))
        return 2;

    memset(other, 0, sizeof other);
    cblas_sgemm(ROW_MAJOR, PLAIN, PLAIN, M, N, K, 1, padded[0], K + 1, b[0], N, 0, other[0], N);
    if (differ(own, other))
        return 3;

    memset(other, 0, sizeof other);
    const es_tensor inputs[] = {{{ES_F32, 2, {M, K}}, a, NULL}, {{ES_F32, 2, {K, N}}, b, NULL}};
    const es_tensor out = {{ES_F32, 2, {M, N}}, other, NULL};
    return mixed_eval("matmul", inputs, 2, &out, NULL) || differ(own, other) ? 4 : 0;
}
