// Sparse matrices times vectors and narrow matrices, beside Eigen and plain loops. Only einsmith
// checks its indices. The arguments are a part of the contests' names, the seconds for each, and
// any Matrix Market files.
#include <Eigen/Dense>
#include <Eigen/Sparse>

#include "../formulas/contest.hpp"
#include "patterns.hpp"
#include "sp.h"

#define APART __attribute__((noinline))

static double seconds;

// y = A x, where each entry of A is a block of B by B, and x has D columns.
template <class T, int B, int D>
APART void plain(int rows, const int *ptr, const int *col, const T *v, const T *x, T *__restrict y)
{
    for (int r = 0; r < rows; r++) {
        T sums[B * D] = {};
        for (int k = ptr[r]; k < ptr[r + 1]; k++)
            for (int a = 0; a < B; a++)
                for (int b = 0; b < B; b++)
                    for (int d = 0; d < D; d++)
                        sums[a * D + d] +=
                            v[(size_t(k) * B + a) * B + b] * x[(size_t(col[k]) * B + b) * D + d];
        for (int i = 0; i < B * D; i++)
            y[size_t(r) * B * D + i] = sums[i];
    }
}

// Eigen has no format of blocks, so this is a loop around its fixed-size product.
template <class T>
APART void eigen_blocks(int rows, const int *ptr, const int *col, const T *v, const T *x, T *y)
{
    using Vector = Eigen::Matrix<T, 3, 1>;
    using Block = Eigen::Matrix<T, 3, 3, Eigen::RowMajor>;
    for (int r = 0; r < rows; r++) {
        Vector sum = Vector::Zero();
        for (int k = ptr[r]; k < ptr[r + 1]; k++)
            sum.noalias() += Block::Map(v + size_t(k) * 9) * Vector::Map(x + size_t(col[k]) * 3);
        Vector::Map(y + size_t(r) * 3) = sum;
    }
}

template <class T, int D> APART void eigen(const Pattern &a, const T *v, const T *x, T *y)
{
    using Dense = Eigen::Matrix<T, Eigen::Dynamic, D, D == 1 ? Eigen::ColMajor : Eigen::RowMajor>;
    const Eigen::Map<const Eigen::SparseMatrix<T, Eigen::RowMajor>> matrix(
        a.rows(), a.columns, a.ptr.back(), a.ptr.data(), a.col.data(), v);
    Dense::Map(y, a.rows(), D).noalias() = matrix * Dense::Map(x, a.columns, D);
}

template <class T, int B, int D, class Kernel>
void contest(const std::string &name, const Pattern &a, Kernel kernel)
{
    const int rows = a.rows(), *ptr = a.ptr.data(), *col = a.col.data();
    const Array<T> v(a.col.size() * B * B), x(size_t(a.columns) * B * D), y(size_t(rows) * B * D);
    Contest<T> all(name, y, y.size(), [&](T *out) { plain<T, B, D>(rows, ptr, col, v, x, out); });
    all.add("einsmith", [&] {
        if (kernel(ptr, v, x, col, y, a.col.size(), rows, a.columns) != ES_OK)
            std::abort();
    });
    all.add("loops", [&] { plain<T, B, D>(rows, ptr, col, v, x, y); });
    if constexpr (B == 3)
        all.add("Eigen", [&] { eigen_blocks<T>(rows, ptr, col, v, x, y); });
    else
        all.add("Eigen", [&] { eigen<T, D>(a, v, x, y); });
    all.run(seconds);
}

// `make` gives the pattern for about so many entries. A block counts as several.
template <class Make> void contests(const std::string &name, int entries, Make make)
{
    const auto both = [&](const std::string &kind, int share, auto single, auto twice) {
        const std::string first = name + " " + kind + " f32", second = name + " " + kind + " f64";
        if (!is_chosen(first) && !is_chosen(second))
            return;
        const Pattern a = make(entries / share);
        if (is_chosen(first))
            single(first, a);
        if (is_chosen(second))
            twice(second, a);
    };
#define CONTEST(T, B, D, kernel) [](auto &title, auto &a) { contest<T, B, D>(title, a, kernel); }
    both("csr", 1, CONTEST(float, 1, 1, sp_csr_f32), CONTEST(double, 1, 1, sp_csr_f64));
    both("bsr", 6, CONTEST(float, 3, 1, sp_bsr_f32), CONTEST(double, 3, 1, sp_bsr_f64));
    both("spmm", 8, CONTEST(float, 1, 32, sp_spmm_f32), CONTEST(double, 1, 32, sp_spmm_f64));
}

int main(int argc, char **argv)
{
    only = argc > 1 ? argv[1] : "";
    seconds = argc > 2 ? std::atof(argv[2]) : 0.25;
    // For the second-level cache, the third, and memory.
    for (const auto &[level, entries] :
         {std::pair{"40k", 40000}, {"1M", 1000000}, {"12M", 12000000}}) {
        const std::string size = std::string(" ") + level;
        contests("stencil" + size, entries, [](int n) { return grid(n / 7, 1); });
        contests("hex" + size, entries, [](int n) { return grid(n / 27, 3); });
        contests("mesh" + size, entries, [](int n) { return mesh(n / 15); });
        contests("graph" + size, entries, [](int n) { return graph(n / 8); });
        contests("short" + size, entries, [](int n) { return short_rows(n * 2 / 5); });
    }
    for (int n = 3; n < argc; n++) {
        const std::string path = argv[n];
        contests(path.substr(path.rfind('/') + 1), 0, [&](int) { return from_file(path); });
    }
}
