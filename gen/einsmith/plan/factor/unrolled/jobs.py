"""The code for a whole job: the factorisation, its test, and the strips of right sides."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from einsmith.model.dtypes import Dtype
from einsmith.model.matrices import MATRIX_FUNCTIONS
from einsmith.plan.constants import data
from einsmith.plan.factor.unrolled.arrays import Array, bound
from einsmith.plan.factor.unrolled.code import Code
from einsmith.plan.factor.unrolled.factorisation import Factorisation, fails
from einsmith.plan.factor.unrolled.ldl import Ldl
from einsmith.plan.factor.unrolled.lu import Lu
from einsmith.plan.factor.unrolled.qr import Qr
from einsmith.plan.factor.unrolled.sides import Strip
from einsmith.plan.factor.unrolled.table import Table
from einsmith.plan.factor.unrolled.triangle import Triangle
from einsmith.plan.ir import steps as ir
from einsmith.plan.ir.numbers import Number, ceil_div, is_multiple, variable
from einsmith.plan.ir.problem import View
from einsmith.plan.ir.steps import Block, Op, Vector
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.cost import Work
from einsmith.plan.machine.cpu import Cpu
from einsmith.plan.machine.machine import Machine
from einsmith.targets import Target

FACTORISATIONS: dict[str, type[Factorisation]] = {
    "chol": Ldl,
    "inv_spd": Ldl,
    "inv": Lu,
    "det": Lu,
    "pinv": Qr,
    "qr_r": Qr,
    "inv_lower": Triangle,
    "inv_upper": Triangle,
}
MATRIX, SIDES, RESULT, FACTORS = "matrix", "sides", "result", "factors"  # the names of Binds
_IDENTITY = "identity"


class Variant(NamedTuple):
    """What all the jobs of a task share."""

    function: str
    dtype: Dtype
    rows: int
    columns: int
    vector: Vector  # along the lines of the matrix
    in_memory: bool  # whether factors are broadcast from there, and not from registers
    reserved: int  # elements at the start of a workspace, which the general method may overwrite


class Layout(NamedTuple):
    """All of a Job that its code depends on."""

    matrix: Array | None
    result: Array | None
    sides: Array | None = None
    side_count: Number = 0
    transposed: bool = False
    workspace: tuple[str, Number] | None = None  # its pointer and offset


class Written(NamedTuple):
    start: Block
    is_irregular: Op  # a condition on what that has computed, under which `rest` must not run
    rest: Block
    cycles: float
    values: int
    scratch: int  # bytes
    workspace: int  # elements


def vectors_for(dtype: Dtype, machine: Machine, words: tuple[str, ...] = ()) -> list[Vector]:
    """Those that can hold lines, and have these further words, from the narrowest."""
    vectors = [Vector(dtype.part, width) for width in sorted(machine.target.widths)]
    needed = ("type", "add", "mul", "madd", "msub", *words)
    usable = all(machine.has(word, x) for x in vectors for word in needed)
    return vectors if usable and dtype.name not in machine.target.unvectorised else []


def fitting(vectors: list[Vector], dtype: Dtype, length: float) -> Vector:
    """The narrowest that holds a line, or else the widest."""
    return next((x for x in vectors if x.width >= length * dtype.size), vectors[-1])


def written(variant: Variant, layout: Layout, machine: Machine, limit: float = math.inf) -> Written:
    """Raises TooLongError past `limit` values."""
    return _written(variant, layout, machine.target, machine.cpu, machine.words, limit)


@lru_cache(maxsize=256)
def _written(
    variant: Variant, layout: Layout, target: Target, cpu: Cpu, words: frozenset[str], limit: float
) -> Written:
    function, dtype, rows, columns, vector, in_memory, reserved = variant
    code = Code(Machine(target, cpu, words), dtype=dtype, limit=limit)
    kind, facts, place = FACTORISATIONS[function], MATRIX_FUNCTIONS[function], layout.workspace
    workspace = View(place[0], dtype, {}, place[1]) if place else None
    table = Table(code, FACTORS if in_memory or workspace else None, workspace)
    spare, staging = Table(code, "spare" if in_memory else None), Table(code, "staging")
    factors = kind(code, function, rows, columns, vector, table, spare, not workspace)

    regular = factors.factorise(layout.matrix) if layout.matrix else None
    verdict = max(factors.size, reserved)  # its place in a workspace, for later jobs to read
    if not regular:
        table.reopen()
        regular = Op("ne", code.scalar, (*table.entry(verdict, code.scalar, real=True), 0))
    elif workspace:
        table.put(verdict, (code.add(Op("cast", code.scalar, ("bool", regular)), Work(simple=1)),))
    guard = ir.Rarely((fails(regular),), ())
    code.append(guard, Work(simple=1, overhead=1))
    if layout.result and facts.is_inverse:
        _solve(factors, layout if layout.sides else _with_identity(factors, layout), staging)
    elif layout.result:
        factors.write_value(layout.result)

    steps, cycles = code.finished()
    own = [x for x in (table, spare, staging) if x.name and x.size and not x.workspace]
    scratch = [ir.Scratch(str(x.name), dtype.part, x.size * code.parts) for x in own]
    binds = [bound(x.name, View(x.name, x.dtype, {}), writable=True) for x in scratch]
    binds += [bound(FACTORS, workspace, writable=True)] if workspace and layout.matrix else []
    values = sum(isinstance(x, ir.Define | ir.StoreValue) for x in ir.walk(steps))
    size = sum(x.size for x in own) * dtype.size
    cut, room = steps.index(guard), code.padded(verdict + 1, vector)
    start = (*scratch, *binds, *steps[:cut])
    return Written(start, fails(regular), steps[cut + 1 :], cycles, values, size, room)


def _with_identity(factors: Factorisation, layout: Layout) -> Layout:
    """An inverse itself is the solution for the identity. Each row of that is a window on one
    array. The pseudo-inverse is found transposed, which takes fewer right sides."""
    code, size = factors.code, factors.columns
    zeros = [0] * (size - 1)
    code.append(ir.Constant(_IDENTITY, data.listed([*zeros, 1, *zeros], code.dtype)))
    code.append(bound(_IDENTITY, View(_IDENTITY, code.dtype, {})))
    layout = layout._replace(sides=Array(_IDENTITY, -1, 1, size - 1), side_count=size)
    if factors.function != "pinv":
        return layout
    assert layout.result
    return layout._replace(result=layout.result.transposed, transposed=True)


def _solve(factors: Factorisation, layout: Layout, staging: Table) -> None:
    """Cover the right sides with strips whose lines fit the registers."""
    code, count, sides, result = factors.code, layout.side_count, layout.sides, layout.result
    assert sides
    assert result
    vectors = vectors_for(code.dtype, code.machine)
    single = vectors[0] if code.parts == 2 else code.scalar

    def strip(start: Number, width: int, vector: Vector) -> None:
        is_identity = sides.name == _IDENTITY and start == 0
        arrays = sides.at(0, start), result.at(0, start)
        factors.solve(Strip(code, *arrays, width, vector, is_identity, staging), layout.transposed)

    if not isinstance(count, int):
        widest = vectors[-1] if vectors else single
        with code.nested() as many:
            _strips(code, count, code.holds(widest), widest, strip)
        with code.nested() as few:
            _strips(code, count, 1, single, strip)
        enough = (ir.Test("at_least", count, code.holds(widest)),)
        code.append(ir.Branch(enough, tuple(many.steps), tuple(few.steps)), many.work)
        return
    vector = fitting(vectors, code.dtype, count) if vectors and count > 1 else single
    chunks = len(code.pieces(count, vector))
    room = code.machine.target.registers * heuristics.STRIP_REGISTER_SHARE
    strips = ceil_div(chunks, max(1, int(room / factors.rows)))
    if strips == 1:
        strip(0, count, vector)
    else:
        _strips(code, count, ceil_div(chunks, strips) * code.holds(vector), vector, strip)


def _strips(
    code: Code,
    count: Number,
    width: int,
    vector: Vector,
    strip: Callable[[Number, int, Vector], None],
) -> None:
    """A loop of them. The last may overlap the one before."""
    with code.loop("side", 0, count, width) as start:
        overlaps = not is_multiple(count, width)
        if overlaps:
            code.append(ir.Let("first_side", "smaller", start, count - width))
        strip(variable("first_side") if overlaps else start, width, vector)
