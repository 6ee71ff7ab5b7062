"""A random formula as a row of a table, with its sizes, layouts and files."""

import json
import random
from math import prod

import numpy as np

from formulas.drawing import BATCH, Drawing, kind_of
from formulas.expressions import Reduction, lines, uses, walk

SMALL = [1, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9, 12, 13, 16, 17, 24, 33]
LARGE = [67, 130, 259, 600, 1100]  # past registers, scratch and caches
MOST_TERMS = 3_000_000
MOST_HELD = 20_000  # elements of what is written or known, along its fixed sizes


def inline(value):
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{k} = {inline(v)}" for k, v in value.items()) + " }"
    return json.dumps(value)


class Row:
    DRAWING = Drawing
    TOLERANCE = 64  # in roundings of a result's magnitude

    def __init__(self, seed, number, functions=False):
        self.name, self.rng = f"r{seed}_{number}", random.Random(f"{seed} {number}")
        self.numbers = np.random.default_rng([seed, number])
        self.drawing = self.DRAWING(self.rng, functions)
        self.statements = self.drawing.statements
        self.formula = "\n".join(lines(self.statements))
        in_order = [x for s in self.statements for x in (s.target, *uses(s)) if x]
        self.operands = {x.name: self.drawing.operands[x.name] for x in in_order}
        self.letters = self._letters()
        self.leaders = {kind_of(x): x for x in reversed(self.letters)}
        self._link()
        self.fixed = {}
        drawn = self.draw_sizes()
        self.fixed = {k: drawn[x] for k, x in self.leaders.items() if self.drawing.is_fixed(x)}
        self.known = {x.name: self._known(x) for x in self.operands.values() if self._is_known(x)}
        for operand in self.operands.values():
            if operand.role in ("input", "output") and operand.kinds and self.rng.random() < 0.2:
                self._stride(operand)
        self.threads = self.rng.random() < 0.15

    def _letters(self):
        sides = [
            *(x for s in self.statements for x in uses(s)),
            *(s.target for s in self.statements),
        ]
        return list(dict.fromkeys("".join(x.letters for x in sides)))

    def _link(self):
        """Perhaps make one kind's size follow another's."""
        kinds = [k for k in self.leaders if k in self.drawing.run_time and k != BATCH]
        self.follows = {kinds[0]: kinds[1]} if kinds[1:] and self.rng.random() < 0.5 else {}

    def _nests(self):
        for statement in self.statements:
            for term in statement.parts:
                outer = {*getattr(statement.target, "letters", ""), *term.letters}
                inner = (x.letter for x in walk(term) if isinstance(x, Reduction))
                yield [*outer, *inner]

    def _draw_size(self, kind):
        return self.rng.choice(LARGE if self.rng.random() < 0.2 else SMALL)

    def draw_sizes(self, zero=False):
        """A size for each letter. With `zero`, one that is given at run time is 0."""
        free = [k for k in self.leaders if k not in self.fixed and k not in self.follows]
        sizes = {k: self._draw_size(k) for k in free}
        if zero and free:
            sizes[self.rng.choice(free)] = 0
        written = [x for x in self.operands.values() if x.role != "input" or x.structured]
        while True:
            every = self.fixed | sizes | {k: sizes[other] + 1 for k, other in self.follows.items()}
            held = (prod(every[k] for k in x.kinds if self.drawing.is_fixed(k)) for x in written)
            terms = max(prod(max(every[kind_of(x)], 1) for x in nest) for nest in self._nests())
            if (terms <= MOST_TERMS and max(held) <= MOST_HELD) or max(
                sizes.values(), default=0
            ) < 2:
                return {x: every[kind_of(x)] for x in self.letters}
            kind = self.rng.choice(free)
            sizes[kind] -= sizes[kind] // 3 or sizes[kind] > 1

    def small_numbers(self, shape, dtype):
        low = 0 if dtype[0] == "u" else -3
        real, imaginary = self.numbers.integers(low, 4, (2, *shape))
        return np.asarray(real + 1j * imaginary if dtype[0] == "c" else real)

    def shape(self, operand, sizes):
        return [sizes[self.leaders[kind]] for kind in operand.kinds]

    def values(self, operand, sizes):
        return self.small_numbers(self.shape(operand, sizes), operand.dtype)

    def keeps_old_outputs(self):
        """Whether it may leave or read some of an output that a statement overwrites."""
        return False

    def _is_known(self, operand):
        return operand.role == "constant" or operand.structured

    def _known(self, operand):
        """A constant, or a structure with NaN for what is read."""
        shape = [self.fixed[kind] for kind in operand.kinds]
        values = self.small_numbers(shape, operand.dtype) * 1.0
        if operand.structured:
            values[self.numbers.random(shape) < 0.7] = np.nan
        values[self.numbers.random(shape) >= self.rng.choice([0, 0.05, 0.2, 0.2, 0.5, 1, 1])] = 0
        return values

    def _stride(self, operand):
        axis = self.rng.choice([0, self.rng.randrange(len(operand.kinds))])
        inner = operand.kinds[axis + 1 :]
        if all(kind in self.fixed for kind in inner) and self.rng.random() < 0.5:
            operand.strides[axis] = prod(self.fixed[k] for k in inner) + self.rng.choice([0, 1, 5])
        else:
            operand.strides[axis] = "?"

    def _size(self, letter):
        kind = kind_of(letter)
        if kind in self.fixed:
            return self.fixed[kind]
        if letter != self.leaders[kind]:
            return self.leaders[kind]
        return f"{self.leaders[self.follows[kind]]}+1" if kind in self.follows else "?"

    @property
    def size_arguments(self):
        return [x for x in self.letters if self._size(x) == "?"]

    @property
    def parameters(self):
        operands = self.operands.values()
        read = [x for x in operands if x.role in ("input", "scalar")]
        return read + [x for x in operands if x.role == "output"]

    def _keys(self):
        operands = self.operands.values()
        files = {name: f"{self.name}_{name}.npy" for name in self.known}
        return {
            "types": {x.name: x.dtype for x in operands},
            "sizes": {x: self._size(x) for x in self.letters},
            "constants": {x.name: files[x.name] for x in operands if x.role == "constant"},
            "structure": {x.name: files[x.name] for x in operands if x.structured},
            "symmetric": [x.name for x in operands if x.symmetric],
            "strides": {x.name: x.strides for x in operands if x.strides},
            "threads": self.threads,
        }

    def write(self, folder):
        """Save its files, and return its text."""
        for name, values in self.known.items():
            np.save(folder / f"{self.name}_{name}.npy", values)
        keys = [f"{key} = {inline(value)}" for key, value in self._keys().items() if value]
        return "\n".join(
            [f"[kernel.{self.name}]", f'formula = """\n{self.formula}\n"""', *keys, ""]
        )
