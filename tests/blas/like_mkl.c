/* The error handlers that MKL exports. Its cblas_xerbla takes the name first, unlike netlib's. */
#include <stdio.h>
#include <string.h>

void xerbla_(const char *name, const int *number, size_t length)
{
    printf("MKL: %.*s %d\n", (int)length, name, *number);
}

void cblas_xerbla(const char *name, int number)
{
    xerbla_(name, &number, strlen(name));
}

void cblas_xerbla_malloc_error(const char *name)
{
    printf("MKL: %s has no memory\n", name);
}
