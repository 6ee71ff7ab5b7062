"""Give each operand its axes, from the indices that it is used with and the row's `shapes`."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from einsmith.model import formula as model
from einsmith.model.formula import Element, Expression, Formula, Lookup, Statement, Subscript
from einsmith.model.sizes import Size
from einsmith.read import matrices, reach
from einsmith.read.entry import Entry
from einsmith.read.formulas.implied import unused_name
from einsmith.read.formulas.leaves import as_lookup
from einsmith.read.limits import MAX_SIZE
from einsmith.read.named_sizes import NAME, NamedSizes
from einsmith.read.wording import counted

Axes = tuple[str | int, ...]


def uses_by_operand(formula: Formula) -> dict[str, list[Element]]:
    """In the order in which they are written. Those of a matrix function's result count as its
    argument's."""
    found: dict[str, list[Element]] = {}
    results = {s.target.operand: s for s in formula.matrix_statements}
    for statement in (s for s in formula.statements if not isinstance(s, model.MatrixStatement)):
        written = (
            () if isinstance(statement, model.Requirement) else model.elements(statement.target)
        )
        for use in (*written, *model.elements(statement.value)):
            made = results.get(use.operand)
            meant = (
                (y for x in matrices.as_written(use, made) for y in model.elements(x))
                if made
                else (use,)
            )
            for element in meant:
                found.setdefault(element.operand, []).append(element)
    return found


def subscripts_by_axis(uses: Iterable[Element]) -> list[tuple[Subscript, ...]]:
    axes = zip(*(use.subscripts for use in uses), strict=True)
    return [tuple(x for x in axis if x is not matrices.OPEN) for axis in axes]


def plain_indices(subscripts: Iterable[Subscript]) -> list[str]:
    return list(dict.fromkeys(filter(None, (x.plain for x in subscripts))))


def read_shapes(
    entry: Entry | None, uses: Mapping[str, Sequence[Element]], named: NamedSizes
) -> dict[str, Axes]:
    shapes: dict[str, Axes] = {}
    for name, child in entry.by_operand(uses, 'x = [32, "w"]').items() if entry else ():
        axes = tuple(x for item in child.items() if (x := _axis(item, named)) is not None)
        rank = len(uses[name][0].subscripts)
        if len(child.items()) != rank:
            child.error(f"the shape {name} = {child} should have {counted(rank, 'extent')}")
        elif len(axes) == rank:
            shapes[name] = axes
    return shapes


def _axis(entry: Entry, named: NamedSizes) -> str | int | None:
    value = entry.value
    if type(value) is int and 0 <= value <= MAX_SIZE:
        return value
    if isinstance(value, str) and NAME.fullmatch(name := value.strip()):
        return named.value(name) if name in named else name
    entry.error(
        f"the shape of {entry.key} has {entry} for an extent; write a whole number, or a name "
        'to which sizes gives a number, "?" or a link'
    )
    return None


def linked(names: Sequence[str], equal: Iterable[Collection[str]]) -> dict[str, Size]:
    """Run-time sizes for `names`. Of those that must be `equal`, the first is the argument."""
    leaders = {x: x for x in names}
    for group in equal:
        merged = {leaders[x] for x in group}
        first = min(merged, key=names.index, default="")
        leaders = {x: first if leader in merged else leader for x, leader in leaders.items()}
    return {x: Size(0, leader) for x, leader in leaders.items()}


