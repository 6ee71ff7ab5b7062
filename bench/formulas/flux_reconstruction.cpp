// PyFR's operators on wide panels, beside libxsmm's kernels for a constant sparse matrix.
#include "contest.hpp"
#include "fr.h"
#include "whole.h"
#include "xsmm.hpp"

#include <memory>

// libxsmm has three sparse kernels, of one, two and four vectors, and a dense one. Left to choose,
// it times each 250 times, which takes many minutes at these widths. So each is asked for in turn.
static std::vector<int> variants(const Matrix &a)
{
    const bool full =
        2 * size_t(std::count(a.values.begin(), a.values.end(), 0.0)) < a.values.size();
    return full ? std::vector{1, 2, 3, 4} : std::vector{1, 2, 3};
}

template <class T>
static auto xsmm(const Matrix &a, int variant, int n, int pitch, T alpha, T beta, bool streaming)
{
    setenv("LIBXSMM_FSSPMDM_HINT", std::to_string(variant).c_str(), 1);
    const std::vector<T> values(a.values.begin(), a.values.end());
    const std::shared_ptr<libxsmm_fsspmdm> handle(
        libxsmm_fsspmdm_create(xsmm_type<T>, a.rows, n, a.columns, a.columns, pitch, pitch, &alpha,
                               &beta, values.data(), streaming, nullptr),
        libxsmm_fsspmdm_destroy);
    if (!handle) {
        std::fprintf(stderr, "libxsmm has no kernel for %dx%d\n", a.rows, a.columns);
        std::exit(2);
    }
    return [handle](const T *b, T *c) { libxsmm_fsspmdm_execute(handle.get(), b, c); };
}

template <class T>
static void reference(const Matrix &a, const T *b, T *c, int n, int pitch, T alpha, T beta)
{
    for (int i = 0; i < a.rows; i++) {
        T *const row = c + size_t(i) * pitch;
        for (int j = 0; j < n; j++)
            row[j] *= beta;
        for (int k = 0; k < a.columns; k++) {
            const T weight = alpha * T(a(i, k));
            for (int j = 0; j < n && weight != 0; j++)
                row[j] += weight * b[size_t(k) * pitch + j];
        }
    }
}

template <class T>
static void row(const std::string &name, const char *file, void (*kernel)(const T *, T *, size_t),
                T beta, int n)
{
    const std::string title = name + " n=" + std::to_string(n) + ":";
    if (!is_chosen(title))
        return;
    const Matrix a(std::string("pyfr/") + file);
    const Array<T> b(size_t(a.columns) * n), c(size_t(a.rows) * n);
    Contest<T> contest(title, c, c.size(), [&](T *out) { reference<T>(a, b, out, n, n, 1, beta); });
    contest.add("einsmith", [&] { kernel(b, c, n); });
    for (const int variant : variants(a)) {
        contest.add("xsmm", [&, peer = xsmm<T>(a, variant, n, n, 1, beta, false)] { peer(b, c); });
        if (beta == 0)
            contest.add("xsmm-streaming",
                        [&, peer = xsmm<T>(a, variant, n, n, 1, 0, true)] { peer(b, c); });
    }
    contest.run();
}

static void formulas(int n)
{
    const int pitch = n + 16;
    const Matrix m132("pyfr/p3_hex_m132"), m3("pyfr/p3_hex_m3"), m0("pyfr/p3_hex_m0");
    const Array<double> u(192 * pitch), g(96 * pitch), d(96 * pitch);
    if (const std::string title = "divergence n=" + std::to_string(n) + ":"; is_chosen(title)) {
        Contest<double> contest(title, d, d.size(), [&](double *out) {
            reference<double>(m132, u, out, n, pitch, 1, 0);
            reference<double>(m3, g, out, n, pitch, 1, 1);
        });
        contest.add("einsmith", [&] { whole_divergence(u, g, d, n, pitch, pitch, pitch); });
        for (const int variant : variants(m132)) {
            const auto volume = xsmm<double>(m132, variant, n, pitch, 1, 0, false);
            const auto faces = xsmm<double>(m3, variant, n, pitch, 1, 1, false);
            contest.add("xsmm", [&, volume, faces] { volume(u, d), faces(g, d); });
        }
        contest.run();
    }
    if (const std::string title = "to_faces n=" + std::to_string(n) + ":"; is_chosen(title)) {
        Contest<double> contest(title, d, d.size(), [&](double *out) {
            reference<double>(m0, u, out, n, pitch, 0.5, 1);
        });
        contest.add("einsmith", [&] { whole_to_faces(0.5, u, 1, d, n, pitch, pitch); });
        for (const int variant : variants(m0))
            contest.add("xsmm", [&, peer = xsmm<double>(m0, variant, n, pitch, 0.5, 1, false)] {
                peer(u, d);
            });
        contest.run();
    }
}

int main(int argc, char **argv)
{
    take_arguments(argc, argv);
    libxsmm_init();
    for (const int n : {4800, 48000}) {
#define OPERATOR(name, beta) row<double>(#name, #name, fr_##name, beta, n)
        OPERATOR(p3_hex_m0, 0);
        OPERATOR(p3_hex_m460, 0);
        OPERATOR(p3_hex_m6, 1);
        OPERATOR(p3_hex_m132, 0);
        OPERATOR(p3_hex_m3, 1);
        OPERATOR(p3_tet_m0, 0);
        OPERATOR(p3_tet_m132, 0);
        OPERATOR(p6_hex_m460, 0);
        row<float>("p3_hex_m0_f32", "p3_hex_m0", fr_p3_hex_m0_f32, 0, n);
        formulas(n);
    }
}
