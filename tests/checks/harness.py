"""Build the generated checks alone as a shared object, and call them through ctypes."""

import ctypes
from dataclasses import dataclass

from einsmith.build.compile import compile_units
from einsmith.build.toolchain import Toolchain
from einsmith.emit import checks
from einsmith.emit.calls import Call, call, unit
from einsmith.model.dtypes import ALL
from einsmith.read.table import read_table
from einsmith.rules import RuleError
from einsmith.rules.classes import CLASSES
from einsmith.rules.extents import UNKNOWN, Type
from einsmith.rules.infer import infer
from helpers import C11

STATUSES = ("ok", "pattern", "type", "shape", "argument", "limit")
SYMBOLS = ("n", "m", "k", "p")  # the extents -2, -3, ...


class CType(ctypes.Structure):
    _fields_ = (("dtype", ctypes.c_int32), ("rank", ctypes.c_int), ("shape", ctypes.c_int64 * 8))


class Constraint(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_int16) for name in ("input", "axis", "other_input", "other_axis")),
        ("offset", ctypes.c_int64),
    )


class Report(ctypes.Structure):
    _fields_ = (
        ("message", ctypes.c_char * 256),
        ("constraint_count", ctypes.c_int),
        ("constraints", Constraint * 64),
    )


class Map(ctypes.Structure):
    _fields_ = (("rank", ctypes.c_int), ("loops", ctypes.c_int * 8))


class Problem(ctypes.Structure):
    _fields_ = (
        ("result", CType),
        *((name, ctypes.c_int) for name in ("op", "unknown", "work")),
        ("casts", ctypes.c_uint8 * 2),
        *((name, ctypes.c_uint8) for name in ("operation", "reduction", "accumulator", "dtype")),
        *((name, ctypes.c_int) for name in ("first_input", "input_count", "loop_count")),
        ("summed", ctypes.c_uint64),
        ("extents", ctypes.c_int64 * 60),
        ("result_axes", ctypes.c_uint8 * 8),
        ("axes", ctypes.c_uint8 * 8 * 32),
        ("stretched", ctypes.c_uint8 * 32),
    )


@dataclass
class Answer:
    text: str  # a type, or "error:shape" and the like
    message: str = ""
    constraints: tuple = ()  # of (input, axis, other_input, other_axis, offset)


def to_c(types):
    def entry(x):
        return x if isinstance(x, int) else -1 if x == UNKNOWN else -2 - SYMBOLS.index(x)

    return (CType * len(types))(
        *(CType(ALL.index(t.dtype), len(t.shape), tuple(map(entry, t.shape[:8]))) for t in types)
    )


def from_c(value):
    shape = (x if x >= 0 else (UNKNOWN, *SYMBOLS)[-1 - x] for x in value.shape[: value.rank])
    return Type(ALL[value.dtype], tuple(shape))


def ask(function, inputs):
    """Call `function(inputs, result, why)`, and hold it to what every check promises."""
    result, report = CType(-7, -7), Report(b"stale", 7)
    status = function(inputs, ctypes.byref(result), ctypes.byref(report))
    assert function(inputs, None, None) == status
    if status:
        assert bytes(result) == bytes(CType(-7, -7))
        assert report.message not in (b"", b"stale")
        assert report.constraint_count == 0
        return Answer(f"error:{STATUSES[status]}", report.message.decode())
    assert report.message == b""
    for position in range(min(len(inputs), 2)):
        copy = type(inputs).from_buffer_copy(inputs)
        assert function(copy, ctypes.byref(copy[position]), None) == 0
        assert from_c(copy[position]) == from_c(result)
    constraints = tuple(
        (x.input, x.axis, x.other_input, x.other_axis, x.offset)
        for x in report.constraints[: report.constraint_count]
    )
    return Answer(str(from_c(result)), "", constraints)


def python_check(rules, expr, types):
    try:
        found = infer(rules, expr, types)
    except RuleError as error:
        return Answer(f"error:{error.status}", str(error))
    constraints = tuple(
        (*left, -1, 0, right) if isinstance(right, int) else (*left, *right, 0)
        for left, right in found.constraints.items()
    )
    return Answer(str(found.type), "", constraints)


def check_units(folder, table):
    """A table's library, and the units of its checks with a header that declares only them."""
    (folder / "table.toml").write_text(table, encoding="utf-8")
    library = read_table(folder / "table.toml")
    name = library.name
    lines = ['#include "einsmith.h"']
    lines += [
        f"es_status {name}_{kernel.name}_check(const es_type *, es_type *, es_report *);"
        for kernel in library.kernels
    ]
    calls = [call("LINE", line) for line in lines] + [Call("DECLARE_CHECKS")]
    return library, [unit(f"{name}.h", name, ["api.m4"], calls), *checks.units(library)]


class Checks:
    """The checks of one table, whose library must be called `t`."""

    def __init__(self, folder, table):
        self.library, units = check_units(folder, table)
        if self.library.dispatch:
            expose = (
                '#include "t_expr.h"\n'
                "es_status t_analyse(const char *expr, const es_type *inputs, size_t count,\n"
                "    es_problem *problem)\n"
                "{ return es_analyse(expr, inputs, sizeof *inputs, count, problem, NULL); }\n"
                f'_Static_assert(sizeof(es_problem) == {ctypes.sizeof(Problem)}, "see Problem");'
            )
            units.append(unit("expose.c", "t", ["api.m4"], [call("LINE", expose)]))
        compile_units(units, Toolchain.from_environment(), folder, C11, shared="libt.so")
        self.c = ctypes.CDLL(str(folder / "libt.so"))

    def check(self, expr, types):
        inputs = types if isinstance(types, ctypes.Array) else to_c(types)
        text, count = expr.encode(), ctypes.c_size_t(len(types))
        return ask(lambda x, result, why: self.c.t_check(text, x, count, result, why), inputs)

    def check_row(self, name, types):
        return ask(getattr(self.c, f"t_{name}_check"), to_c(types))

    def analyse(self, expr, types):
        problem = Problem()
        count = ctypes.c_size_t(len(types))
        status = self.c.t_analyse(expr.encode(), to_c(types), count, ctypes.byref(problem))
        return STATUSES[status], problem

    def classify(self, pattern):
        return _names(self.c.t_classify(pattern.encode()))

    def classify_maps(self, maps, loops):
        array = (Map * len(maps))(*(Map(len(x), tuple(x)) for x in maps))
        return _names(self.c.t_classify_maps(array, ctypes.c_size_t(len(maps)), loops))


def _names(bits):
    assert 0 <= bits < 1 << len(CLASSES)
    return tuple(name for place, name in enumerate(CLASSES) if bits >> place & 1)
