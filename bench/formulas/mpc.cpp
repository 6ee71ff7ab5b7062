// The passes of a model-predictive controller, beside Eigen's fixed-size expressions. Each call
// takes the result of the one before, as the stages of a horizon do.
#include <Eigen/Dense>

#include "contest.hpp"
#include "mpc.h"

constexpr int X = 12, U = 4, HORIZON = 10;

template <int Rows, int Columns = 1, class T = float, int Order = Eigen::RowMajor>
using Dense = Eigen::Matrix<T, Rows, Columns, Columns == 1 ? Eigen::ColMajor : Order>;
template <int Rows, int Columns = 1, class T = float>
using Of = Eigen::Map<Dense<Rows, Columns, T>>;

#define APART __attribute__((noinline))

APART static void eigen_backward(float *Qi, float *B, float *pn, float *r, float *q, float *M,
                                 float *K, float *d, float *p)
{
    const Dense<U> sum = Of<X, U>(B).transpose().lazyProduct(Of<X>(pn)) + Of<U>(r);
    Of<U>(d).noalias() = Of<U, U>(Qi).lazyProduct(sum);
    Of<X>(p).noalias() = Of<X>(q) + Of<X, X>(M).lazyProduct(Of<X>(pn)) -
                         Of<U, X>(K).transpose().lazyProduct(Of<U>(r));
}

APART static void eigen_forward(float *A, float *K, float *state, float *d, float *B, float *f,
                                float *control, float *next)
{
    Of<U>(control).noalias() = -Of<U, X>(K).lazyProduct(Of<X>(state)) - Of<U>(d);
    Of<X>(next).noalias() = Of<X, X>(A).lazyProduct(Of<X>(state)) +
                            Of<X, U>(B).lazyProduct(Of<U>(control)) + Of<X>(f);
}

template <int States, int Width, bool Lazy>
APART static void eigen_riccati(double *R, double *W, double *P, double *H)
{
    const Eigen::Map<Dense<States, States, double>, 0, Eigen::OuterStride<Width>> p(P);
    const Of<States, Width, double> w(W);
    Of<Width, Width, double> h(H);
    Dense<States, Width, double> pw;
    if (Lazy) {
        pw.noalias() = p.lazyProduct(w);
        h.noalias() = Of<Width, Width, double>(R) + w.transpose().lazyProduct(pw);
    } else {
        pw.noalias() = p * w;
        h.noalias() = Of<Width, Width, double>(R) + w.transpose() * pw;
    }
}

template <class T> static void scale(const Array<T> &array, T factor)
{
    for (size_t i = 0; i < array.size(); i++)
        array.data()[i] *= factor;
}

// Runs `stage(from, to)` down a horizon of vectors, each followed by its controls.
template <class Stage> static auto sweep(float *stages, Stage stage)
{
    return [=] {
        for (int n = 0; n < HORIZON; n++)
            stage(stages + n * (X + U), stages + (n + 1) * (X + U));
    };
}

static double backward()
{
    Array<float> Qi(U * U), B(X * U), r(U), q(X), M(X * X), K(U * X), all((HORIZON + 1) * (X + U));
    scale(M, 0.25f);
    const auto eigen = [&](float *from, float *to) {
        eigen_backward(Qi, B, from, r, q, M, K, to + X, to);
    };
    Contest<float> contest("backward, 10 stages", all, all.size(),
                           [&](float *out) { sweep(out, eigen)(); });
    contest.add("einsmith", sweep(all, [&](float *from, float *to) {
                    mpc_backward(Qi, B, from, r, q, M, K, to + X, to);
                }));
    contest.add("Eigen", sweep(all, eigen));
    return contest.run();
}

static double forward()
{
    Array<float> A(X * X), K(U * X), d(U), B(X * U), f(X), all((HORIZON + 1) * (X + U));
    const Matrix dynamics("quadrotor_A");
    std::copy(dynamics.values.begin(), dynamics.values.end(), A.data());
    scale(K, 0.05f);
    const auto eigen = [&](float *from, float *to) {
        eigen_forward(A, K, from, d, B, f, to + X, to);
    };
    Contest<float> contest("forward, 10 stages", all, all.size(),
                           [&](float *out) { sweep(out, eigen)(); });
    contest.add("einsmith", sweep(all, [&](float *from, float *to) {
                    mpc_forward(K, from, d, B, f, to + X, to);
                }));
    contest.add("Eigen", sweep(all, eigen));
    return contest.run();
}

// P is the trailing block of the last H.
template <int States, int Width, class Kernel> static double riccati(Kernel kernel)
{
    constexpr int square = Width * Width, trailing = (Width - States) * (Width + 1);
    Array<double> R(square), W(States * Width), all((HORIZON + 1) * square);
    scale(W, 0.25);
    for (double *symmetric : {R.data(), all.data()}) {
        Of<Width, Width, double> matrix(symmetric);
        matrix = Dense<Width, Width, double>(matrix.template selfadjointView<Eigen::Lower>());
    }
    const auto down = [&](double *stages, auto stage) {
        return [&, stages, stage] {
            for (int n = 0; n < HORIZON; n++)
                stage(R, W, stages + n * square + trailing, stages + (n + 1) * square);
        };
    };
    Contest<double> contest(
        "riccati " + std::to_string(States) + ", 10 stages", all, all.size(),
        [&](double *out) { down(out, eigen_riccati<States, Width, false>)(); });
    contest.add("einsmith", down(all, [=](double *r, double *w, double *p, double *h) {
                    kernel(r, w, p, h, Width);
                }));
    contest.add("Eigen", down(all, eigen_riccati<States, Width, false>));
    contest.add("Eigen lazy", down(all, eigen_riccati<States, Width, true>));
    return contest.run();
}

int main(int argc, char **argv)
{
    take_arguments(argc, argv);
    double product = backward();
    product *= forward();
    product *= riccati<8, 11>(mpc_riccati_w11_x8);
    product *= riccati<12, 16>(mpc_riccati_w16_x12);
    std::printf("  geomean %.2f\n", std::pow(product, 0.25));
}
