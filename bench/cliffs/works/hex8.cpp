// Laplace's matrix on trilinear hexahedra with fixed-size Eigen, in two forms.
// `gradients` is [point][node][direction], and `slots` is [element][node][node].
#include <Eigen/Dense>
#include <array>
#include <cstdint>

namespace
{
using Nodal =
    Eigen::Matrix<double, 8, 3>; // a vector for each node, so each column is whole packets
using Stiffness = Eigen::Matrix<double, 8, 8>;
using Stacked = Eigen::Matrix<double, 8, 24>;

Nodal gradients_at(const double *gradients, int point)
{
    return Eigen::Map<const Eigen::Matrix<double, 8, 3, Eigen::RowMajor>>(gradients + 24 * point);
}

template <class Element>
void assemble(const double *places, const int32_t *nodes, const int32_t *slots, double *values,
              size_t elements, Element stiffness)
{
    for (size_t e = 0; e < elements; e++) {
        Nodal x;
        for (int a = 0; a < 8; a++)
            x.row(a) = Eigen::Map<const Eigen::RowVector3d>(places + 3 * nodes[8 * e + a]);
        const Stiffness k = stiffness(x); // symmetric, so its order in memory does not matter
        for (int entry = 0; entry < 64; entry++)
            values[slots[64 * e + entry]] += k.data()[entry];
    }
}
} // namespace

// The textbook's loop over the Gauss points.
extern "C" __attribute__((flatten)) void by_points(const double *gradients, const double *places,
                                                   const int32_t *nodes, const int32_t *slots,
                                                   double *values, size_t elements)
{
    std::array<Nodal, 8> reference;
    for (int q = 0; q < 8; q++)
        reference[q] = gradients_at(gradients, q);
    assemble(places, nodes, slots, values, elements, [&](const Nodal &x) {
        Stiffness k = Stiffness::Zero();
        for (const Nodal &dn : reference) {
            const Eigen::Matrix3d jacobian = x.transpose().lazyProduct(dn);
            const Nodal g = dn.lazyProduct(jacobian.inverse());
            const Nodal weighted = g * jacobian.determinant();
            k.noalias() += weighted.lazyProduct(g.transpose());
        }
        return k;
    });
}

// All the Jacobians as one product, and the sum over the points as another.
extern "C" __attribute__((flatten)) void stacked(const double *gradients, const double *places,
                                                 const int32_t *nodes, const int32_t *slots,
                                                 double *values, size_t elements)
{
    Stacked reference;
    for (int q = 0; q < 8; q++)
        reference.middleCols<3>(3 * q) = gradients_at(gradients, q);
    const Eigen::Matrix<double, 24, 8> transposed = reference.transpose();
    assemble(places, nodes, slots, values, elements, [&](const Nodal &x) {
        const Eigen::Matrix<double, 24, 3> jacobians = transposed.lazyProduct(x);
        Stacked g, weighted;
        for (int q = 0; q < 8; q++) {
            const Eigen::Matrix3d jacobian = jacobians.middleRows<3>(3 * q).transpose();
            const Nodal own = reference.middleCols<3>(3 * q).lazyProduct(jacobian.inverse());
            g.middleCols<3>(3 * q) = own;
            weighted.middleCols<3>(3 * q) = own * jacobian.determinant();
        }
        return Stiffness(weighted.lazyProduct(g.transpose()));
    });
}
