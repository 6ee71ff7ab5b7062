/* m4_divert(-1) The next line is for tools that read this file alone. */
#include "product.h"
/* m4_divert(0)The arguments of gemm and gemv, as CBLAS takes them. Fortran's are the same without
 * the first. */
enum { ES_BLAS_ROW_MAJOR = 101, ES_BLAS_COLUMN_MAJOR };
/* OpenBLAS adds the last, for a conjugate that is not transposed. */
enum { ES_BLAS_PLAIN = 111, ES_BLAS_TRANSPOSE, ES_BLAS_ADJOINT, ES_BLAS_CONJUGATE };

static void es_blas_complain(const char *name, size_t length, int number)
{
    fprintf(stderr, " ** On entry to %.*s parameter number %d had an illegal value\n", (int)length,
            name, number);
}

#if defined(__GNUC__) && defined(__ELF__)

/* Weak references reach the handlers of the program or of any library that it has loaded. Weak
 * definitions would hide the libraries' when this one is preloaded. */
ES_BLAS_VISIBLE void xerbla_(const char *name, const int *number, size_t length)
    __attribute__((weak));
ES_BLAS_VISIBLE void cblas_xerbla(int number, const char *name, const char *format, ...)
    __attribute__((weak));
ES_BLAS_VISIBLE int RowMajorStrg __attribute__((weak));
#define ES_BLAS_EXISTS(handler) ((handler) != NULL)

/* While this flag of netlib's is set, its handlers take a number for that of the transposed call.
 * Ours is already the caller's own. */
static void es_blas_keep_numbers(void)
{
    if (&RowMajorStrg)
        RowMajorStrg = 0;
}

/* MKL has a cblas_xerbla with other parameters, which only passes the error on to xerbla_. The
 * program may still have a handler of its own, so MKL's is known by the name of its file, or else
 * by sharing one with a function that it calls.
 * Without a name of our own, dladdr and its Dl_info would need _GNU_SOURCE. */
typedef struct {
    const char *file;
    void *base;
    const char *symbol;
    void *address;
} es_blas_place;
ES_BLAS_VISIBLE int es_blas_locate(const void *address, es_blas_place *place) __asm__("dladdr")
    __attribute__((weak));
ES_BLAS_VISIBLE void mkl_serv_iface_xerbla(void) __attribute__((weak));

static int es_blas_handler_is_mkl(void)
{
    es_blas_place handler = {NULL, NULL, NULL, NULL};
    es_blas_place mkl = handler;
    if (!ES_BLAS_EXISTS(cblas_xerbla) || !ES_BLAS_EXISTS(mkl_serv_iface_xerbla))
        return 0;
    if (ES_BLAS_EXISTS(es_blas_locate)) {
        es_blas_locate(__extension__(const void *) cblas_xerbla, &handler);
        es_blas_locate(__extension__(const void *) mkl_serv_iface_xerbla, &mkl);
    }
    return handler.base == mkl.base || (handler.file && strstr(handler.file, "libmkl_"));
}

#else

#if defined(ES_BLAS_DLL) /* A DLL exports no weak symbol. */
#define ES_BLAS_WEAK
#elif defined(__GNUC__) || defined(__clang__)
#define ES_BLAS_WEAK __attribute__((weak))
#elif defined(__TINYC__)
#define ES_BLAS_WEAK __attribute((weak)) /* for tcc, glibc defines the usual spelling away */
#else
#define ES_BLAS_WEAK
#endif
#define ES_BLAS_EXISTS(handler) 1
#define es_blas_keep_numbers() ((void)0)
#define es_blas_handler_is_mkl() 0

static void es_blas_handle_fortran(const char *name, const int *number, size_t length)
{
    es_blas_complain(name, length, *number);
}

static void es_blas_handle_c(int number, const char *name, const char *format, ...)
{
    (void)format;
    es_blas_complain(name, strlen(name), number);
}

ES_BLAS_EXPORT(ES_BLAS_WEAK void xerbla_(const char *name, const int *number, size_t length))
{
    es_blas_handle_fortran(name, number, length);
}

ES_BLAS_EXPORT(ES_BLAS_WEAK void cblas_xerbla(int number, const char *name, const char *format,
                                              ...))
{
    es_blas_handle_c(number, name, format);
}

/* On Windows, GNU ld lets no other object call a weak definition. For a function that it cannot
 * find it goes by a pointer with such a name, as it does for one in a DLL. */
#if defined(__MINGW32__) && !defined(ES_BLAS_DLL)
#ifdef _WIN64
#define ES_BLAS_IMPORTED(name) __asm__("__imp_" #name)
#else
#define ES_BLAS_IMPORTED(name) __asm__("__imp__" #name)
#endif
__typeof__(xerbla_) *es_blas_xerbla ES_BLAS_IMPORTED(xerbla_) = es_blas_handle_fortran;
__typeof__(cblas_xerbla) *es_blas_cblas_xerbla ES_BLAS_IMPORTED(cblas_xerbla) = es_blas_handle_c;
#endif

#endif

