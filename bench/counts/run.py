"""Count the instructions of einsmith's kernels and of plain loops, on the race's small shapes."""

import argparse
import math
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

import counters

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
sys.path.insert(0, str(ROOT / "gen"))

from einsmith.build.anywhere import make_program, site_at  # noqa: E402
from einsmith.build.testing_sites import Site  # noqa: E402

SUITE = ROOT.parent / "shared" / "race" / "suites" / "small.toml"
TYPES = {
    "f32": ("f32", "f32", "f32"),
    "f64": ("f64", "f64", "f64"),
    "i8": ("i8", "i8", "i32"),
    "u8i8": ("u8", "i8", "i32"),
    "i16": ("i16", "i16", "i32"),
    "i32": ("i32", "i32", "i32"),
    "f16": ("f16", "f16", "f32"),
    "bf16": ("bf16", "bf16", "f32"),
}
# What lets the compiler use a target's instructions in the plain loops, beyond its own flags.
PLAIN_FLAGS = {
    "avx2": "-march=haswell",
    "avxvnni": "-march=alderlake",
    "avx512": "-march=skylake-avx512 -mprefer-vector-width=512",
    "avx512vnni": "-march=cascadelake -mprefer-vector-width=512",
    "avx512bf16": "-march=cooperlake -mprefer-vector-width=512",
    "rvv": "-march=rv64gcv",
    "simd128": "-fno-builtin-memset",  # a call would go uncounted
}
DSP_STYLE = ("cortex-m0", "cortex-m4f", "cortex-m7")


@dataclass(frozen=True)
class Case:
    name: str
    pattern: str
    types: tuple[str, str, str]
    sizes: dict[str, int]
    accumulate: bool

    def row(self, run_time: bool) -> str:
        a, b, out = self.types
        sizes = ", ".join(f"{x} = {n}" for x, n in self.sizes.items())
        lines = [
            f"[kernel.{self.name}]",
            f'pattern = "{self.pattern}"',
            f'types = "{a},{b}->{out}"',
        ]
        lines.append(f"accumulate = {str(self.accumulate).lower()}")
        return "\n".join([*lines, "" if run_time else f"sizes = {{ {sizes} }}", ""])

    def macro(self, run_time: bool) -> str:
        """Its line of cases.h."""
        strides = {"mk": "K, 1", "km": "1, M", "kn": "N, 1", "nk": "1, K"}
        a, b = self.pattern.removesuffix("->mn").split(",")
        passed = [self.sizes[x] for x in dict.fromkeys(a + b)] if run_time else []
        shape = (*(self.sizes[x] for x in "mnk"), strides[a], strides[b], int(self.accumulate))
        return (
            f"CASE({', '.join(map(str, (self.name, *self.types, *shape, 'OPERANDS', *passed)))})\n"
        )


def cases(suite: Path, dtype: str, glob: str) -> Iterator[Case]:
    """The suite's shapes of f64 for that dtype, and its shapes of f32 for any other."""
    own = "f64" if dtype == "f64" else "f32"
    for name, row in tomllib.loads(suite.read_text())["case"].items():
        repeated = row.get("inline") or row.get("offset")
        if name.startswith(own) and not repeated and fnmatchcase(name, glob):
            accumulate = row.get("accumulate", False)
            yield Case(dtype + name[3:], row["pattern"], TYPES[dtype], row["sizes"], accumulate)


def count(site: Site, chosen: Sequence[Case], run_time: bool, folder: Path) -> list[list[int]]:
    """For each case, the kernel's instructions and then those of each plain form."""
    target = site.targets[-1]
    rows = "".join(case.row(run_time) for case in chosen)
    (folder / "counted.toml").write_text(f'[library]\nname = "counted"\n{rows}')
    (folder / "cases.h").write_text("".join(case.macro(run_time) for case in chosen))
    generate = [sys.executable, ROOT / "einsmith", "generate", "counted.toml", "-o", "."]
    command = [*generate, "--target", target.name]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)

    common = [f"-I{folder}", *["-DDSP_STYLE"] * (target.label in DSP_STYLE)]
    plain = ["-O3", *target.flags, *PLAIN_FLAGS.get(target.name, "").split()]
    sources = {path: ["-O2"] for path in folder.glob(f"counted_{target.name}_*.c")}
    assembly = [
        _assemble(site, source, [*flags, *common], folder)
        for source, flags in (sources | {HERE / "plain.c": plain}).items()
    ]
    static = ["-static"] * (not site.runner)
    program = make_program(site, [HERE / "calls.c", *assembly], folder / "calls", common + static)
    if target.architecture == "wasm32":
        counts = counters.under_node(site.runner, program)
    else:
        counts = counters.under_qemu(_runner(site), program)
    each = len(counts) // len(chosen)
    return [counts[start : start + each] for start in range(0, len(counts), each)]


def _runner(site: Site) -> Sequence[str]:
    if site.targets[-1].name == "sve":
        return ("qemu-aarch64", "-cpu", "max,sve-default-vector-length=16")
    assert site.toolchain.platform
    return site.runner or site.toolchain.platform.emulator


def _assemble(site: Site, source: Path, flags: Sequence[str], folder: Path) -> Path:
    """What the compiler makes of a source, in a form that can be counted."""
    compiler, text = (*site.toolchain.cc, *site.toolchain.cflags), folder / f"{source.stem}.s"
    subprocess.run([*compiler, *flags, "-S", source, "-o", text], check=True)
    changes = {"wasm32": counters.self_counting, "x86-64": counters.without_vectors}
    if change := changes.get(site.targets[-1].architecture):
        text.write_text(change(text.read_text()))
    return text


def geomean(ratios: Sequence[float]) -> float:
    return math.exp(sum(map(math.log, ratios)) / len(ratios))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="+", metavar="TARGET")
    parser.add_argument("--types", nargs="+", choices=TYPES, default=list(TYPES))
    parser.add_argument(
        "--suite", type=Path, default=SUITE, help="the shapes, in the race's format"
    )
    parser.add_argument("--only", default="*", metavar="GLOB", help="just these shapes")
    parser.add_argument(
        "--run-time", action="store_true", help="give kernels their sizes at run time"
    )
    parser.add_argument("--verbose", action="store_true", help="print each shape's counts")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the last assembly there")
    options = parser.parse_args()
    if not options.suite.is_file():
        sys.exit(f"there is no file {options.suite}; name one with --suite")
    print("| Target | Types | Plain loop | Better of two | Worst shape |\n|---|---|---|---|---|")
    for name in options.targets:
        if (site := site_at(name)).obstacle:
            sys.exit(f"{name}: {site.obstacle}")
        for dtype in (x for x in options.types if x not in site.targets[-1].unvectorised):
            if not (chosen := list(cases(options.suite, dtype, options.only))):
                continue
            with tempfile.TemporaryDirectory() as folder:
                place = (options.keep or Path(folder)).absolute()
                place.mkdir(exist_ok=True)
                counts = count(site, chosen, options.run_time, place)
            ratios = {c.name: min(n[1:]) / n[0] for c, n in zip(chosen, counts, strict=True)}
            for (shape, ratio), numbers in zip(ratios.items(), counts, strict=True):
                if options.verbose:
                    print(f"{shape:24}{''.join(f'{n:9}' for n in numbers)}{ratio:7.2f}")
            best, first = geomean(list(ratios.values())), geomean([n[1] / n[0] for n in counts])
            worst = min(ratios, key=ratios.__getitem__)
            figures = f"{first:.2f} | {best:.2f} | `{worst}` {ratios[worst]:.2f}"
            print(f"| {name} | {dtype} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
