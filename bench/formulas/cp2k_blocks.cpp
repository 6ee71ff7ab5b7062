// What a family's entry adds to a call of one of its 1,161 members.
#include "contest.hpp"
#include "smm.h"

using Member = void(const double *, const double *, double *);

template <Member member> static void compare(size_t m, size_t n, size_t k)
{
    Array<double> A(k * m), B(n * k), C(n * m);
    const std::string name =
        std::to_string(m) + "x" + std::to_string(n) + "x" + std::to_string(k);
    Contest<double> contest(name, C, C.size(), [&](double *out) {
        for (size_t i = 0; i < n * m; i++)
            for (size_t p = 0; p < k; p++)
                out[i] += A[p * m + i % m] * B[i / m * k + p];
    });
    contest.add("entry", [&] { smm_block(A, B, C, k, m, n); });
    contest.add("member", [&] { member(A, B, C); });
    contest.run();
}

int main(int argc, char **argv)
{
    take_arguments(argc, argv);
    compare<smm_block_k4_m4_n4>(4, 4, 4);
    compare<smm_block_k5_m5_n5>(5, 5, 5);
    compare<smm_block_k6_m6_n6>(6, 6, 6);
    compare<smm_block_k4_m13_n5>(13, 5, 4);
    compare<smm_block_k9_m4_n13>(4, 13, 9);
    compare<smm_block_k13_m13_n13>(13, 13, 13);
}
