"""Time the workloads beside the best that a user could write with Eigen, libxsmm or plain loops.

    python3 bench/formulas/run.py [NAME...]

Each NAME.cpp here checks every contender's answers, and then times them by turns. The tables and
the peers come from the folder `shared` beside the checkout.
"""

import argparse
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
SHARED = ROOT.parent / "shared"
WORKLOADS = SHARED / "workloads"
FLAGS = ["-std=c++17", "-O3", "-march=native", "-ffp-contract=fast", "-DNDEBUG"]


class Table(NamedTuple):
    path: str  # within the workloads
    library: str  # its name here, since a program may link two tables that have the same one
    without: tuple[str, ...] = ()  # keys that are left out


COMPARISONS = {
    "ekf24": [Table("formulas/ekf24.toml", "ekf", without=("optimize", "max_stack"))],
    "mpc": [Table("formulas/mpc.toml", "mpc")],
    "spectral_element": [Table("formulas/spectral_element.toml", "sem")],
    "cp2k_blocks": [Table("formulas/cp2k_blocks.toml", "smm")],
    "flux_reconstruction": [
        Table("flux_reconstruction.toml", "fr"),
        Table("formulas/flux_reconstruction.toml", "whole"),
    ],
    "seissol_o6": [Table("seissol_o6.toml", "ader"), Table("formulas/seissol_o6.toml", "whole")],
}


def peers() -> tuple[Path, list[str]]:
    """Where the race keeps Eigen and libxsmm, and what must launch a program that uses them."""
    sys.path.insert(0, str(SHARED / "race"))
    toolchain = __import__("racelib.toolchain", fromlist=["Toolchain"]).Toolchain()
    return toolchain.peers, toolchain.launcher()


def library(table: Table, folder: Path, options: list[str]) -> Path:
    """Build a copy of the table, and return the archive."""
    source = WORKLOADS / table.path
    text = re.sub(r"(?m)^name = .*", f'name = "{table.library}"', source.read_text(), count=1)
    text = re.sub(r'"([^"\n]+\.(?:mtx|npy))"', lambda m: f'"{source.parent / m[1]}"', text)
    for key in table.without:
        text = re.sub(rf"(?m)^{key} = .*", "", text)
    copy = folder / f"{table.library}.toml"
    copy.write_text(text)
    command = [sys.executable, ROOT / "einsmith", "build", copy, "-o", folder, *options]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return folder / f"lib{table.library}.a"


def program(name: str, folder: Path, options: list[str]) -> list[str]:
    """Build a comparison in `folder`, and return the command that runs it."""
    prefix, launcher = peers()
    folder.mkdir(parents=True, exist_ok=True)
    archives = [library(table, folder, options) for table in COMPARISONS[name]]
    includes = [f"-I{folder}", "-isystem", prefix / "include/eigen3"]
    includes += ["-idirafter", prefix / "include"]
    xsmm = [prefix / "lib/libxsmm.so", f"-Wl,-rpath,{prefix / 'lib'},--allow-shlib-undefined"]
    static = ["-static-libstdc++", "-static-libgcc"]
    sources = [HERE / f"{name}.cpp", *archives]
    subprocess.run(
        ["g++", *FLAGS, *includes, *sources, *xsmm, *static, "-o", folder / name], check=True
    )
    return [*launcher, str(folder / name), str(WORKLOADS / "data")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(COMPARISONS))
    parser.add_argument("--target", help="build just this target")
    parser.add_argument("--build-in", type=Path, metavar="DIR", help="build, and print how to run")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(COMPARISONS):
        parser.error(f"there is no comparison {unknown.pop()}")
    if not WORKLOADS.is_dir():
        sys.exit(f"this benchmark needs the workloads, in {WORKLOADS}")
    options = ["--target", arguments.target] if arguments.target else []
    for name in arguments.names or COMPARISONS:
        if arguments.build_in:
            print(shlex.join(program(name, arguments.build_in.resolve() / name, options)))
            continue
        with tempfile.TemporaryDirectory() as folder:
            print(name, flush=True)
            if subprocess.run(program(name, Path(folder), options), check=False).returncode:
                sys.exit(f"{name} failed")


if __name__ == "__main__":
    main()
