// SeisSol's kernels on one element, beside sequences of libxsmm's small dense kernels.
#include "ader.h"
#include "contest.hpp"
#include "whole.h"
#include "xsmm.hpp"

#include <memory>

constexpr int basis = 56, quantities = 9, size = basis * quantities;

// The product of x[9,l] with the transpose of a constant a[k,l], which is transposed beforehand.
// Columns of the constant that are all 0 are left out, as SeisSol's own generator does. With
// `in_steps`, that is done for each of three ranges of k, since the matrices are staircases.
class Operator
{
  public:
    Operator(const Matrix &a, int x_pitch, int out_pitch, bool accumulate, bool in_steps)
        : turned_(std::make_shared<Array<double>>(a.columns * basis))
    {
        for (int k = 0; k < basis; k++) {
            for (int l = 0; l < a.columns; l++)
                (*turned_)[l * basis + k] = k < a.rows ? a(k, l) : 0;
        }
        const int rows = (a.rows + 3) / 4 * 4;
        const std::vector<int> ends =
            in_steps && rows > 32 ? std::vector{20, 32, rows} : std::vector{rows};
        int start = 0;
        for (const int end : ends) {
            int first = a.columns, last = 0, top = accumulate ? start + 4 : end;
            for (int k = start; k < std::min(end, a.rows); k++) {
                for (int l = 0; l < a.columns; l++) {
                    if (a(k, l) != 0)
                        first = std::min(first, l), last = std::max(last, l),
                        top = std::max(top, k / 4 * 4 + 4);
                }
            }
            first = std::min(first, last);
            const Gemm<double> gemm(quantities, top - start, last + 1 - first, x_pitch, basis,
                                    out_pitch, accumulate);
            parts_.push_back({gemm, first, start});
            used = std::max(used, last + 1);
            start = end;
        }
    }

    void operator()(const double *x, double *out) const
    {
        for (const Part &part : parts_)
            part.gemm(x + part.first, *turned_ + part.first * basis + part.start, out + part.start);
    }

    int used = 0; // columns of x

  private:
    struct Part {
        Gemm<double> gemm;
        int first, start;
    };
    std::shared_ptr<Array<double>> turned_;
    std::vector<Part> parts_;
};

// out[p,k] += the constants, from the last, applied to x[q,l], and then star[q,p].
static void reference(const std::vector<Matrix> &constants, const double *x, const double *star,
                      double *out)
{
    for (int q = 0; q < quantities; q++) {
        std::vector<double> row(x + q * basis, x + (q + 1) * basis);
        for (auto a = constants.rbegin(); a != constants.rend(); ++a) {
            std::vector<double> next(a->rows);
            for (int k = 0; k < a->rows; k++) {
                for (int l = 0; l < a->columns; l++)
                    next[k] += (*a)(k, l) * row[l];
            }
            row = next;
        }
        for (int p = 0; p < quantities; p++) {
            for (int k = 0; k < basis; k++)
                out[p * basis + k] += star[q * quantities + p] * row[k];
        }
    }
}

// The same by libxsmm. The star goes just before the first constant, where the operand is smallest.
static std::function<void(const double *, const double *, double *)>
sequence(const std::vector<Matrix> &constants, bool accumulate, bool in_steps)
{
    std::vector<Operator> inner;
    for (size_t n = constants.size() - 1; n > 0; n--)
        inner.emplace_back(constants[n], basis, basis, false, in_steps);
    const Operator last(constants[0], basis, basis, accumulate, in_steps);
    const Gemm<double> by_star(quantities, (last.used + 3) / 4 * 4, quantities, quantities, basis,
                               basis, false, true);
    return [=](const double *x, const double *star, double *out) {
        alignas(64) double scratch[3][size];
        for (size_t n = 0; n < inner.size(); n++) {
            inner[n](x, scratch[n]);
            x = scratch[n];
        }
        by_star(star, x, scratch[2]);
        last(scratch[2], out);
    };
}

static const char *peer_name(bool in_steps)
{
    return in_steps ? "xsmm-in-steps" : "xsmm";
}

static void row(const char *name, void (*kernel)(const double *, const double *, double *),
                bool accumulate, const std::vector<const char *> &files)
{
    if (!is_chosen(name))
        return;
    std::vector<Matrix> constants;
    for (const char *file : files)
        constants.emplace_back(std::string("seissol/") + file);
    const Array<double> x(size), star(quantities * quantities), out(size);
    Contest<double> contest(name, out, size, [&](double *wanted) {
        std::fill_n(wanted, accumulate ? 0 : size, 0);
        reference(constants, x, star, wanted);
    });
    contest.add("einsmith", [&] { kernel(x, star, out); });
    for (const bool in_steps : {false, true})
        contest.add(peer_name(in_steps),
                    [&, peer = sequence(constants, accumulate, in_steps)] { peer(x, star, out); });
    contest.run();
}

static void volume()
{
    const Matrix structure("seissol/star"),
        k[] = {Matrix("seissol/kDivM0"), Matrix("seissol/kDivM1"), Matrix("seissol/kDivM2")};
    const int each = quantities * quantities;
    const Array<double> x(size), stars(3 * each), out(size);
    for (int n = 0; n < 3 * each; n++)
        stars[n] *= structure.values[n % each] != 0;
    Contest<double> contest("formulas: volume", out, size, [&](double *wanted) {
        for (int d = 0; d < 3; d++)
            reference({k[d]}, x, stars + d * each, wanted);
    });
    contest.add("einsmith", [&] { whole_volume(x, stars, stars + each, stars + 2 * each, out); });
    for (const bool in_steps : {false, true}) {
        const std::vector peers{sequence({k[0]}, true, in_steps), sequence({k[1]}, true, in_steps),
                                sequence({k[2]}, true, in_steps)};
        contest.add(peer_name(in_steps), [&, peers] {
            for (int d = 0; d < 3; d++)
                peers[d](x, stars + d * each, out);
        });
    }
    contest.run();
}

int main(int argc, char **argv)
{
    take_arguments(argc, argv);
    libxsmm_init();
    if (is_chosen("formulas: volume"))
        volume();
#define ROW(name, accumulate, ...) row(#name, ader_##name, accumulate, {__VA_ARGS__})
    ROW(volume0, true, "kDivM0");
    ROW(volume1, true, "kDivM1");
    ROW(volume2, true, "kDivM2");
    ROW(derivative0, false, "kDivMT0");
    ROW(derivative1, true, "kDivMT1");
    ROW(derivative2, true, "kDivMT2");
    ROW(local_flux0, true, "rDivM0", "fMrT0");
    ROW(local_flux1, true, "rDivM1", "fMrT1");
    ROW(local_flux2, true, "rDivM2", "fMrT2");
    ROW(local_flux3, true, "rDivM3", "fMrT3");
    ROW(neighbour_flux_2_0_3, true, "rDivM2", "fP0", "rT3");
}
