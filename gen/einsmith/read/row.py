"""Read one `[kernel.NAME]`."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from einsmith.model.formula import Element, Formula
from einsmith.model.intermediates import may_need_scratch
from einsmith.model.kernel import Kernel, Options
from einsmith.model.matrices import MATRIX_FUNCTIONS
from einsmith.quantise.grids import UnfitError
from einsmith.quantise.lower import exact_kernel
from einsmith.quantise.operands import Quantisation
from einsmith.read import keys, matrices, shapes
from einsmith.read.arguments import check_types, read_args
from einsmith.read.data.files import DataFiles
from einsmith.read.entry import Entry
from einsmith.read.family import Family, read_sizes
from einsmith.read.formulas.reader import read_formula
from einsmith.read.formulas.source import pointed
from einsmith.read.library import Row
from einsmith.read.limits import MAX_POINTER_BITS, oversized
from einsmith.read.meaning import Meaning
from einsmith.read.named_sizes import NamedSizes
from einsmith.read.operands import described
from einsmith.read.options import read_options
from einsmith.read.patterns import pattern_meaning, read_pattern
from einsmith.read.quantisation import read_quantisation
from einsmith.read.strides import overlapping
from einsmith.read.symmetry import check_writes, mirrored_operands
from einsmith.read.warnings import read_allow, row_warnings
from einsmith.read.warnings.subject import Subject
from einsmith.rules import RuleSet


@dataclass(frozen=True)
class Draft:
    """What could be read of a row. Its family is not expanded yet, as it may be too large."""

    entry: Entry
    family: Family | None = None
    kernel: Kernel | None = None
    meaning: Meaning | None = None
    allowed: frozenset[str] = frozenset()
    quantisation: Quantisation | None = None

    def expand(self, strict: bool) -> Row | None:
        if self.kernel is None or self.family is None or self.meaning is None:
            return None
        members = tuple(
            replace(self.kernel, name=self.kernel.name + suffix, sizes=sizes)
            for suffix, sizes in self.family.members()
        )
        written = (replace(x, may_borrow=may_need_scratch(x)) for x in (self.kernel, *members))
        try:
            kernel, *rest = (exact_kernel(x, self.quantisation) for x in written)
        except UnfitError as error:
            self.entry.error(str(error))
            return None
        fields = self.entry.children()
        if args := read_args(fields.get("args"), kernel):  # which now has its run-time scales
            kernel, *rest = (replace(x, args=args) for x in (kernel, *rest))
        subject = Subject(self.entry, self.meaning, self.kernel, members)
        warnings = row_warnings(subject, self.allowed, strict)
        row = Row(kernel, tuple(rest), self.entry.place, warnings)
        if cause := oversized(row.kernels, MAX_POINTER_BITS):
            fields.get("sizes", self.entry).error(cause)
        elif cause := matrices.misfit_member(members):
            fields["sizes"].error(cause)
        elif "strides" in fields and (cause := overlapping(row.kernels)):
            fields["strides"].error(cause)
        return row


def read_row(
    entry: Entry, rules: RuleSet | None, options: Options, files: DataFiles, named: NamedSizes
) -> Draft:
    """Check every key that can be checked, whichever others are wrong."""
    if not entry.is_section():
        return Draft(entry)
    fields = entry.fields(keys.ROW, keys.REFUSED_IN_ROW)
    options = read_options(fields, options)
    threads = "threads" in fields and fields["threads"].flag()
    allowed = read_allow(fields)
    meaning, letters = _meaning(entry, fields, rules)
    if meaning is None:
        return Draft(entry, read_sizes(fields.get("sizes"), letters, named))
    before = len(entry.problems)
    quantisation = read_quantisation(fields, meaning, files)
    sound = len(entry.problems) == before
    family, kernel = _sized(entry, fields, meaning, files, named)
    kernel = replace(kernel, threads=threads, options=options) if kernel and sound else None
    return Draft(entry, family, kernel, meaning, allowed, quantisation)


def _meaning(
    entry: Entry, fields: Mapping[str, Entry], rules: RuleSet | None
) -> tuple[Meaning | None, Sequence[str] | None]:
    """Also a pattern's letters, which may be known though its types are wrong."""
    if "formula" not in fields and not entry.has_misspelt("formula"):
        entry.require("pattern", "mk,kn->mn")
    entry.require("types", "f32")
    if not check_types(fields):
        fields = {key: value for key, value in fields.items() if key != "types"}
    if "formula" in fields:
        if "pattern" in fields:
            fields["formula"].error("a row has a pattern or a formula, not both; remove one")
            return None, None
        return read_formula(fields, rules, _size_names(fields)), None
    pattern = read_pattern(fields["pattern"]) if "pattern" in fields else None
    letters = tuple(dict.fromkeys("".join(pattern.inputs))) if pattern else None
    return pattern_meaning(pattern, fields, rules), letters


def _size_names(fields: Mapping[str, Entry]) -> set[str]:
    groups = fields["sizes"].items() if "sizes" in fields else ()
    return {x for group in groups for x in group.children()}


def _sized(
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
    if len(entry.problems) > before:
        return None, None
    if "sizes" in fields:
        family = read_sizes(fields["sizes"], names, named, owner)
    else:
        square = [s for s in formula.matrix_statements if MATRIX_FUNCTIONS[s.function].is_square]
        squares = {*mirrored_operands(fields, uses), *(s.matrix.operand for s in square)}
        equal = _equal_sizes(uses, given, squares)
        family = Family((shapes.linked(names, ([renamed.get(x, x) for x in xs] for xs in equal)),))
    if family is None:
        return None, None
    own = family.entry()
    family = family.extended({new: own[old] for new, old in renamed.items()})
    shaper = shapes.Shaper(fields.get("sizes", fields[owner]), family.entry(), visible)
    bounds = _in_bounds(formula)
    axes = {x: given[x] if x in given else shaper.axes(x, uses[x], x in bounds) for x in uses}
    if len(entry.problems) == before and formula.matrix_statements:
        axes |= _of_matrix_functions(fields["formula"], meaning, axes, shaper)
    if len(entry.problems) > before:
        return family, None
    formula = shaper.sliced(formula, axes) if given or bounds else formula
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
            cause = f"a subscript can leave the result of this {made.function}; give it a let"
        if cause:
            at = meaning.written[meaning.formula.statements.index(made)].target.at
            line, cause = pointed(entry, at, cause)
            entry.problems.add(entry.path, cause, line)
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
