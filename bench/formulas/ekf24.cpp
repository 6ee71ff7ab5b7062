// The steps of a 24-state filter, beside Eigen's fixed-size expressions on dense matrices.
#include <Eigen/Dense>

#include "contest.hpp"
#include "ekf.h"

constexpr int N = 24, U = 6;

template <int Rows, int Columns = 1>
using Dense = Eigen::Matrix<float, Rows, Columns, Columns == 1 ? Eigen::ColMajor : Eigen::RowMajor>;
template <int Rows, int Columns = 1> using Of = Eigen::Map<Dense<Rows, Columns>, Eigen::Aligned32>;

// Small values where the structure leaves an entry open, so that repeated steps stay finite.
static void impose(const std::string &name, float *matrix)
{
    const Matrix structure(name);
    for (size_t i = 0; i < structure.values.size(); i++)
        matrix[i] = std::isnan(structure.values[i]) ? matrix[i] / 64 : float(structure.values[i]);
}

__attribute__((noinline)) static void by_products(float *F, float *G, float *q, float *P)
{
    const Of<N, N> f(F);
    const Of<N, U> g(G);
    Dense<N, N> fp;
    fp.noalias() = f * Of<N, N>(P);
    Of<N, N>(P).noalias() = fp * f.transpose();
    Of<N, N>(P).noalias() += g * Of<U>(q).asDiagonal() * g.transpose();
}

__attribute__((noinline)) static void by_coefficients(float *F, float *G, float *q, float *P)
{
    const Dense<N, N> fp = Of<N, N>(F).lazyProduct(Of<N, N>(P)), ft = Of<N, N>(F).transpose();
    const Dense<U, N> qg = Of<U>(q).asDiagonal() * Of<N, U>(G).transpose();
    Of<N, N>(P).noalias() = fp.lazyProduct(ft) + Of<N, U>(G).lazyProduct(qg);
}

int main(int argc, char **argv)
{
    take_arguments(argc, argv);
    Array<float> F(N * N), G(N * U), q(U), P(N * N), h(N), gain(N), s(1);
    impose("ekf24_F", F);
    impose("ekf24_G", G);
    Of<N, N>(P.data()) = Dense<N, N>(Of<N, N>(P.data()).selfadjointView<Eigen::Lower>());

    Contest<float> predict("predict", P, N * N, [&](float *out) {
        const Eigen::MatrixXd f = Of<N, N>(F).cast<double>(), g = Of<N, U>(G).cast<double>();
        const Eigen::MatrixXd old = Eigen::Map<Dense<N, N>>(out).cast<double>();
        const Eigen::VectorXd noise = Of<U>(q).cast<double>();
        Eigen::Map<Dense<N, N>>{out} =
            (f * old * f.transpose() + g * noise.asDiagonal() * g.transpose()).cast<float>();
    });
    predict.add("einsmith", [&] { ekf_predict(F, G, q, P); });
    predict.add("Eigen", [&] { by_products(F, G, q, P); });
    predict.add("Eigen lazy", [&] { by_coefficients(F, G, q, P); });
    predict.run(0.5, 100);
}
