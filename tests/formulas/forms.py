"""More nodes for expressions.py: subscripts, ranges, selections, matrix functions and require."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from formulas.expressions import Assignment, Reduction, Use, letters_of, spread

IDENTITIES = {
    "add": 0,
    "mean": 0,
    "max": -np.inf,
    "min": np.inf,
    "argmax": -np.inf,
    "argmin": np.inf,
}


@dataclass
class Subscript:
    """Python's arithmetic with `/` for `//`. It may read the index operands in `parts`."""

    text: str
    letters: str
    parts: tuple = ()

    def __str__(self):
        return self.text

    def value(self, world):
        grids = dict(zip(self.letters, np.ix_(*map(world.range, self.letters)), strict=True))
        arrays = {x.name: world.arrays[x.name].astype(int) for x in self.parts}
        return np.asarray(eval(self.text.replace("/", "//"), grids | arrays)), self.letters


class Indexed(Use):
    """An element with any subscripts. Outside its shape it reads as `FILL`."""

    FILL = 2

    def __init__(self, name, subscripts):
        super().__init__(name, letters_of(subscripts))
        self.parts = tuple(subscripts)

    def __str__(self):
        return f"{self.name}[{', '.join(map(str, self.parts))}]"

    def places(self, world):
        """Which of its elements lie inside the operand, and where those are."""
        places = [spread(x.value(world), self.letters, world) for x in self.parts]
        extents = world.arrays[self.name].shape
        inside = np.all([(x >= 0) & (x < n) for x, n in zip(places, extents, strict=True)], axis=0)
        return inside, tuple(x[inside] for x in places)

    def value(self, world):
        inside, places = self.places(world)
        found = np.full(inside.shape, self.FILL, world.dtype)
        found[inside] = world.held(world.arrays[self.name][places])
        return found, self.letters


class Scatter(Assignment):
    """A statement whose target is Indexed. What it writes outside is dropped."""

    def run(self, world):
        terms = replace(self, sign="=").value(world)
        inside, places = self.target.places(world)
        array = world.arrays[self.target.name] = world.held(world.arrays[self.target.name])
        if self.sign == "=":
            array[places] = terms[inside]
        else:
            np.add.at(array, places, terms[inside])


@dataclass
class Form:
    """Anything elementwise. `bound` gives its magnitude from those of its parts."""

    text: str  # with {} for each part
    parts: tuple
    function: Callable
    bound: Callable = lambda *parts: sum(parts) + 1

    @property
    def letters(self):
        return letters_of(self.parts)

    def __str__(self):
        return self.text.format(*self.parts)

    def value(self, world):
        arrays = [spread(x.value(world), self.letters, world) for x in self.parts]
        if world.magnitudes:
            return world.held(self.bound(*map(abs, arrays))), self.letters
        return world.held(self.function(*arrays)), self.letters


class Ranged(Reduction):
    """Its parts are the body and perhaps two bounds. It may be an argmax or a softmax too."""

    @property
    def letters(self):
        others = letters_of(self.parts).replace(self.letter, "")
        return others + self.letter * (self.reduction == "softmax")

    def __str__(self):
        body, *bounds = self.parts
        limits = " in {}..{}".format(*bounds) if bounds else ""
        return f"{self.reduction}({self.letter}{limits}: {body})"

    def value(self, world):
        inner, axes = world.over(self.letter), self.letters.replace(self.letter, "") + self.letter
        array, *bounds = (spread(x.value(inner), axes, inner) for x in self.parts)
        index = inner.range(self.letter)
        inside = (
            (bounds[0] <= index) & (index < bounds[1]) if bounds else np.full(array.shape, True)
        )
        return world.held(self._of(array, inside, world.magnitudes)), self.letters

    def _of(self, array, inside, magnitudes):
        how = self.reduction
        if how == "softmax":
            powers = np.exp(array) * inside
            return inside * 4 if magnitudes else powers / powers.sum(-1, keepdims=True)
        if how.startswith("arg"):
            if magnitudes or not array.size:
                return np.full(array.shape[:-1], array.shape[-1])
            return getattr(np, how)(np.where(inside, array.real, IDENTITIES[how]), axis=-1)
        if magnitudes or how == "add":
            return np.sum(array, axis=-1, where=inside)
        if how == "mean":
            return np.mean(array, axis=-1, where=inside)
        opposite = np.min if how == "max" else np.max
        return getattr(np, how)(array, axis=-1, where=inside, initial=opposite(array, initial=0))


def _hermitian(matrices):
    return np.tril(matrices) + np.tril(matrices, -1).conj().swapaxes(-1, -2)


def _upper_factor(matrices):
    factor = np.linalg.qr(matrices, "r")
    return factor / np.sign(np.diagonal(factor, 0, -2, -1).real)[..., None]


MATRIX_FUNCTIONS = {
    "inv": np.linalg.inv,
    "det": np.linalg.det,
    "pinv": np.linalg.pinv,
    "qr_r": _upper_factor,
    "inv_spd": lambda x: np.linalg.inv(_hermitian(x)),
    "inv_lower": lambda x: np.linalg.inv(np.tril(x)),
    "inv_upper": lambda x: np.linalg.inv(np.triu(x)),
    "chol": lambda x: np.linalg.cholesky(_hermitian(x)),
}


@dataclass
class OfMatrix(Use):
    """A function of matrices that are well conditioned, and whose norms are near 1."""

    function: str = ""

    def __str__(self):
        return f"{self.function}({self.name})[{','.join(self.letters)}]"

    def value(self, world):
        matrices = world.held(world.arrays[self.name])
        if not world.magnitudes:
            found = MATRIX_FUNCTIONS[self.function](matrices)
        else:
            *batch, rows, columns = matrices.shape
            result = {"det": (), "qr_r": (columns, columns)}.get(self.function, (columns, rows))
            found = np.full((*batch, *result), 2 + matrices.sum(-1).max(initial=0))
        return world.held(found[world.slices(self.letters)]), self.letters


@dataclass
class Require:
    parts: tuple  # of one condition, which has no rounding error
    loops: tuple = ()
    target = None

    def __str__(self):
        return f"require {self.parts[0]}"

    def holds(self, world):
        return self.parts[0].value(world)[0].all()
