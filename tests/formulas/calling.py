"""Build rows as a shared library, call them through ctypes, and compare them with NumPy."""

import ctypes
from itertools import islice

import numpy as np

from formulas.expressions import World, in_turn, uses

STORED = {"bf16": "u2", "f16": "f2", "f32": "f4", "f64": "f8", "c64": "c8", "c128": "c16"}
STORED |= {f"{sign}{8 * size}": f"{sign}{size}" for sign in "iu" for size in (1, 2, 4, 8)}
ES_ERROR_REQUIRE = 10
OVERFLOWS = 1e36
POISON = 0xFF  # makes NaN of every float


def mirrored(array):
    return np.where(np.tri(array.shape[-1], dtype=bool), array, array.swapaxes(-1, -2))


def by_value(number, dtype):
    if dtype[0] != "c":
        return np.ctypeslib.as_ctypes_type(STORED[dtype])(number.item())
    part = ctypes.c_float if dtype == "c64" else ctypes.c_double
    pair = type("Pair", (ctypes.Structure,), {"_fields_": [("re", part), ("im", part)]})
    return pair(number.real, number.imag)


class Passed:
    """An array in its row's layout, amid poison."""

    def __init__(self, operand, shape, rng):
        dtype, strides, dense = np.dtype(STORED[operand.dtype]), [], 1
        for axis in reversed(range(len(shape))):
            stride = operand.strides.get(axis, dense)
            strides.insert(0, dense + rng.choice([0, 1, 7]) if stride == "?" else stride)
            dense = strides[0] * shape[axis]
        self.operand = operand
        self.arguments = [strides[axis] for axis, x in operand.strides.items() if x == "?"]
        self.bytes = np.full((dense + 64) * dtype.itemsize, POISON, np.uint8)
        steps = [x * dtype.itemsize for x in strides]
        self.array = np.ndarray(shape, dtype, self.bytes, 31 * dtype.itemsize, steps)

    def put(self, values, where=True):
        if self.operand.dtype == "bf16":
            values = values.astype("f4").view("u4") >> 16
        np.copyto(self.array, values, "unsafe", where)

    def is_alone(self):
        """Whether all around its elements is still poison. This spoils them."""
        self.array[...] = self.bytes[: self.array.itemsize].view(self.array.dtype)[0]
        return (self.bytes == POISON).all()


def expected(row, arrays, sizes, magnitudes, steps=None):
    """The arrays after at most so many statements, and how many came before a require failed."""
    working = row.drawing.working
    dtype = {"f": "f8", "c": "c16", "i": STORED[working]}[working[0]]
    if magnitudes:
        arrays, dtype = {name: np.abs(x) for name, x in arrays.items()}, "f8"
    world = World(dict(arrays), sizes, np.dtype(dtype), magnitudes)
    for operand in (x for x in row.operands.values() if x.role == "temporary"):
        world.arrays[operand.name] = np.zeros(row.shape(operand, sizes))
    for step, (statement, turn) in enumerate(islice(in_turn(row.statements, world), steps)):
        if statement.target:
            statement.run(turn)
            if row.operands[name := statement.target.name].symmetric:
                world.arrays[name] = mirrored(world.arrays[name])
        elif not (magnitudes or statement.holds(turn)):
            return world.arrays, step
    return world.arrays, None


def is_unread(row, name, arrays):
    """Whether the old value of an output is never used, or only as `beta * it` with beta 0."""
    for statement in row.statements:
        terms = [x for x in statement.parts if name in {use.name for use in uses(x)}]
        if statement.target.name == name:
            scaled = (
                len(x.parts) == 2
                and x.parts[1] == statement.target
                and getattr(x.parts[0], "is_scalar", False)
                and arrays[x.parts[0].name] == 0
                for x in terms
            )
            return statement.sign == "=" and len(terms) < 2 and all(scaled)
        if terms:
            return False
    return False


def call_and_compare(library, row, sizes):
    arrays, passed = dict(row.known), {}
    for operand in row.parameters:
        values = row.values(operand, sizes)
        if operand.role == "scalar" and row.rng.random() < 0.2:
            values = values * 0
        arrays[operand.name] = mirrored(values) if operand.symmetric else values
    for operand in (x for x in row.parameters if x.role != "scalar"):
        name, values = operand.name, arrays[operand.name]
        passed[name] = Passed(operand, values.shape, row.rng)
        if operand.structured:
            passed[name].put(values, np.isnan(row.known[name]))
            arrays[name] = np.where(np.isnan(row.known[name]), values, row.known[name])
        elif operand.role == "input" or row.keeps_old_outputs() or not is_unread(row, name, arrays):
            passed[name].put(values)
    numbers = [sizes[x] for x in row.size_arguments]
    numbers += [stride for x in passed.values() for stride in x.arguments]
    operands = (
        ctypes.c_void_p(passed[x.name].array.ctypes.data)
        if x.name in passed
        else by_value(arrays[x.name], x.dtype)
        for x in row.parameters
    )
    status = library[f"t_{row.name}"](*operands, *map(ctypes.c_size_t, numbers))

    values, steps = expected(row, arrays, sizes, False)
    scales, _ = expected(row, arrays, sizes, True, steps)
    if not all(statement.target for statement in row.statements):
        assert status == (0 if steps is None else ES_ERROR_REQUIRE), f"{sizes}: status {status}"
    unit = {"f32": 2**-24, "c64": 2**-24, "f64": 2**-53, "c128": 2**-53}.get(row.drawing.working)
    if unit and not all((x < OVERFLOWS).all() for x in scales.values()):
        return  # a recurrence has run away
    for name in (x.name for x in row.parameters if x.role == "output"):
        got, wanted = passed[name].array, values[name]
        right = abs(got - wanted) <= row.TOLERANCE * unit * scales[name] if unit else got == wanted
        if not right.all():
            at = tuple(np.argwhere(~right)[0].tolist())
            raise AssertionError(f"{sizes}: {name}{list(at)} is {got[at]}, and not {wanted[at]}")
        assert passed[name].is_alone(), f"{sizes}: it wrote beside the elements of {name}"


def check(library, row):
    """At several sizes, if it has a choice, and with 0 among them."""
    for trial in range(5 if row.size_arguments else 2):
        with np.errstate(all="ignore"):
            call_and_compare(library, row, row.draw_sizes(zero=trial == 1))
