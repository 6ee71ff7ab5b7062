"""How much of a function's frame a compiler may fill with spilled registers.

No rule says what a compiler spills, so this counts the things that compilers were seen to spill,
and gives each a weight. The weights cover gcc and clang on 6,900 random rows, with a margin.
tests/budgets/test_stated_stack.py tries other rows, and `build` checks every one.
"""

from collections import Counter
from collections.abc import Iterator
from math import sqrt

from einsmith.model.dtypes import F32, F64
from einsmith.plan.ir import steps as ir
from einsmith.plan.ir.liveness import most_alive
from einsmith.plan.ir.numbers import Number, Poly

Count = tuple[str, int]  # a key of the weights, and how many of that there are

# Bytes of stack for each of these. A compiler may keep all of them alive at one time.
PER_ITEM = {
    "lanes loaded": 6,  # one by one, and all before the first is inserted
    "complex bytes compared": 1.8,  # a complex min or max takes several masks and shuffles
}
# Bytes of stack for the square root of each count, since the slots of these are used again.
PER_ROOT = {
    "plain bytes loaded": 10,  # by a product of reals, whose tile is cut to fit the registers
    "other bytes loaded": 56,  # conversions and other operators need registers of their own
    "k-packs loaded": 200,  # from two or four places each
    "SSA values": 140,  # in straight-line code
    "epilogues of floats": 160,  # their ops and their operands
    "other epilogues": 350,  # requantising takes many registers
    "lanes stored": 200,  # some compilers copy the whole vector to the stack for each
    "addresses": 180,  # those with a run-time stride are worked out ahead of the loops
    "pointers": 120,  # into the operands, which may live through the loops around them
    "scalar sums": 380,  # unless they are of reals, the compiler may vectorise their loops
    "strided scalar sums": 1500,  # it then works out an address for each lane
}
FEW_VALUES = 32  # alive at one time, which the weights above cover


def spilled(body: ir.Block) -> int:
    counts = Counter[str]()
    for kind, count in _counts(body, False):
        counts[kind] += count
    items = sum(weight * counts[kind] for kind, weight in PER_ITEM.items())
    roots = sum(int(weight * sqrt(counts[kind])) for kind, weight in PER_ROOT.items())
    blocks = (block for step in ir.walk(body) for block in ir.blocks_of(step))
    return int(items) + roots + max(map(_beyond_registers, blocks), default=0)


def _beyond_registers(block: ir.Block) -> int:
    """The bytes of straight-line code's values that are alive at one time, and cannot all fit."""
    sizes = [_bytes(step.value.type) for step in block if isinstance(step, ir.Define)]
    if len(sizes) <= FEW_VALUES:
        return 0
    return max(0, most_alive(block) - FEW_VALUES) * max(sizes)


def _counts(block: ir.Block, looped: bool) -> Iterator[Count]:
    for step in block:
        match step:
            case ir.Tile():
                yield from _of_sum(step)
                yield from _of_stores(step)
            case ir.Define(expression=x):
                yield "SSA values", 1
                yield "addresses", isinstance(x, ir.Load) and _varies(x.offset)
            case ir.StoreValue():
                lanes = step.value.type.lanes if step.epilogue.write == "lanes" else 0
                yield _of_epilogue(step.epilogue, step.value.type, 1)
                yield "lanes stored", lanes
                yield "addresses", max(lanes, 1) * _varies(step.index, step.stride)
            case ir.Bind():
                yield "pointers", looped
        for inner in ir.blocks_of(step):
            yield from _counts(inner, looped or isinstance(step, ir.Loop | ir.SplitLoop))


def _of_sum(tile: ir.Tile) -> Iterator[Count]:
    vector, columns = ir.Vector(tile.work, tile.columns[0].width), len(tile.columns)
    size, terms = _bytes(vector), sum(map(_terms, tile.body))
    plain = (
        tile.work in (F32, F64)
        and (tile.operation, tile.reduction) == ("mul", "add")
        and all(load.form in ("splat", "vector", "stored") for load in tile.loads)
    )
    strided = [_varies(load.row, load.column, load.step, load.lane) for load in tile.loads]
    for load, varies in zip(tile.loads, strided, strict=True):
        loads = load.values(tile.rows, columns) * (1 if load.step is None else terms)
        lanes = vector.lanes if load.form == "lanes" else 0
        yield "plain bytes loaded" if plain else "other bytes loaded", loads * size
        yield "k-packs loaded", loads * (load.form in ("zip", "pack"))
        yield "lanes loaded", loads * lanes
        yield "addresses", loads * max(lanes, 1) * varies
    if tile.work.kind == "complex" and {tile.operation, tile.reduction} & {"min", "max"}:
        yield "complex bytes compared", tile.rows * columns * terms * size
    if not vector.width and any(
        isinstance(step, ir.Loop | ir.SplitLoop) for step in ir.walk(tile.body)
    ):
        yield "scalar sums", not plain
        yield "strided scalar sums", any(strided)


def _of_stores(tile: ir.Tile) -> Iterator[Count]:
    vector, cells = ir.Vector(tile.work, tile.columns[0].width), tile.rows * len(tile.columns)
    for store in (step for step in tile.stores if isinstance(step, ir.StoreTile)):
        lanes = vector.lanes if store.epilogue.write == "lanes" else 0
        yield _of_epilogue(store.epilogue, vector, cells)
        yield "lanes stored", cells * lanes
        yield "addresses", cells * max(lanes, 1) * _varies(store.row, store.stride)


def _of_epilogue(epilogue: ir.Epilogue, vector: ir.Vector, cells: int) -> Count:
    kind = "epilogues of floats" if vector.dtype.kind == "float" else "other epilogues"
    return kind, cells * (len(epilogue.epilogue_ops) + len(epilogue.epilogue_operands))


def _terms(step: ir.Step) -> int:
    """The terms of a sum in the code of a step, once the compiler has unrolled it as told."""
    times = max(1, step.unroll) if isinstance(step, ir.Loop | ir.SplitLoop) else 1
    blocks = [sum(map(_terms, block)) for block in ir.blocks_of(step)] or [
        isinstance(step, ir.Term)
    ]
    return blocks[0] * times + sum(blocks[1:])


def _bytes(vector: ir.Vector) -> int:
    return vector.width or max(4, vector.dtype.size)


def _varies(*numbers: ir.Subscript | Number | None) -> bool:
    return any(isinstance(number, Poly) for number in numbers)
