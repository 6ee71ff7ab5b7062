"""Formula rows in the header, in Fortran and in C++, and as a build's inputs."""

import pytest

TABLE = """
[library]
name = "nav"
targets = ["portable"]

[kernel.step]
formula = '''
let t[i] = D[i,j] * p[j]  # a comment */ that stays out
P[i,N] += c_float * t[i]
'''
types = "f32"
sizes = { i = 2, j = 2, N = "?" }
constants = { D = "D.mtx" }
strides = { P = { i = "?" } }

[kernel.pick]
formula = "I[t] = int[VEC[t]]"
types = "f64"
sizes = { t = 2 }
shapes = { int = [3] }

[kernel.scale]
formula = "y[i] = a * conj(x[i])"
types = "c64"
sizes = { i = 1 }
"""
MATRIX = "%%MatrixMarket matrix coordinate real general\n2 2 2\n1 2 1\n2 1 3\n"
COMMENT = """
/* let t[i] = D[i,j] * p[j]
 * P[i,N] += c_float * t[i]
 * Built in: D: f32[2,2].
 * Strides, in elements: P along i is stride0_P.
 * p: f32[2], c_float: f32 by value, P: f32[2,N]; stack: at most """
FORTRAN = """
program main
    use, intrinsic :: iso_c_binding
    use nav
    implicit none
    real(c_float) :: m(3, 2) = 1
    real(c_double) :: y(2)
    call nav_step([1.0, 2.0], 2.0, cap_p=m, size_cap_n=2_c_size_t, stride_cap_p_i=3_c_size_t)
    if (any(nint(m) /= reshape([5, 5, 1, 7, 7, 1], [3, 2]))) error stop "step"
    if (nav_pick([4d0, 5d0, 6d0], [2, 0], y) /= 0) error stop "status"
    if (nav_pick([4d0, 5d0, 6d0], [1, 3], y) == 0) error stop "outside"
    print *, nint(y)
end program main
"""
CPP = r"""
#include "nav.h"
#include <cstdio>
int main()
{
    std::complex<float> x(1, 2), y;
    nav_scale(std::complex<float>(0, 1), &x, &y);
    std::printf("%g %g", y.real(), y.imag());
}
"""
GENERATE = "einsmith generate nav.toml -o . --amalgamate"


@pytest.fixture
def nav(project):
    project.write("nav.toml", TABLE)
    project.write("D.mtx", MATRIX)
    return project


def test_the_header_and_fortran(nav):
    nav.need("gfortran")
    nav.write("main.f90", FORTRAN)
    nav.run(f"{GENERATE} --fortran; cc -c nav.c")
    assert COMMENT in (nav / "nav.h").read_text()
    done = nav.run("gfortran -std=f2008 -pedantic -Wall -Werror nav.f90 main.f90 nav.o; ./a.out")
    assert done.stdout.split() == ["6", "4"]


@pytest.mark.ci
def test_a_scalar_may_be_std_complex(nav):
    nav.need("g++")
    nav.write("main.cpp", CPP)
    flags = "-std=c++17 -Wall -Wextra -Wpedantic -Wconversion -Werror"
    nav.run(GENERATE)
    assert nav.run(f"g++ {flags} -xc++ main.cpp nav.c; ./a.out").stdout == "2 1"


@pytest.mark.ci
def test_editing_a_data_file_regenerates(nav):
    nav.need("ninja")
    rule = f"rule gen\n  command = {GENERATE} --depfile nav.d\n  depfile = nav.d\n  deps = gcc\n"
    nav.write("build.ninja", f"{rule}  restat = 1\nbuild nav.h nav.c: gen nav.toml\n")
    nav.run("ninja")
    assert "no work to do" in nav.run("ninja").stdout
    before = (nav / "nav.c").read_text()
    nav.write("D.mtx", MATRIX.replace(" 3\n", " 7\n"))
    nav.run("ninja")
    assert (nav / "nav.c").read_text() != before
