"""`einsmith install`, and what linking with a library takes from it."""

import re

import pytest

INSTALL = 'einsmith install nav.toml --prefix "$PREFIX" --library-version 1.2.0\n'
UNUSED = '[kernel.unused]\npattern = "mk,kn->mn"\ntypes = "f64"\nthreads = true\n'
DISPATCH = '[dispatch]\ntypes = ["u8"]\nops = ["and"]\n'


@pytest.mark.ci
def test_pkg_config_and_cmake_find_it(project, need):
    need("pkg-config", "cmake", "make")
    project.copy("installed").one_target().append("nav.toml", UNUSED + DISPATCH)
    prefix = project / "the prefix"
    project.environment |= {"PREFIX": str(prefix)}
    project.documented("installing.md", INSTALL)

    exported = project.run('nm -D --defined-only -j "$PREFIX/lib/libnav.so"').split()
    header = (prefix / "include/nav.h").read_text()
    assert {"nav_rotate", "nav_unused_check", "nav_eval"} <= set(exported)
    assert [name for name in exported if not re.match("nav_", name) or name not in header] == []

    project.environment |= {"PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
    project.documented("installing.md", 'eval "cc main.c $(pkg-config --cflags --libs nav)"\n')
    assert "[libnav.so.1]" in project.run("readelf -d a.out")
    assert project.run("./a.out", LD_LIBRARY_PATH=prefix / "lib") == "-2 1 3\n"
    project.run('eval "cc -static main.c $(pkg-config --static --cflags --libs nav)"')
    assert project.run("./a.out") == "-2 1 3\n"

    project.run('mv "$PREFIX" moved; cmake -B build -DCMAKE_PREFIX_PATH="$PWD/moved"')
    said = project.run("cmake --build build; build/app; build/app_static")
    assert said.endswith("-2 1 3\n" * 2)
    project.replace("CMakeLists.txt", "nav 1.2", "nav 2")
    assert "version: 1.2.0" in project.run("cmake -B build", fails=True)


@pytest.mark.ci
@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("gcc", ""),
        pytest.param("clang", "", marks=pytest.mark.full),
        pytest.param("gcc", "-DES_NO_IFUNC", marks=pytest.mark.full),
    ],
)
def test_unused_kernels_drop_out_of_two_libraries(project, need, compiler, flags):
    need(compiler)
    project.copy("installed").append("nav.toml", UNUSED.replace("threads = true", "sizes.m = 2"))
    project.append("nav.toml", 'sizes.k = "?"\nsizes.n = 4\n')
    project.write("imu.toml", (project / "nav.toml").read_text().replace('"nav"', '"imu"'))
    project.replace("main.c", '"nav.h"', '"nav.h"\n#include "imu.h"')
    project.replace("main.c", "    printf", "    imu_rotate(quarter_turn, point, turned);\n printf")
    project.environment |= {"CC": compiler, "CFLAGS": flags}
    project.run("for x in nav imu; do einsmith install $x.toml --prefix p; done")
    link = "$CC -Ip/include main.c p/lib/libnav.a p/lib/libimu.a"
    assert "row_unused" in project.run(f"{link}; nm a.out")
    for options in ("", "-static", "-fuse-ld=gold"):
        symbols = project.run(f"{link} {options} -Wl,--gc-sections; nm a.out")
        assert "nav_rotate" in symbols and "imu_rotate" in symbols
        assert re.findall(r"\w*(?:nav|imu)_\w*(?:unused|check)\w*", symbols) == []
        assert project.run("./a.out") == "-2 1 3\n"


@pytest.mark.ci
def test_cmake_heeds_both_ends_of_a_range_of_versions(quick, need):
    need("cmake")
    quick.run("einsmith install nav.toml --target portable --prefix p --library-version 2.3.1")
    served = ["2", "2.1", "2.0...<2.4", "2.0...2.3.1", "1.0...<3"]
    refused = ["1.9", "2.4", "2.0...<2.3.1", "2.0...2.3", "2.4...3", "1...<2"]
    quick.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.20)\nproject(p NONE)\n"
        f"foreach(wanted {' '.join(served + refused)})\n"
        "  find_package(nav ${wanted} QUIET)\n"
        '  message("${wanted} ${nav_FOUND}")\n'
        "endforeach()\n",
    )
    said = quick.run('cmake -B build -DCMAKE_PREFIX_PATH="$PWD/p"')
    assert re.findall(r"^(\S+) 1$", said, re.M) == served


def test_staging_reinstalling_and_other_packages(quick):
    command = "einsmith install nav.toml --target portable -o work --prefix /opt/x --libdir lib64"
    quick.write("stage/opt/x/include/nav.h", "/* someone else's */\n")
    assert "will not overwrite" in quick.run(command, fails=True, DESTDIR="stage")
    assert not (quick / "stage/opt/x/lib64").exists()
    (quick / "stage/opt/x/include/nav.h").unlink()
    quick.run(f"{command}; strip stage/opt/x/lib64/libnav.so.0; {command}", DESTDIR="stage")
    assert (quick / "stage/opt/x/lib64/pkgconfig/nav.pc").read_text().startswith("prefix=/opt/x\n")
    assert (quick / "stage/opt/x/lib64/libnav.so").resolve().name == "libnav.so.0"


@pytest.mark.parametrize("option", ["--libdir=../x", "--library-version=v1", "--prefix="])
def test_a_bad_option_is_named(quick, option):
    said = quick.run(f"einsmith install nav.toml --prefix p {option}", fails=True)
    assert said.startswith(f"einsmith: {option.partition('=')[0]}: ")
