"""Split a letter throughout a formula, if a subscript divides it evenly.

With `K[t, h/3, d]` and 9 heads, `h` becomes two letters of size 3, and every axis that it spans
becomes two axes of the same memory. The formula is then the one that a user would write by hand, so
fused statements still see that three heads share their keys. `quotients` takes all other divisions.
"""

from dataclasses import dataclass, replace

from einsmith.model.formula import (
    Access,
    Division,
    Element,
    Expression,
    Fold,
    Lookup,
    Position,
    Statement,
    Subscript,
    Term,
    free_indices,
    rewritten,
)
from einsmith.model.kernel import Kernel
from einsmith.model.operand import Operand
from einsmith.model.sizes import Size
from einsmith.plan.lower import subscripts, trees
from einsmith.plan.lower.facts import Facts
from einsmith.plan.lower.subscripts import combined, of


def with_split_letters(kernel: Kernel) -> Kernel:
    """A reproducible row is left alone, since its bits must not depend on what its sizes divide."""
    if kernel.options.reproducible or kernel.formula.matrix_statements:
        return kernel
    written = (x for lookup in kernel.formula.lookups for x in lookup.subscripts)
    found = dict.fromkeys(x for subscript in written for x in subscripts.divisions(subscript))
    for division in sorted(found, key=lambda x: -x.divisor):
        size = kernel.sizes.get(division.dividend.plain or "", Size(0))
        divides = size.offset > division.divisor and size.offset % division.divisor == 0
        if divides and not size.follows and (done := _split(kernel, division)):
            return with_split_letters(done)
    return kernel


def _split(kernel: Kernel, division: Division) -> Kernel | None:
    formula, facts, divisor = kernel.formula, Facts.of(kernel), division.divisor
    axes: dict[tuple[str, int], set[Subscript]] = {}  # the subscripts on each axis of each operand
    for element in (x for statement in formula.statements for x in trees.elements_of(statement)):
        for axis, subscript in enumerate(element.subscripts):
            axes.setdefault((element.operand, axis), set()).add(subscript)
    written = {statement.target.operand for statement in formula.statements}
    letters, size = {*division.dividend.indices}, kernel.sizes[str(division.dividend.plain)]

    def is_spanned(name: str, axis: int) -> bool:
        operand = kernel.by_name[name]
        fixed = all(x.elements is not None for x in operand.strides)
        plain = all(x.plain and kernel.sizes[x.plain] == size for x in axes[name, axis])
        whole = kernel.shape(operand)[axis] == size
        return fixed and plain and whole and not (operand.symmetry or operand.parity)

    # Letters that share an axis of something written have to be split alike.
    left = {
        key: {y for x in own for y in x.indices} for key, own in axes.items() if key[0] in written
    }
    while key := next((key for key, own in left.items() if own & letters), None):
        if not is_spanned(*key):
            return None
        letters |= left.pop(key)
    whole = {loop.letter for statement in formula.statements for loop in statement.loops}
    whole |= {x for node in formula.folds if trees.is_arg_reduction(node) for x in node.summed}
    whole |= {x.letter for node in formula.folds for x in node.ranges}
    whole |= {x for node in formula.folds for bound in node.bounds for x in bound.indices}
    if whole & letters:
        return None
    sizes = Size(size.offset // divisor), Size(divisor)
    parts = {x: tuple(facts.fresh_letter(own, x) for own in sizes) for x in sorted(letters)}
    cut = {
        key for key, own in axes.items() if is_spanned(*key) and all(x.plain in parts for x in own)
    }
    splitter = _Splitter(kernel, parts, divisor, cut, facts.sizes)
    new = replace(formula, statements=tuple(map(splitter.statement, formula.statements)))
    if any({*x.summed} - {*(z for y in x.arguments for z in free_indices(y))} for x in new.folds):
        return None  # no order of contraction has a place for such a letter
    operands = tuple(map(splitter.operand, kernel.operands))
    return replace(kernel, formula=new, operands=operands, sizes=facts.sizes)


@dataclass(frozen=True)
class _Splitter:
    kernel: Kernel
    parts: dict[str, tuple[str, ...]]  # for each letter, its quotient's and its remainder's
    divisor: int
    cut: set[tuple[str, int]]  # the axes that become two, each with its operand
    sizes: dict[str, Size]

    def operand(self, old: Operand) -> Operand:
        def cut_up_to(last: int) -> int:
            return sum((old.name, axis) in self.cut for axis in range(last + 1))

        if not cut_up_to(len(old.axes)):
            return old
        both = next(iter(self.parts.values()))
        axes = tuple(
            y for n, x in enumerate(old.axes) for y in (both if (old.name, n) in self.cut else [x])
        )
        strides = tuple(replace(x, axis=x.axis + cut_up_to(x.axis)) for x in old.strides)
        shape = tuple(x if isinstance(x, int) else self.sizes[x].offset for x in axes)
        return replace(
            old, axes=axes, strides=strides, known=old.known and replace(old.known, shape=shape)
        )

    def statement(self, old: Statement) -> Statement:
        value = trees.as_fold(rewritten(old.value, self._node))
        return replace(old, target=self._element(old.target), value=value)

    def _node(self, old: Expression) -> Expression:
        match old:
            case Access() | Lookup():
                return self._element(old)
            case Position():
                return replace(old, subscript=self._subscript(old.subscript))
            case Fold():
                return replace(
                    old, summed=tuple(y for x in old.summed for y in self.parts.get(x, [x]))
                )
        return old

    def _element(self, old: Element) -> Element:
        if self.parts.keys().isdisjoint(old.indices):
            return old
        new: list[Subscript] = []
        for axis, subscript in enumerate(old.subscripts):
            is_cut = (old.operand, axis) in self.cut
            new += (
                map(of, self.parts[str(subscript.plain)])
                if is_cut
                else [self._subscript(subscript)]
            )
        letters, axes = (
            [x.plain or "" for x in new],
            self.operand(self.kernel.by_name[old.operand]).axes,
        )
        shape = [self.sizes[x] if isinstance(x, str) else Size(x) for x in axes]
        if list(map(self.sizes.get, letters)) == shape and len(set(letters)) == len(letters):
            return Access(old.operand, tuple(letters), old.dtype)
        return Lookup(old.operand, tuple(new), old.dtype)

    def _subscript(self, old: Subscript) -> Subscript:
        return subscripts.with_terms(old, self._term)

    def _term(self, old: Term) -> Subscript:
        if isinstance(old, str):
            outer, inner = self.parts.get(old, ("", ""))
            return combined((of(outer), self.divisor), (of(inner), 1)) if outer else of(old)
        if not isinstance(old, Division):
            return of(self._element(old))
        own = self.parts.get(old.dividend.plain or "")
        if own and old.divisor == self.divisor:
            return of(own[old.remainder])
        if own and self.divisor % old.divisor == 0:
            within = of(replace(old, dividend=of(own[1])))
            return combined(
                (of(own[0]), self.divisor // old.divisor * (not old.remainder)), (within, 1)
            )
        return of(replace(old, dividend=self._subscript(old.dividend)))
