// libxsmm's dense kernels, in row-major terms.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <libxsmm.h>

template <class T>
constexpr libxsmm_datatype xsmm_type = sizeof(T) == 4 ? LIBXSMM_DATATYPE_F32 : LIBXSMM_DATATYPE_F64;

// c[m,n] = a[m,k] b[k,n], or += with `accumulate`. With `turned_a`, a is stored as [k,m].
template <class T> class Gemm
{
  public:
    Gemm(int m, int n, int k, int lda, int ldb, int ldc, bool accumulate, bool turned_a = false)
    {
        // libxsmm is column-major, so the operands swap.
        const libxsmm_datatype type = xsmm_type<T>;
        const auto shape =
            libxsmm_create_gemm_shape(n, m, k, ldb, lda, ldc, type, type, type, type);
        const int flags = (accumulate ? 0 : LIBXSMM_GEMM_FLAG_BETA_0) |
                          (turned_a ? LIBXSMM_GEMM_FLAG_TRANS_B : 0);
        kernel_ = libxsmm_dispatch_gemm(shape, flags, LIBXSMM_GEMM_PREFETCH_NONE);
        if (!kernel_) {
            std::fprintf(stderr, "libxsmm has no kernel for %dx%dx%d\n", m, n, k);
            std::exit(2);
        }
    }

    void operator()(const T *a, const T *b, T *c) const
    {
        libxsmm_gemm_param parameters;
        parameters.a.primary = const_cast<T *>(b);
        parameters.b.primary = const_cast<T *>(a);
        parameters.c.primary = c;
        kernel_(&parameters);
    }

  private:
    libxsmm_gemmfunction kernel_;
};
