/* Calls each kernel of halves.toml, and names those after which upper halves are still in use. */
#include <stdio.h>

#include "h.h"

enum { COUNT = 1 << 20 };

void cblas_sgemm(int, int, int, int, int, int, float, const float *, int, const float *, int, float,
                 float *, int);

static float a[COUNT], out[COUNT];
static double x[256], y[256];

/* XGETBV with ECX = 1 says which states are in use. Bits 2 and 6 are those parts of ymm and zmm. */
static int is_dirty(void)
{
    unsigned low = 0;
    unsigned high = 0;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(1) : "memory");
    return (low & 0x44) != 0;
}

static int can_tell(void)
{
    unsigned features = 13;
    unsigned subleaf = 1;
    __asm__ volatile("cpuid" : "+a"(features), "+c"(subleaf) : : "ebx", "edx");
    if (!(features & 4))
        return 0;
    __asm__ volatile("vpcmpeqd %%ymm0, %%ymm0, %%ymm0" : : : "xmm0");
    const int sees_dirt = is_dirty();
    __asm__ volatile("vzeroupper");
    return sees_dirt && !is_dirty();
}

static void look(const char *call)
{
    if (is_dirty())
        printf("dirty: %s\n", call);
    __asm__ volatile("vzeroupper");
}

/* The same threads serve the next parallel region, so that sees what the workers were left with. */
#define TRY(call)                                                                                  \
    call;                                                                                          \
    look(#call);                                                                                   \
    _Pragma("omp parallel") look("a worker after " #call)

int main(void)
{
    const int32_t right[] = {4, 0, 2};
    const int32_t wrong[] = {4, 0, 5};
    if (!can_tell())
        return puts("this CPU cannot tell") < 0;
    for (int i = 0; i < 256; i++)
        a[i] = (float)(x[i] = i + 1);
    TRY(h_fixed(a, a, out));
    TRY(h_twin(a, a, out));
    TRY(h_small(x, x, y));
    TRY(h_family(x, x, y, 7));
    TRY(h_family(x, x, y, 5));
    TRY(h_blocked(a, a, out, 5, 9, 33));
    TRY(h_blocked(a, a, out, 130, 70, 100));
    TRY(h_shared(a, a, out, 40));
    TRY(h_shared(a, a, out, COUNT));
    TRY(h_gather(a, right, out));
    TRY(h_gather(a, wrong, out));
#ifdef H_EVAL_STACK_BYTES
    const es_tensor inputs[] = {{{ES_F32, 1, {64}}, a, NULL}, {{ES_F32, 1, {64}}, a, NULL}};
    const es_tensor sum = {{ES_F32, 1, {64}}, out, NULL};
    TRY(h_eval("add", inputs, 2, &sum, NULL));
    TRY(h_eval("add", inputs, 1, &sum, NULL));
    TRY(cblas_sgemm(101, 111, 111, 3, 32, 5, 1, a, 5, a, 32, 0, out, 32));
    TRY(cblas_sgemm(101, 112, 111, 9, 40, 7, 2, a, 9, a, 40, 3, out, 40));
#endif
    return puts("done") < 0;
}
