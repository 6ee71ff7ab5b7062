"""Write a function's statements as a row: a pattern where one can say it, or else a formula."""

import re
import string
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, count

from einsmith.importers import toml
from einsmith.importers.imported import Imported
from einsmith.importers.mlir.bodies import Scalar
from einsmith.importers.mlir.formulas import Writer, ordered
from einsmith.importers.mlir.statements import leaves
from einsmith.importers.mlir.types import with_sign
from einsmith.importers.mlir.values import Extent, Statement, Storage, Use
from einsmith.importers.refusal import require
from einsmith.model.arithmetic import COMPARISONS, OPS
from einsmith.model.dtypes import Dtype

Entries = dict[str, toml.Value]


def write_row(name: str, statements: Sequence[Statement], table: Imported) -> None:
    require(statements, "it computes nothing")
    names, dtypes = _operand_names(statements), _operand_dtypes(statements)
    for found in statements:
        if found.reduction:
            dtype = dtypes[found.target.storage]
            agrees = with_sign(dtype, found.reduction.signed) is dtype
            require(agrees, "it reduces into one value both as signed and as unsigned")
    entries = _pattern(statements, names, dtypes) or _formula(statements, names, dtypes)
    entries["constants"] = {
        operand: table.add_constant(name, operand, x.content)
        for x, operand in names.items()
        if x.content
    }
    entries["strides"] = {operand: own for x, operand in names.items() if (own := _strides(x))}
    passed = (
        f"{names[x]} is {_described(x)}"
        for x in _passed(statements, names, str(entries.get("formula", "")))
    )
    table.add(f"kernel.{name}", entries, [", ".join(passed)])


def _described(storage: Storage) -> str:
    """Which argument or result it is. The signature has results in the order of computing."""
    argument, result = storage.argument and f"%{toml.tame(storage.argument[1:])}", storage.result
    if not result or result.count == 1:
        return argument or "returned"
    which = f"result {result.place + 1} of {result.count} (%{toml.tame(result.name[1:])})"
    return f"{argument} and {which}" if argument else which


def _passed(
    statements: Sequence[Statement], names: Mapping[Storage, str], formula: str
) -> list[Storage]:
    """The operands that a caller passes, in the signature's order."""
    written = {found.target.storage for found in statements}
    words = [*re.findall(r"\w+", formula), *names.values()]
    passed = (x for x in names if x.is_passed)
    return sorted(passed, key=lambda x: (x in written, words.index(names[x])))


def _pattern(
    statements: Sequence[Statement], names: Mapping[Storage, str], dtypes: Mapping[Storage, Dtype]
) -> Entries | None:
    found, *others = statements
    result, op = dtypes[found.target.storage], found.value.op
    is_op = op in OPS and op not in COMPARISONS
    factors = _factors(found.value) if is_op else [found.value]
    inputs = [_plain_use(x, found, dtypes) for x in factors]
    uses = [use for use in (*inputs, found.target) if use]
    # The operands come in the order of their names, each once.
    if others or [use.storage for use in uses] != list(names) or None in inputs or len(inputs) > 8:
        return None
    # A pattern rounds a 16-bit float only at the end, which is right for one operation or a sum.
    operations = len(factors) - 1 + bool(found.start)
    if result.working is not result and operations > 1 and not found.summed:
        return None
    letters = _Letters(for_pattern=True)
    loops = letters.of_loops(found)
    accumulates = Writer(found, names, dtypes, loops).accumulates
    signed = found.value.signed if is_op else None
    if (found.start and not accumulates) or with_sign(result, signed) is not result:
        return None
    terms = ["".join(loops[x.loop] for x in use.map if x.loop is not None) for use in uses]
    plain = all(len(term) == len(use.map) for term, use in zip(terms, uses, strict=True))
    if not plain or not set(terms[-1]) <= set("".join(terms[:-1])):
        return None
    entries: Entries = {
        "pattern": f"{','.join(terms[:-1])}->{terms[-1]}",
        "types": f"{','.join(dtypes[use.storage].name for use in uses[:-1])}->{result}",
        "sizes": letters.sizes(),
    }
    if is_op and op != "mul":
        entries["op"] = op
    if found.reduction and found.reduction.op != "add":
        entries["reduce"] = found.reduction.op
    return entries | ({"accumulate": True} if accumulates else {})


def _factors(x: Scalar) -> list[Scalar]:
    """The arguments of an op, and of the same op on its left."""
    left, right = ordered(x)
    return [*(_factors(left) if (left.op, left.signed) == (x.op, x.signed) else [left]), right]


