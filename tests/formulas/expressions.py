"""Formulas as trees that give both their text and, by NumPy alone, their value.

A value is an array and the letters of its axes. In a `World` of magnitudes, it is instead a bound
on every partial result, which scales the rounding error.
"""

import math
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import groupby
from typing import NamedTuple

import numpy as np

OPS = {"add": np.add, "sub": np.subtract, "max": np.maximum, "min": np.minimum}
OPS |= {"and": np.bitwise_and, "or": np.bitwise_or, "lt": np.less, "ge": np.greater_equal}
NOT_IN_NUMPY = {
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "erf": np.vectorize(math.erf, otypes="d"),
}
REDUCTIONS = {"add": np.sum, "mean": np.mean, "max": np.max, "min": np.min}


@dataclass
class World:
    arrays: dict
    extents: dict
    dtype: np.dtype  # integers wrap in it; floats are worked in double precision
    magnitudes: bool = False
    turns: dict = field(default_factory=dict)  # the value of each loop's letter

    @property
    def sizes(self):
        """Within its loop, a letter has an axis of one element."""
        return self.extents | dict.fromkeys(self.turns, 1)

    def slices(self, letters):
        turns = self.turns
        return tuple(slice(turns[x], turns[x] + 1) if x in turns else slice(None) for x in letters)

    def range(self, letter):
        return np.arange(self.extents[letter])[self.slices(letter)]

    def over(self, letter):
        """Within a reduction, whose letter hides a loop's."""
        return replace(self, turns={x: turn for x, turn in self.turns.items() if x != letter})

    def held(self, array):
        return np.asarray(array).astype(self.dtype)


def letters_of(nodes):
    return "".join(dict.fromkeys("".join(node.letters for node in nodes)))


def spread(value, letters, world):
    """`value` as an array with exactly these axes."""
    array, own = value
    kept = "".join(x for x in letters if x in own)
    array = np.einsum(f"{own}->{kept}", array)
    array = array.reshape([world.sizes[x] if x in own else 1 for x in letters])
    return np.broadcast_to(array, [world.sizes[x] for x in letters])


@dataclass
class Use:
    name: str
    letters: str
    is_scalar: bool = False
    parts = ()

    def __str__(self):
        return self.name if self.is_scalar else f"{self.name}[{','.join(self.letters)}]"

    def value(self, world):
        return world.held(world.arrays[self.name][world.slices(self.letters)]), self.letters


@dataclass
class Number:
    number: float
    letters = ""
    parts = ()

    def __str__(self):
        return str(self.number)

    def value(self, world):
        return world.held(self.number), ""


@dataclass
class Op:
    op: str
    parts: tuple

    @property
    def letters(self):
        return letters_of(self.parts)

    def __str__(self):
        if sign := {"add": " + ", "sub": " - "}.get(self.op):
            return f"({sign.join(map(str, self.parts))})"
        return f"{self.op}({', '.join(map(str, self.parts))})"

    def value(self, world):
        arrays = [spread(x.value(world), self.letters, world) for x in self.parts]
        if world.magnitudes:
            return sum(arrays) + (self.op in ("lt", "ge")), self.letters
        found = np.conj(*arrays) if self.op == "conj" else reduce(OPS[self.op], arrays)
        return world.held(found), self.letters


class Call(Op):
    """An elementwise function, which passes on little more than its arguments' errors."""

    def value(self, world):
        arrays = [spread(x.value(world), self.letters, world) for x in self.parts]
        if world.magnitudes:
            return sum(arrays) + 1, self.letters
        function = NOT_IN_NUMPY.get(self.op) or getattr(np, self.op)
        return world.held(function(*arrays)), self.letters


@dataclass
class Product:
    parts: tuple

    @property
    def letters(self):
        return letters_of(self.parts)

    def __str__(self):
        return " * ".join(map(str, self.parts))

    def value(self, world, kept=None):
        """Summed over the letters that are not `kept`."""
        letters = "".join(x for x in self.letters if kept is None or x in kept)
        arrays, terms = zip(*(x.value(world) for x in self.parts), strict=True)
        wide = [x.astype(np.int64) if x.dtype.kind in "iu" else x for x in arrays]
        return world.held(np.einsum(f"{','.join(terms)}->{letters}", *wide)), letters


@dataclass
class Reduction:
    reduction: str
    letter: str
    parts: tuple  # of one

    @property
    def letters(self):
        return letters_of(self.parts).replace(self.letter, "")

    def __str__(self):
        return f"{self.reduction}({self.letter}: {self.parts[0]})"

    def value(self, world):
        world = world.over(self.letter)
        array = spread(self.parts[0].value(world), self.letters + self.letter, world)
        reduction = "max" if world.magnitudes and self.reduction == "min" else self.reduction
        return world.held(REDUCTIONS[reduction](array, axis=-1)), self.letters


class Loop(NamedTuple):
    letter: str
    reverse: bool
    number: int  # which tells it from others

    def __str__(self):
        return f"for {self.letter}{' reversed' * self.reverse} {{"


@dataclass
class Assignment:
    target: Use
    sign: str  # =, += or -=
    terms: list  # of a sign, 1 or -1, and a Product
    declares: bool = False
    loops: tuple = ()  # those around it

    @property
    def parts(self):
        return tuple(term for _, term in self.terms)

    def __str__(self):
        right = " ".join(f"{'+' if sign > 0 else '-'} {term}" for sign, term in self.terms)
        return f"{'let ' * self.declares}{self.target} {self.sign} {right.removeprefix('+ ')}"

    def value(self, world):
        letters = self.target.letters
        total = 0 if self.sign == "=" else self.target.value(world)[0]
        for sign, term in self.terms:
            array = spread(term.value(world, letters), letters, world)
            is_added = world.magnitudes or (sign > 0) != (self.sign == "-=")
            total = world.held(total + array if is_added else total - array)
        return total

    def run(self, world):
        new = world.held(world.arrays[self.target.name])
        new[world.slices(self.target.letters)] = self.value(world)
        world.arrays[self.target.name] = new


def in_turn(statements, world, depth=0):
    """Each statement each time that it runs, with the world of that turn."""
    for loops, group in groupby(statements, lambda x: x.loops[depth : depth + 1]):
        body = list(group)
        if not loops:
            yield from ((statement, world) for statement in body)
            continue
        letter, reverse, _ = loops[0]
        for turn in range(world.extents[letter])[:: -1 if reverse else 1]:
            yield from in_turn(body, replace(world, turns=world.turns | {letter: turn}), depth + 1)


def lines(statements, depth=0):
    for loops, group in groupby(statements, lambda x: x.loops[depth : depth + 1]):
        if loops:
            yield from (str(loops[0]), *(f"  {x}" for x in lines(group, depth + 1)), "}")
        else:
            yield from map(str, group)


def walk(node):
    yield node
    for part in node.parts:
        yield from walk(part)


def uses(node):
    return [x for x in walk(node) if isinstance(x, Use)]
