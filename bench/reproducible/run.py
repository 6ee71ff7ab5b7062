"""Time `reproducible = true` beside the default, on the shapes of the race's small suite.

The suite comes from the folder `shared` beside the checkout.
"""

import argparse
import math
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
SUITE = ROOT.parent / "shared" / "race" / "suites" / "small.toml"
C_TYPES = {"f32": "float", "f64": "double"}
WORST = 5


def build(folder: Path, target: str) -> Path:
    cases = tomllib.loads(SUITE.read_text())["case"]
    rows, listed = [], []
    for name, case in cases.items():
        sizes = ", ".join(f"{x} = {n}" for x, n in case["sizes"].items())
        accumulate = str(case.get("accumulate", False)).lower()
        rows.append(
            f'{name} = {{ pattern = "{case["pattern"]}", types = "{case["types"]}", '
            f"sizes = {{ {sizes} }}, accumulate = {accumulate} }}"
        )
        facts = C_TYPES[case["types"][:3]], math.prod(case["sizes"].values()), case.get("offset", 0)
        listed.append(f"CASE({name}, {', '.join(map(str, facts))})")
    (folder / "cases.h").write_text("\n".join(listed))
    for library, flag in (("usual", "false"), ("exact", "true")):
        table = folder / f"{library}.toml"
        head = ["[library]", f'name = "{library}"', f"reproducible = {flag}", "[kernel]"]
        table.write_text("\n".join(head + rows))
        command = [sys.executable, ROOT / "einsmith", "build", table, "-o", folder]
        subprocess.run([*command, "--target", target], check=True, stdout=subprocess.DEVNULL)
    compiler = [*shlex.split(os.environ.get("CC", "cc")), "-O2", f"-I{folder}"]
    compiler += ["-include", "usual.h", "-include", "exact.h", '-DCASES="cases.h"']
    inputs = [HERE / "turns.c", folder / "libusual.a", folder / "libexact.a"]
    subprocess.run([*compiler, *inputs, "-o", folder / "turns"], check=True)
    return folder / "turns"


def report(program: Path) -> None:
    lines = map(str.split, subprocess.check_output([program], text=True).splitlines())
    shares = sorted((float(usual) / float(exact), name) for name, usual, exact in lines)
    mean = statistics.geometric_mean(share for share, _ in shares)
    print(f"{len(shares)} shapes keep {mean:.2f} of the default's speed by geomean; the worst:")
    for share, name in shares[:WORST]:
        print(f"  {name} {share:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", default="avx2")
    parser.add_argument("--build-in", type=Path, metavar="DIR", help="only build, in this folder")
    parser.add_argument("--run-in", type=Path, metavar="DIR", help="only time what is built there")
    options = parser.parse_args()
    if options.run_in:
        report(options.run_in / "turns")
    elif not SUITE.exists():
        sys.exit(f"this benchmark needs {SUITE}")
    elif options.build_in:
        options.build_in.mkdir(parents=True, exist_ok=True)
        build(options.build_in, options.target)
    else:
        with tempfile.TemporaryDirectory() as folder:
            report(build(Path(folder), options.target))


if __name__ == "__main__":
    main()
