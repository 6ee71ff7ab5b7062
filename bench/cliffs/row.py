"""A row of a table as text, and the same work as separate rows: its steps."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

_NAME = re.compile(r"(?<![\w.])([A-Za-z]\w*)\b([\[(]?)")
_LET = re.compile(r"\blet (\w+)\[([\w,]*)\]")
_WORKING = {"f16": "f32", "bf16": "f32"}


@dataclass(frozen=True)
class Row:
    formula: str  # with "; " between statements
    sizes: Mapping[str, int | str]  # a number, or another size that it equals
    dtype: str  # of every operand that `types` does not name
    run_time: frozenset[str] = frozenset()  # the sizes that are arguments
    types: Mapping[str, str] = field(default_factory=dict)
    shapes: Mapping[str, Sequence[int | str]] = field(default_factory=dict)
    fill: Mapping[str, float] = field(default_factory=dict)
    strides: Mapping[str, Sequence[int]] = field(default_factory=dict)  # axes with a run-time one
    gap: int = 0  # the elements by which each run-time stride exceeds the least
    symmetric: Sequence[str] = ()
    # Other ways to write the formula, with a statement for each call. By default, its own.
    stepwise: Sequence[str] = ()
    positive: bool = False  # whether it needs positive data and heavy diagonals, as it divides
    name: str = "row"
    kind: str = ""

    @property
    def extents(self) -> dict[str, int]:
        return {x: int(self.sizes[self._leader(x)]) for x in self.sizes}

    @property
    def recipes(self) -> list[list["Row"]]:
        """For each way to do the work in separate calls, the rows to call in turn."""
        formulas = self.stepwise or [self.formula] * (";" in self.formula)
        return [self._steps(x, f"{self.name}_way{n}") for n, x in enumerate(formulas)]

    @property
    def keys(self) -> dict[str, object]:
        """The row's keys in a table. Facts about names that the formula lacks are left out."""
        found = _NAME.findall(self.formula)
        arrays = operands(self.formula)
        bare = dict.fromkeys(x for x, bracket in found if not bracket and x != "let")
        shapes = {x: list(self.shapes[x]) for x in arrays if x in self.shapes}
        named = {*bare, *(x for shape in shapes.values() for x in shape)}
        working = [*(x for x in bare if x not in self.sizes), *temporaries(self.formula)]
        types = dict.fromkeys(arrays, self.dtype) | dict.fromkeys(working, self._working)
        types = {x: self.types.get(x, dtype) for x, dtype in types.items()}
        keys = {
            "formula": self.formula,
            "types": types if len(set(types.values())) > 1 else types[arrays[0]],
            "sizes": self._sizes(x for x in self.sizes if x in named),
            "shapes": shapes,
            "fill": {x: self.fill[x] for x in arrays if x in self.fill},
            "strides": {x: dict.fromkeys(y, "?") for x, y in self.strides.items() if x in arrays},
            "symmetric": [x for x in self.symmetric if x in arrays],
        }
        return {key: value for key, value in keys.items() if value}

    @property
    def arguments(self) -> str:
        """The values of its run-time sizes and strides, for people to read."""
        sizes = [f"{x}={size}" for x, size in self.sizes.items() if x in self.run_time]
        return " ".join(sizes + [f"strides padded by {self.gap}"] * bool(self.gap))

    @property
    def line(self) -> str:
        text = f"{self.name} = {_toml(self.keys)}"
        return f"{text}  # {self.arguments}" if self.arguments else text

    @property
    def _working(self) -> str:
        return _WORKING.get(self.dtype, self.dtype)

    def _leader(self, name: str) -> str:
        size = self.sizes[name]
        return self._leader(size) if isinstance(size, str) else name

    def _sizes(self, names: Iterable[str]) -> dict[str, int | str]:
        """Of run-time sizes that are equal, the first is the argument and the others follow it."""
        sizes: dict[str, int | str] = {}
        arguments: dict[str, str] = {}
        for x in names:
            leader = self._leader(x)
            if leader not in self.run_time:
                sizes[x] = self.sizes[leader]
            else:
                sizes[x] = arguments.get(leader, "?")
                arguments.setdefault(leader, x)
        return sizes

    def _steps(self, formula: str, prefix: str) -> list["Row"]:
        held = temporaries(formula)
        types = {**dict.fromkeys(held, self._working), **self.types}
        steps = []
        for number, statement in enumerate(formula.split("; ")):
            # A temporary's shape can't be told from a subscript such as 0 or i+1.
            shapes = {x: axes for x, axes in held.items() if not is_plain(x, statement)}
            own = replace(self, formula=statement.removeprefix("let "), stepwise=(), types=types)
            steps.append(replace(own, shapes={**shapes, **self.shapes}, name=f"{prefix}_{number}"))
        return steps


def operands(formula: str) -> list[str]:
    """The names that take subscripts, in order."""
    return list(dict.fromkeys(x for x, bracket in _NAME.findall(formula) if bracket == "["))


def temporaries(formula: str) -> dict[str, list[str]]:
    """The indices of each `let`."""
    return {name: re.findall(r"\w+", indices) for name, indices in _LET.findall(formula)}


def is_plain(operand: str, formula: str) -> bool:
    """True if every subscript of the operand is a single index."""
    return not re.search(rf"\b{operand}\[(?![A-Za-z,]*\])", formula)


def table(library: str, rows: Iterable[Row]) -> str:
    lines = ["[library]", f'name = "{library}"', "", "[kernel]", *(row.line for row in rows)]
    return "\n".join(lines) + "\n"


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(x)}" for key, x in value.items()) + " }"
    return repr(value) if isinstance(value, float) else json.dumps(value)
