// Sparsity patterns in CSR form: generated ones, and those of Matrix Market files.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <random>
#include <sstream>
#include <string>
#include <vector>

struct Pattern {
    int columns = 0;
    std::vector<int> ptr{0}, col;

    int rows() const
    {
        return int(ptr.size()) - 1;
    }
    // Ends the row whose columns have been added to `col`, in any order and with any repeats.
    void end_row()
    {
        const auto first = col.begin() + ptr.back();
        std::sort(first, col.end());
        col.erase(std::unique(first, col.end()), col.end());
        ptr.push_back(int(col.size()));
    }
};

// A cube of points, each joined to those within `reach` steps along the axes, at most one along
// each. A reach of 1 is the 7-point stencil, and 3 the 27 points of hexahedral elements.
inline Pattern grid(int points, int reach)
{
    const int side = int(std::cbrt(points) + 0.5);
    Pattern made;
    made.columns = side * side * side;
    for (int point = 0; point < made.columns; point++) {
        for (int neighbour = 0; neighbour < 27; neighbour++) {
            int column = 0, steps = 0;
            for (int axis = 1, digit = 1; digit < 27; axis *= side, digit *= 3) {
                const int step = neighbour / digit % 3 - 1, place = point / axis % side + step;
                steps += place < 0 || place >= side ? reach + 1 : std::abs(step);
                column += place * axis;
            }
            if (steps <= reach)
                made.col.push_back(column);
        }
        made.end_row();
    }
    return made;
}

// Rows of `length(random)` entries, in columns that are at most `band` from the diagonal.
template <class Length> Pattern scattered(int rows, int band, Length length)
{
    std::minstd_rand random;
    Pattern made;
    made.columns = rows;
    for (int row = 0; row < rows; row++) {
        const int first = std::max(row - band, 0), count = std::min(row + band + 1, rows) - first;
        for (int left = length(random); left > 0; left--)
            made.col.push_back(first + int(random() % count));
        made.end_row();
    }
    return made;
}

// Like an unstructured mesh of tetrahedra, numbered to keep its band narrow.
inline Pattern mesh(int rows)
{
    return scattered(rows, 500, [](auto &random) { return 9 + int(random() % 7 + random() % 7); });
}

// Degrees follow a power law, with a mean of about 8, and neighbours are anywhere.
inline Pattern graph(int rows)
{
    return scattered(rows, rows, [](auto &random) {
        return int(3 / std::pow((1 + random() % 10000) / 1e4, 0.67));
    });
}

// From 1 to 4 entries, as in a road network or a circuit.
inline Pattern short_rows(int rows)
{
    return scattered(rows, 500, [](auto &random) { return 1 + int(random() % 4); });
}

// A file in coordinate form.
inline Pattern from_file(const std::string &path)
{
    std::ifstream file(path);
    std::string line;
    std::getline(file, line);
    const bool mirrored = line.find("general") == std::string::npos;
    std::vector<std::vector<int>> rows;
    Pattern made;
    for (int i, j; line.find("array") == std::string::npos && std::getline(file, line);) {
        if (line[0] == '%' || !(std::istringstream(line) >> i >> j)) {
            line.clear();
        } else if (rows.empty()) {
            rows.resize(i), made.columns = j;
        } else {
            rows.at(i - 1).push_back(j - 1);
            if (mirrored)
                rows.at(j - 1).push_back(i - 1);
        }
    }
    if (rows.empty()) {
        std::fprintf(stderr, "%s is no Matrix Market file in coordinate form\n", path.c_str());
        std::exit(2);
    }
    for (const auto &row : rows) {
        made.col.insert(made.col.end(), row.begin(), row.end());
        made.end_row();
    }
    return made;
}
