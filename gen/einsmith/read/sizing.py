"""Give a row's formula its sizes, and its operands their shapes."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from einsmith.model.formula import Element, Formula
from einsmith.model.kernel import Kernel
from einsmith.read import matrices, shapes
from einsmith.read.data.files import DataFiles
from einsmith.read.entry import Entry
from einsmith.read.family import Family, read_sizes
from einsmith.read.formulas.source import report
from einsmith.read.meaning import Meaning
from einsmith.read.named_sizes import NamedSizes
from einsmith.read.operands import described
from einsmith.read.symmetry import check_writes, mirrored_operands


def reserved_sizes(fields: Mapping[str, Entry]) -> set[str]:
    """The names in `sizes` and `shapes`, which the reader must not give to letters of its own."""
    given = fields["shapes"].children().values() if "shapes" in fields else ()
    return _size_names(fields) | {str(x.value).strip() for shape in given for x in shape.items()}


def _size_names(fields: Mapping[str, Entry]) -> set[str]:
    groups = fields["sizes"].items() if "sizes" in fields else ()
    return {x for group in groups for x in group.children()}


def sized_kernel(
    entry: Entry, fields: Mapping[str, Entry], meaning: Meaning, files: DataFiles, named: NamedSizes
) -> tuple[Family | None, Kernel | None]:
    before = len(entry.problems)
    formula, renamed = meaning.formula, meaning.renamed
    uses = shapes.uses_by_operand(formula)
    hidden = matrices.hidden_letters(formula)
    indices = [renamed.get(x, x) for x in formula.indices if x not in hidden]
    visible = named.hidden_by({*indices, *_size_names(fields)})
    given = shapes.read_shapes(fields.get("shapes"), uses, visible)
    in_shapes = (x for axes in given.values() for x in axes if isinstance(x, str))
    names = list(dict.fromkeys((*indices, *in_shapes)))
    owner = "formula" if "formula" in fields else "pattern"
    if len(entry.problems) == before:
        for made, cause in matrices.open_extents(formula, uses, given):
            report(fields["formula"], meaning.place_of(made), cause)
    if len(entry.problems) > before:
        return None, None
    if "sizes" in fields:
        family = read_sizes(fields["sizes"], names, named, owner)
    else:
        square = mirrored_operands(fields, uses)
        equal = (*_equal_sizes(uses, given, square), *matrices.equal_sizes(formula, uses, given))
        family = Family((shapes.linked(names, ([renamed.get(x, x) for x in xs] for xs in equal)),))
    if family is None:
        return None, None
    own = family.entry()
    family = family.extended({new: own[old] for new, old in renamed.items()})
    shaper = shapes.Shaper(fields.get("sizes", fields[owner]), family.entry(), visible)
    bounds = _in_bounds(formula)
    axes: dict[str, shapes.Axes] = {x.name: () for x in meaning.operands}  # a require's has none
    blocks = shaper.blocks(formula)
    for name in uses:
        spanning = [x for x in uses[name] if x not in blocks]
        axes[name] = given[name] if name in given else shaper.axes(name, spanning, name in bounds)
    if len(entry.problems) == before and formula.matrix_statements:
        axes |= _of_matrix_functions(fields["formula"], meaning, axes, shaper)
    if len(entry.problems) > before:
        return family, None
    formula = shaper.sliced(formula, axes) if given or bounds or blocks else formula
    operands = [replace(x, axes=axes[x.name]) for x in meaning.operands]
    complete = described(operands, formula, fields, shaper, files)
    check_writes(fields, formula, meaning.written, complete, shaper)
    if len(entry.problems) > before:
        return family, None
    family = family.extended(shaper.derived)
    return family, Kernel(entry.key, formula, complete, family.entry())


def _in_bounds(formula: Formula) -> set[str]:
    """The operands in the bounds of ranges."""
    return {x.operand for fold in formula.folds for end in fold.bounds for x in end.index_operands}


def _of_matrix_functions(
    entry: Entry, meaning: Meaning, axes: Mapping[str, shapes.Axes], shaper: shapes.Shaper
) -> Iterator[tuple[str, shapes.Axes]]:
    """The axes of their results. This gives their letters sizes, and checks those."""
    for made in meaning.formula.matrix_statements:
        for letter, axis in matrices.letter_axes(made):
            shaper.size_letter(letter, axes[made.matrix.operand][axis])
        name, cause = made.target.operand, matrices.misfit(made, *map(shaper.extent, made.axes))
        reads = [x for x in meaning.formula.reads if x.operand == name]
        if not cause and list(shaper.leaving(reads, made.target.indices)):
            shape = " x ".join(str(shaper.extent(x)) for x in made.target.indices)
            cause = (
                f"a subscript can leave the result of this {made.function}, which is {shape}; "
                "make the sizes agree, or give the result a let and that a fill"
            )
        if cause:
            report(entry, meaning.place_of(made), cause)
        yield name, made.target.indices


def _equal_sizes(
    uses: Mapping[str, Sequence[Element]], given: Mapping[str, shapes.Axes], square: Collection[str]
) -> Iterator[list[str]]:
    """The groups of indices that share an axis, or the last two axes of a `square` operand."""
    for name, elements in uses.items():
        if name in given:
            by_axis = [[x] if isinstance(x, str) else [] for x in given[name]]
        else:
            by_axis = list(map(shapes.plain_indices, shapes.subscripts_by_axis(elements)))
        yield from by_axis
        if name in square:
            yield [x for indices in by_axis[-2:] for x in indices]
