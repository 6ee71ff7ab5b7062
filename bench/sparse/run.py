"""Time CSR and 3x3 BSR products beside Eigen and plain loops, on generated patterns and on files.

    python3 bench/sparse/run.py [--only TEXT] [FILE.mtx...]

Eigen comes from the folder `shared` beside the checkout, unless --eigen names its headers.
"""

import argparse
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
SHARED = ROOT.parent / "shared"
FLAGS = ["-std=c++17", "-O3", "-march=native", "-ffp-contract=fast", "-DNDEBUG"]


def eigen_of_the_race() -> Path:
    if not (SHARED / "race").is_dir():
        sys.exit(f"give Eigen's headers with --eigen, or put the race in {SHARED}")
    sys.path.insert(0, str(SHARED / "race"))
    toolchain = __import__("racelib.toolchain", fromlist=["Toolchain"]).Toolchain()
    return Path(toolchain.peers) / "include/eigen3"


def program(folder: Path, eigen: Path, target: str | None) -> Path:
    build = [sys.executable, ROOT / "einsmith", "build", HERE / "sparse.toml", "-o", folder]
    build += ["--target", target] if target else []
    subprocess.run(build, check=True, stdout=subprocess.DEVNULL)
    sources = [HERE / "sparse.cpp", folder / "libsp.a"]
    includes = [f"-I{folder}", "-isystem", eigen]
    subprocess.run(["g++", *FLAGS, *includes, *sources, "-o", folder / "sparse"], check=True)
    return folder / "sparse"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="*", metavar="FILE.mtx", help="patterns of your own")
    parser.add_argument(
        "--only", default="", metavar="TEXT", help="the contests with it in their names"
    )
    parser.add_argument("--seconds", default="0.25", help="for each contest")
    parser.add_argument("--target", help="build just this target")
    parser.add_argument("--eigen", type=Path, metavar="DIR", help="Eigen's headers")
    parser.add_argument("--build-in", type=Path, metavar="DIR", help="build, and print how to run")
    given = parser.parse_args()
    eigen, words = given.eigen or eigen_of_the_race(), [given.only, given.seconds, *given.files]
    if given.build_in:
        print(shlex.join([str(program(given.build_in.resolve(), eigen, given.target)), *words]))
        return
    with tempfile.TemporaryDirectory() as folder:
        built = program(Path(folder), eigen, given.target)
        sys.exit(subprocess.run([built, *words], check=False).returncode)


if __name__ == "__main__":
    main()