def _plain_use(x: Scalar, found: Statement, dtypes: Mapping[Storage, Dtype]) -> Use | None:
    """The operand that `x` is, if a pattern would convert it just as `x` does."""
    element = x.arguments[0] if x.op == "cast" else x
    if element.op != "element":
        return None
    use = found.uses[int(element.value)]
    dtype = dtypes[use.storage]
    agrees = with_sign(dtype, x.signed) is dtype
    return use if agrees and use.storage.type.container else None


def _formula(
    statements: Sequence[Statement], names: Mapping[Storage, str], dtypes: Mapping[Storage, Dtype]
) -> Entries:
    letters, lines = _Letters(for_pattern=False), []
    shapes: Entries = {}
    fill: Entries = {}
    declared = {x for x in names if x.is_passed}
    for found in statements:
        line = Writer(found, names, dtypes, letters.of_loops(found)).line()
        lines.append(line if found.target.storage in declared else f"let {line}")
        declared.add(found.target.storage)
        for use in found.reads:
            axes = list(zip(use.map, use.storage.extents, strict=True))
            if any(subscript.loop is None for subscript, _ in axes):
                shapes[names[use.storage]] = [
                    letters.of_extent(x) if x.root.value is None else x.root.value for _, x in axes
                ]
            if any(leaves(*axis, found.loops) is None for axis in axes):
                fill[names[use.storage]] = 0
    types = {name: dtypes[x].name for x, name in names.items()}
    return {
        "formula": "\n".join(lines),
        "types": types,
        "sizes": letters.sizes(),
        "shapes": shapes,
        "fill": fill,
    }


def _strides(storage: Storage) -> Entries:
    """By the axis's number. Those that are as if it were dense are left out."""
    found: Entries = {}
    dense: int | None = 1
    axes = enumerate(zip(storage.type.strides or (), storage.type.shape, strict=False))
    for axis, (stride, extent) in reversed(list(axes)):
        if stride is None or stride != dense:
            found[str(axis)] = "?" if stride is None else stride
        dense = None if stride is None or extent is None else stride * extent
    return dict(reversed(found.items())) if storage.is_passed else {}


def _operand_names(statements: Sequence[Statement]) -> dict[Storage, str]:
    """Inputs are a, b, c and so on, outputs out, and temporaries t1, t2 and so on."""
    written = list(dict.fromkeys(found.target.storage for found in statements))
    read = dict.fromkeys(use.storage for found in statements for use in found.reads)
    inputs = [storage for storage in read if storage not in written]
    outputs = [storage for storage in written if storage.is_passed]
    temporaries = [storage for storage in written if storage not in outputs]
    names = dict(zip(inputs, _names("abcdefgh", "in"), strict=False))
    names |= zip(outputs, _names(["out"] * (len(outputs) == 1), "out"), strict=False)
    return names | dict(zip(temporaries, _names([], "t"), strict=False))


def _operand_dtypes(statements: Sequence[Statement]) -> dict[Storage, Dtype]:
    """MLIR's integers have no sign, so each takes that of the first operation that cares."""
    signs: dict[Storage, bool] = {}
    for found in statements:
        last = found.reduction or found.value
        if last.signed is not None and (
            last.op != "cast" or not last.arguments[0].dtype.is_integer
        ):
            signs.setdefault(found.target.storage, last.signed)
        for x in found.scalars:
            for argument in x.arguments if x.signed is not None else ():
                if argument.op == "element":
                    signs.setdefault(found.uses[int(argument.value)].storage, bool(x.signed))
    stored = {x: x.type.dtype for x in _operand_names(statements)}
    return {x: with_sign(dtype, None if x.content else signs.get(x)) for x, dtype in stored.items()}


class _Letters:
    """A name for each size. A statement that has one size twice takes a second, linked name."""

    def __init__(self, for_pattern: bool) -> None:
        first = string.ascii_letters if for_pattern else "ijklmnpqrs"
        self._unused = _names(first, "i")
        self._names: dict[tuple[Extent, int], str] = {}

    def of_loops(self, found: Statement) -> dict[int, str]:
        uses = (*found.reads, found.target)
        loops = dict.fromkeys(loop for use in uses for x in use.map for loop in x.terms)
        seen, names = Counter[Extent](), {}
        for loop in loops:
            root = found.loops[loop].root
            names[loop] = self.of_extent(root, seen[root])
            seen[root] += 1
        return names

    def of_extent(self, extent: Extent, repeat: int = 0) -> str:
        key = extent.root, repeat
        if key not in self._names:
            self._names[key] = next(self._unused)
        return self._names[key]

    def sizes(self) -> dict[str, toml.Value]:
        return {
            name: x.value if x.value is not None else self._names[x, 0] if repeat else "?"
            for (x, repeat), name in self._names.items()
        }


def _names(first: Sequence[str], stem: str) -> Iterator[str]:
    return chain(first, (f"{stem}{number}" for number in count(len(first) + 1)))
