// Spectral-element operators, beside a sequence of libxsmm calls for each element, with its
// temporaries in the first cache and its pointwise step as a vectorised loop.
#include "contest.hpp"
#include "sem.h"
#include "xsmm.hpp"

static std::vector<double> transposed(const double *matrix, int rows, int columns)
{
    std::vector<double> result(size_t(rows) * columns);
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < columns; j++)
            result[j * rows + i] = matrix[i * columns + j];
    return result;
}

// out[a,m,c] += matrix[m,k] in[a,k,c]
static void apply(const double *matrix, int m, int k, int a, int c, const double *in, double *out)
{
    for (int n = 0; n < a * m * c; n++)
        for (int p = 0; p < k; p++)
            out[n] += matrix[n / c % m * k + p] * in[(n / c / m * k + p) * c + n % c];
}

static double interp(int n, size_t elements)
{
    const int q = n + 1, in = n * n * n, out = q * q * q;
    Array<double> B(q * n), u(elements * in), v(elements * out), first(n * n * q), second(n * q * q);
    const std::vector<double> Bt = transposed(B, q, n);
    const std::string name = "interp " + std::to_string(n) + ", e = " + std::to_string(elements);
    Contest<double> contest(name, v, v.size(), [&](double *wanted) {
        std::vector<double> a(elements * n * n * q), b(elements * n * q * q);
        std::fill_n(wanted, v.size(), 0);
        apply(B, q, n, int(elements) * n * n, 1, u, a.data());
        apply(B, q, n, int(elements) * n, q, a.data(), b.data());
        apply(B, q, n, int(elements), q * q, b.data(), wanted);
    });
    contest.add("einsmith", [&] { sem_interp(B, u, v, n, elements); });
    const Gemm<double> along_i(n * n, q, n, n, q, q, false), along_j(q, q, n, n, q, q, false);
    const Gemm<double> along_k(q, q * q, n, n, q * q, q * q, false);
    contest.add("libxsmm", [&] {
        for (size_t e = 0; e < elements; e++) {
            along_i(u + e * in, Bt.data(), first);
            for (int k = 0; k < n; k++)
                along_j(B, first + k * n * q, second + k * q * q);
            along_k(B, second, v + e * out);
        }
    });
    return contest.run();
}

constexpr int N = 8, POINTS = N * N * N;

static void metric(const double *__restrict g, size_t apart, double *__restrict r,
                   double *__restrict s, double *__restrict t)
{
    for (int p = 0; p < POINTS; p++) {
        const double x = r[p], y = s[p], z = t[p];
        r[p] = g[p] * x + g[apart + p] * y + g[2 * apart + p] * z;
        s[p] = g[apart + p] * x + g[3 * apart + p] * y + g[4 * apart + p] * z;
        t[p] = g[2 * apart + p] * x + g[4 * apart + p] * y + g[5 * apart + p] * z;
    }
}

static double laplace(size_t elements)
{
    // The factors of the metric lie a few cache lines out of step, as separate allocations do.
    const size_t count = elements * POINTS, apart = count + 40;
    const std::vector<double> D = Matrix("gll8_D").values, Dt = transposed(D.data(), N, N);
    Array<double> u(count), g(6 * apart), w(count), r(POINTS), s(POINTS), t(POINTS);
    Contest<double> contest("laplace, e = " + std::to_string(elements), w, count, [&](double *out) {
        std::fill_n(out, count, 0);
        for (size_t at = 0; at < count; at += POINTS) {
            std::vector<double> d[3];
            for (int axis = 0, inner = 1; axis < 3; axis++, inner *= N) {
                d[axis].resize(POINTS);
                apply(D.data(), N, N, N * N / inner, inner, u + at, d[axis].data());
            }
            metric(g + at, apart, d[0].data(), d[1].data(), d[2].data());
            for (int axis = 0, inner = 1; axis < 3; axis++, inner *= N)
                apply(Dt.data(), N, N, N * N / inner, inner, d[axis].data(), out + at);
        }
    });
    contest.add("einsmith", [&] {
        sem_laplace(u, g, g + apart, g + 2 * apart, g + 3 * apart, g + 4 * apart, g + 5 * apart, w,
                    elements);
    });
    const Gemm<double> along_i(N * N, N, N, N, N, N, false);
    const Gemm<double> along_j(N, N, N, N, N, N, false), add_j(N, N, N, N, N, N, true);
    const Gemm<double> along_k(N, N * N, N, N, N * N, N * N, false);
    const Gemm<double> add_k(N, N * N, N, N, N * N, N * N, true);
    contest.add("libxsmm", [&] {
        for (size_t at = 0; at < count; at += POINTS) {
            along_i(u + at, Dt.data(), r);
            for (int k = 0; k < POINTS; k += N * N)
                along_j(D.data(), u + at + k, s + k);
            along_k(D.data(), u + at, t);
            metric(g + at, apart, r, s, t);
            along_i(r, D.data(), w + at);
            for (int k = 0; k < POINTS; k += N * N)
                add_j(Dt.data(), s + k, w + at + k);
            add_k(Dt.data(), t, w + at);
        }
    });
    return contest.run();
}

int main(int argc, char **argv)
{
    take_arguments(argc, argv);
    if (is_chosen("laplace")) {
        laplace(8);
        laplace(4096);
    }
    if (is_chosen("interp")) {
        double product = 1;
        for (int n = 2; n <= 16; n++)
            product *= interp(n, 8);
        std::printf("  geomean of interp %.2f\n", std::pow(product, 1.0 / 15));
        interp(8, 4096);
    }
}
