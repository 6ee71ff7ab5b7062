/* Reports errors of its own through the handlers, as a routine built on BLAS does. */
#include <stddef.h>

void xerbla_(const char *name, const int *number, size_t length);
void cblas_xerbla(int number, const char *name, const char *format, ...);

int main(void)
{
    const int three = 3;
    xerbla_("F", &three, 1);
    cblas_xerbla(2, "c", "");
    return 0;
}
