"""Netlib's own testers, as Debian builds them, with this library preloaded."""

import re

import pytest

from blas.harness import system_file
from helpers import run

pytestmark = pytest.mark.ci
SIZES = "9 NUMBER OF VALUES OF N\n0 1 2 3 5 9 16 33 65"


@pytest.mark.parametrize("letter", "sdcz")
@pytest.mark.parametrize(("level", "routine"), [(2, "gemv"), (3, "gemm")])
@pytest.mark.parametrize("cblas", [False, True], ids=["fortran", "cblas"])
def test_tester_passes(native, tmp_path, letter, level, routine, cblas):
    program = f"x{letter}cblat{level}" if cblas else f"xblat{level}{letter}"
    tester = system_file(f"blas/{program}", "libblas-test")
    settings = tester.with_name(f"{letter}in{level}" if cblas else f"{letter}blat{level}.in")
    name = f"cblas_{letter}{routine}" if cblas else f"{letter}{routine}".upper()
    text = re.sub(rf"(?m)^(?!{name} )(\S+ +)T PUT", r"\1F PUT", settings.read_text())
    text, count = re.subn(r"\d+ +NUMBER OF VALUES OF N\n[\d ]*\d", SIZES, text)
    assert count == 1

    environment = {"LD_PRELOAD": native, "LD_LIBRARY_PATH": tester.parent, "LD_DEBUG": "bindings"}
    done = run(tester, input=text, cwd=tmp_path, **environment)
    report = done.stdout + "".join(path.read_text() for path in tmp_path.glob("*.out"))

    symbol = name if cblas else f"{name.lower()}_"
    bound = re.findall(rf"binding file {tester} \S+ to (.*) \S+: .* `{symbol}'", done.stderr)
    assert set(bound) == {str(native)}
    passed = re.findall(rf"{name} +PASSED THE (TESTS OF ERROR-EXITS|.*COMPUTATIONAL)", report)
    assert len(passed) == (3 if cblas else 2), report
    assert "*****" not in report, report
