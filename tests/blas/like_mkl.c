/* The error handlers that MKL exports. Its cblas_xerbla takes the name first, unlike netlib's. */
#include <stdio.h>
#include <string.h>

void xerbla_(const char *name, const int *number, size_t length)
{
    printf("MKL: %.*s %d\n", (int)length, name, *number);
}

void mkl_serv_iface_xerbla(const char *name, const int *number, size_t length)
{
    xerbla_(name, number, length);
}

void cblas_xerbla(const char *name, int number)
{
    mkl_serv_iface_xerbla(name, &number, strlen(name));
}