ES_BLAS_APART void es_blas_refuse_fortran(const char *name, int number)
{
    if (ES_BLAS_EXISTS(xerbla_))
        xerbla_(name, &number, strlen(name));
    else
        es_blas_complain(name, strlen(name), number);
}

ES_BLAS_APART void es_blas_refuse_c(const char *name, int number)
{
    es_blas_keep_numbers();
    if (es_blas_handler_is_mkl())
        es_blas_refuse_fortran(name, number);
    else if (ES_BLAS_EXISTS(cblas_xerbla))
        cblas_xerbla(number, name, "");
    else
        es_blas_complain(name, strlen(name), number);
}

ES_BLAS_INLINE int es_blas_transpose(char letter)
{
    switch (letter) {
    case 'N':
    case 'n':
        return ES_BLAS_PLAIN;
    case 'T':
    case 't':
        return ES_BLAS_TRANSPOSE;
    case 'C':
    case 'c':
        return ES_BLAS_ADJOINT;
    default:
        return 0;
    }
}

/* op(x), for a row-major x. */
ES_BLAS_INLINE es_blas_layout es_blas_matrix(const es_blas_type *type, int op, int leading)
{
    const int is_complex = type->dtype == ES_C64 || type->dtype == ES_C128;
    const es_blas_layout stored = {leading, 1, 0, is_complex && op >= ES_BLAS_ADJOINT};
    return op == ES_BLAS_TRANSPOSE || op == ES_BLAS_ADJOINT ? es_blas_turned(stored) : stored;
}

ES_BLAS_INLINE int es_blas_too_short(int leading, int length)
{
    return leading < length || leading < 1;
}

/* Returns the number of the first wrong argument, or 0. A column-major matrix is the row-major
 * transpose, so that layout computes c' = op(b)' op(a)'. */
ES_BLAS_INLINE int es_blas_gemm(const es_blas_type *type, int layout, int transa, int transb, int m,
                                int n, int k, const void *alpha, const void *a, int lda,
                                const void *b, int ldb, const void *beta, void *c, int ldc)
{
    const int by_rows = layout == ES_BLAS_ROW_MAJOR;
    const es_blas_layout left = es_blas_matrix(type, transa, lda);
    const es_blas_layout right = es_blas_matrix(type, transb, ldb);
    if (!by_rows && layout != ES_BLAS_COLUMN_MAJOR)
        return 1;
    if (transa < ES_BLAS_PLAIN || transa > ES_BLAS_CONJUGATE)
        return 2;
    if (transb < ES_BLAS_PLAIN || transb > ES_BLAS_CONJUGATE)
        return 3;
    if ((m | n | k) < 0)
        return m < 0 ? 4 : n < 0 ? 5 : 6;
    if (es_blas_too_short(lda, by_rows == left.transposed ? m : k))
        return 9;
    if (es_blas_too_short(ldb, by_rows == right.transposed ? k : n))
        return 11;
    if (es_blas_too_short(ldc, by_rows ? n : m))
        return 14;
    if (m > 0 && n > 0) {
        const es_blas_product p = {
            by_rows ? m : n,        by_rows ? n : m, k,     by_rows ? left : right,
            by_rows ? right : left, {ldc, 1, 0, 0},  alpha, ES_BLAS_THIS_LEVEL,
        };
        es_blas_multiply(type, by_rows ? a : b, by_rows ? b : a, beta, c, p);
    }
    return 0;
}

/* Bytes to a vector's first element. With a negative increment it lies last in memory. */
ES_BLAS_INLINE ptrdiff_t es_blas_first(const es_blas_type *type, ptrdiff_t length, int increment)
{
    return increment < 0 ? (1 - length) * increment * type->size : 0;
}

/* The same for y' = x' op(a)', a product with one row. */
ES_BLAS_INLINE int es_blas_gemv(const es_blas_type *type, int layout, int trans, int m, int n,
                                const void *alpha, const void *a, int lda, const void *x, int incx,
                                const void *beta, void *y, int incy)
{
    const int by_rows = layout == ES_BLAS_ROW_MAJOR;
    const es_blas_layout matrix = es_blas_matrix(type, trans, lda);
    if (!by_rows && layout != ES_BLAS_COLUMN_MAJOR)
        return 1;
    if (trans < ES_BLAS_PLAIN || trans > ES_BLAS_CONJUGATE)
        return 2;
    if ((m | n) < 0)
        return m < 0 ? 3 : 4;
    if (es_blas_too_short(lda, by_rows ? n : m))
        return 7;
    if (incx == 0)
        return 9;
    if (incy == 0)
        return 12;
    if (m > 0 && n > 0) {
        const es_blas_product p = {
            1,
            matrix.transposed ? n : m,
            matrix.transposed ? m : n,
            {0, incx, 0, 0},
            by_rows ? es_blas_turned(matrix) : matrix,
            {0, incy, 0, 0},
            alpha,
            ES_BLAS_THIS_LEVEL,
        };
        if (!es_blas_equals(type, alpha, 0)) /* otherwise x may be null */
            x = (const char *)x + es_blas_first(type, p.k, incx);
        es_blas_multiply(type, x, a, beta, (char *)y + es_blas_first(type, p.n, incy), p);
    }
    return 0;
}
