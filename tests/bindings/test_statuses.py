"""Rows that can be singular or fail a `require`: their header, check, programs, Fortran and C++."""

import re

import pytest

TABLE = """
[library]
name = "nav"
targets = ["portable"]

[kernel.solve]
formula = "require gt(b[j], 0); x[i] = inv(A)[i,j] * b[j]"
types = "f64"
sizes = { i = [2], j = "i" }
args = ["x", "A", "b"]

[kernel.last]
formula = '''
for t {   # of which there may be none
    y[] = z[t]
}'''
types = "c64"

[program.twice]
inputs = ["A", "b"]
outputs = ["y"]
calls = ["solve_i2(x, A, b)", "solve_i2(y, A, x)"]
"""
C = r"""
#include "nav.h"
#include <stdio.h>
int main(void)
{
    const double A[] = {0, 2, 4, 0}, flat[] = {1, 2, 2, 4}, flips[] = {-1, 0, 0, 1}, b[] = {2, 8};
    double x[2] = {7, 7};
    if (nav_solve(x, flat, b, 2) != ES_ERROR_SINGULAR || x[0] != 7 || x[1] != 7)
        return 1;
    if (nav_solve_lookup(2)(x, A, flips, 2) != ES_ERROR_REQUIRE || x[0] != 7)
        return 2;
    if (nav_twice(flat, b, x) != ES_ERROR_SINGULAR || nav_twice(flips, b, x) != ES_ERROR_REQUIRE)
        return 3;
    if (nav_twice(A, b, x) != ES_OK)
        return 4;
    const es_type oblong[] = {{ES_F64, 2, {3, 2}}, {ES_F64, 1, {2}}};
    es_type result;
    es_report why;
    if (nav_solve_check(oblong, &result, &why) != ES_ERROR_SHAPE)
        return 5;
    printf("%g %g\n%d %d %d %d %d\n%s\n", x[0], x[1], ES_OK, ES_ERROR_INDEX, ES_ERROR_MEMORY,
           ES_ERROR_SINGULAR, ES_ERROR_REQUIRE, why.message);
}
"""
FORTRAN = """
program main
    use, intrinsic :: iso_c_binding
    use nav
    implicit none
    real(c_double) :: x(2), A(2, 2) = reshape([1, 2, 2, 4], [2, 2])
    if (nav_solve_i2(x, A, [1d0, 1d0]) /= ES_ERROR_SINGULAR) error stop "singular"
    if (nav_solve_i2(x, A, [0d0, 1d0]) /= ES_ERROR_REQUIRE) error stop "require"
    print *, ES_OK, ES_ERROR_INDEX, ES_ERROR_MEMORY, ES_ERROR_SINGULAR, ES_ERROR_REQUIRE
end program main
"""

pytestmark = pytest.mark.ci


def test_each_language_sees_the_same_statuses(project):
    project.need("gfortran", "g++")
    for name, text in {"nav.toml": TABLE, "main.c": C, "main.f90": FORTRAN}.items():
        project.write(name, text)
    project.run("einsmith generate nav.toml -o . --amalgamate --fortran; cc -c nav.c")
    header, module = ((project / name).read_text() for name in ("nav.h", "nav.f90"))
    assert "/* require gt(b[j], 0)\n * x[i] = inv(A)[i,j] * b[j]\n" in header
    assert re.search(r"Returns ES_OK, or [^.]*ES_ERROR_SINGULAR[^.]* or ES_ERROR_REQUIRE", header)
    assert "/* for t {\n *     y[] = z[t]\n * }\n" in header
    assert "intent(inout) :: y\n" in module

    printed = project.run("cc -Wall -Wextra -Werror main.c nav.o; ./a.out").stdout
    solution, statuses, message = printed.splitlines()
    assert solution == "0.25 1"
    assert not re.search("inv_A|A_row|A_column", header + module + message)
    assert (
        project.run("g++ -Wall -Wextra -Werror -xc++ main.c -xnone nav.o; ./a.out").stdout
        == printed
    )
    done = project.run(
        "gfortran -std=f2008 -pedantic -Wall -Werror nav.f90 main.f90 nav.o; ./a.out"
    )
    assert done.stdout.split() == statuses.split()
