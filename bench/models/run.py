"""Time imported .tflite models beside LiteRT with XNNPACK, on one thread.

    .venv/bin/python bench/models/run.py [NAME...] [--layers] [--in FOLDER [--build | --time]]

NAME is a folder of ../shared/reference/models; the default is the four MLPerf Tiny int8 models.
Each is imported and built, checked against its recorded outputs, and timed in short turns with
the interpreter. Both are called from Python, and from each the cost of such a call is taken off:
for LiteRT that of running the smallest model, and for einsmith that of an empty C function.
"""

import argparse
import ctypes
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

ROOT = Path(__file__).resolve().parents[2]
MODELS = ROOT.parent / "shared" / "reference" / "models"
TINY = [f"mlperf_{name}_int8" for name in ("ad01", "kws", "ic", "vww")]
TURN = 0.002  # seconds for which one contestant runs

Call = Callable[[], object]


def build(name: str, folder: Path, targets: Sequence[str]) -> None:
    start, einsmith = os.times(), [sys.executable, ROOT / "einsmith"]
    options = [f"--target={target}" for target in targets]
    for command in (
        ["import", MODELS / name / "model.tflite", "-o", folder, "--name", "m"],
        ["build", folder / "m.toml", "-o", folder / "out", "--shared", *options],
    ):
        subprocess.run([*einsmith, *command], check=True, stdout=subprocess.DEVNULL)
    *_, user, system, wall = (
        after - before for before, after in zip(start, os.times(), strict=True)
    )
    print(f"{name:20}imported and built in {wall:.1f} s, with {user + system:.1f} s of CPU")


def interpreter_of(name: str) -> Interpreter:
    interpreter = Interpreter(str(MODELS / name / "model.tflite"), num_threads=1)
    interpreter.allocate_tensors()
    return interpreter


def bound(function: Callable[..., object], *arrays: np.ndarray) -> Call:
    return partial(function, *(array.ctypes.data_as(ctypes.c_void_p) for array in arrays))


def microseconds(calls: Sequence[Call], seconds: float) -> list[float]:
    """For each, the lower quartile of its turns."""

    def turn(call: Call, count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            call()
        return (time.perf_counter() - start) / count

    counts = [max(3, int(TURN / min(turn(call, 3), turn(call, 3)))) for call in calls]
    rounds = [
        list(map(turn, calls, counts)) for _ in range(max(4, int(seconds / TURN / len(calls))))
    ]
    return [1e6 * statistics.quantiles(times)[0] for times in zip(*rounds, strict=True)]


def checked(name: str, library: ctypes.CDLL, interpreter: Interpreter) -> Call:
    """A call of the model, which has given every recorded output."""
    [given], [made] = interpreter.get_input_details(), interpreter.get_output_details()
    inputs, outputs = (
        np.fromfile(MODELS / name / f"{side}_0.bin", x["dtype"]).reshape(-1, *x["shape"])
        for side, x in (("input", given), ("output", made))
    )
    for sample, want in zip(inputs, outputs, strict=True):
        got = np.zeros_like(want)
        call = bound(library.m_invoke, sample, got)
        slack = 1e-4 * np.abs(want).max() * (want.dtype.kind == "f")
        if call() != 0 or np.abs(got.astype(float) - want).max() > slack:
            sys.exit(f"{name} does not give its recorded outputs")
    interpreter.set_tensor(given["index"], inputs[-1])
    return call


def profile(folder: Path, library: ctypes.CDLL, empty: Call) -> None:
    """Each call of the program on its own, with its constants in the cache."""
    sys.path.insert(0, str(ROOT / "gen"))
    from einsmith.read.table import read_table

    [program] = read_table(folder / "m.toml").programs
    calls = [
        bound(library[f"m_{call.kernel.name}"], *(np.zeros(x.bytes, "u1") for x in call.buffers))
        for call in program.calls
    ]
    overhead, *times = microseconds([empty, *calls], 0.5)
    for call, took in zip(program.calls, times, strict=True):
        sizes = " ".join(f"{x}={size}" for x, size in call.kernel.sizes.items())
        print(f"    {call.kernel.name:24}{took - overhead:8.2f} us   {sizes}")


def race(name: str, folder: Path, layers: bool) -> float:
    library = ctypes.CDLL(str(folder / "out" / "libm.so"))
    interpreter, smallest = interpreter_of(name), interpreter_of("hello_world_int8")
    empty = partial(ctypes.CDLL(None).abs, 0)
    calls = [checked(name, library, interpreter), empty, interpreter.invoke, smallest.invoke]
    ours, our_call, theirs, their_call = microseconds(calls, 1.2)
    ours, theirs = ours - our_call, theirs - their_call
    print(f"{name:20}{ours:9.1f} us   LiteRT {theirs:7.1f} us   {theirs / ours:5.2f} times as fast")
    if layers:
        profile(folder, library, empty)
    return theirs / ours


def main() -> None:
    parser = argparse.ArgumentParser(description="Time imported models beside LiteRT.")
    parser.add_argument("names", nargs="*", default=TINY)
    parser.add_argument("--layers", action="store_true", help="also time each layer")
    parser.add_argument("--target", action="append", default=[], help="build only this target")
    parser.add_argument("--in", dest="folder", type=Path, help="keep the libraries here")
    parser.add_argument("--build", action="store_true", help="only build")
    parser.add_argument("--time", action="store_true", help="only time what was built")
    arguments = parser.parse_args()
    if not MODELS.is_dir():
        sys.exit(f"this benchmark needs the models in {MODELS}")
    with tempfile.TemporaryDirectory() as scratch:
        folders = {name: (arguments.folder or Path(scratch)) / name for name in arguments.names}
        for name, folder in () if arguments.time else folders.items():
            build(name, folder, arguments.target)
        if not arguments.build:
            ratios = [race(name, folder, arguments.layers) for name, folder in folders.items()]
            print(f"geomean {statistics.geometric_mean(ratios):.2f}, least {min(ratios):.2f}")


if __name__ == "__main__":
    main()
