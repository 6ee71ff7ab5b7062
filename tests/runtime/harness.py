"""Build a library called `t` as a shared object, and call its run-time API on NumPy arrays."""

import ctypes
from itertools import count, takewhile
from pathlib import Path

import ml_dtypes
import numpy as np

from checks.harness import CType, Report
from einsmith import targets
from einsmith.build.compile import compile_units
from einsmith.build.lock import locked
from einsmith.build.pipeline import units
from einsmith.build.toolchain import Toolchain
from einsmith.read.table import read_table
from helpers import C11, HEAD, run

HERE = Path(__file__).parent
TOOLCHAIN = Toolchain.from_environment()
STATUSES = ("ok", "pattern", "type", "shape", "argument", "limit", "overlap")
DTYPES = {
    name: np.dtype(dtype)
    for name, dtype in zip(
        "bool i8 u8 i16 u16 i32 u32 i64 u64 f16 bf16 f32 f64 c64 c128".split(),  # noqa: SIM905
        (*"?bBhHiIqQe", ml_dtypes.bfloat16, *"fdFD"),
        strict=True,
    )
}
CODES = list(DTYPES.values())
FILLER = 0xA5


class Tensor(ctypes.Structure):
    _fields_ = (
        ("type", CType),
        ("data", ctypes.c_void_p),
        ("strides", ctypes.POINTER(ctypes.c_ssize_t)),
    )


class Plan(ctypes.Structure):
    _fields_ = (("words", ctypes.c_uint64 * 1280),)


class RefusalError(Exception):
    def __init__(self, status, report):
        self.status, self.message = STATUSES[status], report.message.decode()
        super().__init__(f"{self.status}: {self.message}")


def tensor(array):
    found = Tensor(CType(CODES.index(array.dtype), array.ndim, array.shape), array.ctypes.data)
    if not array.flags.c_contiguous or array.size % 2:  # dense ones go both ways
        found.strides = (ctypes.c_ssize_t * 8)(*(s // array.itemsize for s in array.strides))
    return found


def tensors(arrays):
    each = [x if isinstance(x, Tensor) else tensor(x) for x in arrays]
    found = (Tensor * len(each))(*each)
    found.kept = each
    return found


def unwritten(shape, dtype):
    array = np.empty(shape, dtype)
    array.reshape(-1).view(np.uint8)[:] = FILLER
    return array


def compiled(folder, table, target, flags):
    """The objects of a table's library. Processes may share a folder, and so the work."""
    folder.mkdir(exist_ok=True)
    with locked(folder / "table"):
        (folder / "table.toml").write_text(HEAD + table, encoding="utf-8")
        files = units(read_table(folder / "table.toml"), targets.expand([target]))
        return compile_units(files, TOOLCHAIN, folder, (*C11, *flags))


class Library:
    def __init__(self, folder, own_folder, table, target="portable", flags=("-O0",)):
        self.folder, self.objects = folder, compiled(folder, table, target, flags)
        path = own_folder / "libt.so"
        wrap = ("-Wl,--wrap=malloc,--wrap=free", HERE / "heap.c")
        run(*TOOLCHAIN.cc, *TOOLCHAIN.cflags, "-shared", "-fPIC", *wrap, *self.objects, "-o", path)
        self.c = ctypes.CDLL(str(path))
        self.c.t_plan_kernel.restype = ctypes.c_char_p
        self.heap_limit, self.heap_requests, self.heap_held = (
            ctypes.c_size_t.in_dll(self.c, f"heap_{name}") for name in ("limit", "requests", "held")
        )

    def _call(self, function, *arguments):
        report = Report(b"stale", 7)
        status = function(*arguments, ctypes.byref(report))
        assert report.constraint_count == self.heap_held.value == 0
        assert report.message != b"stale"
        assert bool(status) == bool(report.message)
        if status:
            raise RefusalError(status, report)

    def output(self, expr, inputs):
        """A dense array of the type that the check gives."""
        result = CType()
        types = (CType * len(inputs))(*(tensor(x).type for x in inputs))
        number = ctypes.c_size_t(len(inputs))
        self._call(self.c.t_check, expr.encode(), types, number, ctypes.byref(result))
        return unwritten(result.shape[: result.rank], CODES[result.dtype])

    def eval(self, expr, inputs, out=None):
        out = self.output(expr, inputs) if out is None else out
        number = ctypes.c_size_t(len(inputs))
        self._call(self.c.t_eval, expr.encode(), tensors(inputs), number, tensors([out]))
        return out

    def plan(self, expr, inputs, out=None):
        out = self.output(expr, inputs) if out is None else out
        plan, given, wanted = Plan(), tensors(inputs), tensors([out])
        for each in (*given, *wanted):
            each.data = None
        number = ctypes.c_size_t(len(inputs))
        self._call(self.c.t_plan, expr.encode(), given, number, wanted, ctypes.byref(plan))
        copy = Plan.from_buffer_copy(plan)
        ctypes.memset(ctypes.byref(plan), FILLER, ctypes.sizeof(plan))
        return copy

    def run(self, plan, inputs, out):
        data = (ctypes.c_void_p * len(inputs))(*(x.ctypes.data for x in inputs))
        self._call(self.c.t_run, ctypes.byref(plan), data, ctypes.c_void_p(out.ctypes.data))
        return out

    def kernels(self, expr, inputs, out=None):
        plan = ctypes.byref(self.plan(expr, inputs, out))
        names = (self.c.t_plan_kernel(plan, ctypes.c_size_t(step)) for step in count())
        return [name.decode() for name in takewhile(bool, names)]