@dataclass
class Shaper:
    entry: Entry  # at which to report
    sizes: dict[str, Size]  # those of the row's own kernel
    named: NamedSizes  # those of the library that the row does not hide
    derived: dict[str, Size] = field(default_factory=dict)  # names that the table lacks

    def axes(self, name: str, uses: Sequence[Element], is_bound: bool = False) -> Axes:
        """For an operand that `shapes` leaves out. One in a bound is as long as all its subscripts
        need, so that `ptr[r]..ptr[r+1]` gives it one more than `r`."""
        by_axis = enumerate(subscripts_by_axis(uses))
        return tuple(self._axis(name, axis, subscripts, is_bound) for axis, subscripts in by_axis)

    def blocks(self, formula: Formula) -> set[Element]:
        """The elements, such as `F[a, b+3]`, that have a shorter index than the statement that
        wrote their operand whole. With plain indices alone that is more likely a mistake, so it
        takes a write to a matrix that started from no array, as the identity does."""
        found, whole, seen = set[Element](), dict[str, Statement](), set[str]()
        for statement in formula.statements:
            target = statement.target
            for use in (*model.elements(statement.value), target):
                if first := whole.get(use.operand):
                    is_blank = not any(x.indices for x in model.elements(first.value))
                    may_be_part = isinstance(use, Lookup) or (use is target and is_blank)
                    found.update([use] * (may_be_part and self._is_shorter(use, first.target)))
                elif use is target and use.operand not in seen and type(statement) is Statement:
                    whole |= {} if isinstance(use, Lookup) else {use.operand: statement}
                seen.add(use.operand)
        return found

    def _is_shorter(self, part: Element, whole: Element) -> bool:
        pairs = zip(part.subscripts, whole.indices, strict=True)
        sizes = [(self.sizes.get(x.plain), self.sizes[y]) for x, y in pairs if x.plain]
        unequal = [(a, b) for a, b in sizes if a != b]
        fixed = all(a and not (a.follows or b.follows) and a.offset < b.offset for a, b in unequal)
        return bool(unequal) and fixed

    def size_letter(self, letter: str, like: str | int) -> None:
        """Give a letter that the table lacks the extent of an axis."""
        self.sizes[letter] = self.derived[letter] = self.extent(like)

    def extent(self, axis: str | int) -> Size:
        return self.sizes[axis] if isinstance(axis, str) else Size(axis)

    def require_equal(self, first: str | int, other: str | int, reason: str) -> None:
        a, b = self.extent(first), self.extent(other)
        if a == b:
            return
        if not all(isinstance(x, str) and x not in self.derived for x in (first, other)):
            self.entry.error(f"{reason}, but they are {a} and {b}; make them equal in shapes")
        elif not (a.follows or b.follows):
            self.entry.error(f"{reason}, but {first} = {a} and {other} = {b}; make them equal")
        else:
            # Where both follow one size, a link from either to the other might close a circle.
            leader = a.follows if a.follows == b.follows else first
            links = (f'{x} = "{leader}"' for x in (first, other) if x != leader)
            self.entry.error(f"{reason}; link their sizes, as in {' and '.join(links)}")

    def sliced(self, formula: Formula, axes: Mapping[str, Axes]) -> Formula:
        """With a Lookup for each element whose indices do not span its operand's shape."""

        def spans(x: Element) -> bool:
            return list(map(self.extent, x.indices)) == list(map(self.extent, axes[x.operand]))

        def element(x: Element) -> Element:
            for index in x.index_operands if isinstance(x, Lookup) else ():
                if not spans(index):
                    self.entry.error(f"the index operand {index} must have its indices' shape")
            return x if isinstance(x, Lookup) or spans(x) else as_lookup(x)

        def bound(x: Subscript) -> Subscript:
            return x.with_leaves(lambda leaf: leaf if isinstance(leaf, str) else element(leaf))

        def change(x: Expression) -> Expression:
            if isinstance(x, model.Fold):
                ranges = (model.Bounds(letter, bound(a), bound(b)) for letter, a, b in x.ranges)
                return replace(x, ranges=tuple(ranges))
            if isinstance(x, model.Position):
                return replace(x, subscript=bound(x.subscript))
            return element(x) if isinstance(x, Element) else x

        def statement(old: Statement) -> Statement:
            value = model.rewritten(old.value, change)
            assert isinstance(value, model.Fold)
            return replace(old, target=element(old.target), value=value)

        return replace(formula, statements=tuple(map(statement, formula.statements)))

    def leaving(self, uses: Iterable[Element], axes: Axes) -> Iterator[int]:
        """The axes that a subscript with no index operand can leave."""
        for axis, subscripts in enumerate(subscripts_by_axis(uses)):
            static = filter(reach.is_static, subscripts)
            if not all(reach.stays_inside(x, self.extent(axes[axis]), self.sizes) for x in static):
                yield axis

    def _axis(
        self, name: str, axis: int, subscripts: Sequence[Subscript], is_bound: bool
    ) -> str | int:
        plain = plain_indices(subscripts)
        if plain and not (is_bound and any(not x.plain for x in subscripts)):
            for other in plain[1:]:
                reason = f"{name} has both {plain[0]} and {other} on its axis {axis}"
                self.require_equal(plain[0], other, reason)
            return plain[0]
        least = [reach.is_static(x) and reach.least_extent(x, self.sizes) for x in subscripts]
        extents = [x for x in least if x]
        if len(extents) < len(least) or len({x.follows for x in extents}) != 1:
            self.entry.error(
                f"the extent of axis {axis} of {name} does not follow from its subscript; "
                f"give its axes, as in shapes = {{ {name} = [...] }}"
            )
            return 0
        extent = max(extents, key=lambda x: x.offset)
        if not extent.follows:
            return extent.offset
        key = unused_name(name, set(self.sizes))
        self.sizes[key] = self.derived[key] = extent
        return key
