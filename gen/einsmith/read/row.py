"""Read one `[kernel.NAME]`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from einsmith.model.intermediates import may_need_scratch
from einsmith.model.kernel import Kernel, Options
from einsmith.quantise.grids import UnfitError
from einsmith.quantise.lower import exact_kernel
from einsmith.quantise.operands import Quantisation
from einsmith.read import keys, matrices
from einsmith.read.arguments import check_types, read_args
from einsmith.read.data.files import DataFiles
from einsmith.read.entry import Entry
from einsmith.read.family import Family, read_sizes
from einsmith.read.formulas.reader import read_formula
from einsmith.read.library import Row
from einsmith.read.limits import MAX_POINTER_BITS, oversized
from einsmith.read.meaning import Meaning
from einsmith.read.named_sizes import NamedSizes
from einsmith.read.options import read_options
from einsmith.read.patterns import pattern_meaning, read_pattern
from einsmith.read.quantisation import read_quantisation
from einsmith.read.sizing import reserved_sizes, sized_kernel
from einsmith.read.strides import overlapping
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
        if args := read_args(fields.get("args"), kernel, self.meaning):  # with its run-time scales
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
    family, kernel = sized_kernel(entry, fields, meaning, files, named)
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
        return read_formula(fields, rules, reserved_sizes(fields)), None
    pattern = read_pattern(fields["pattern"]) if "pattern" in fields else None
    letters = tuple(dict.fromkeys("".join(pattern.inputs))) if pattern else None
    return pattern_meaning(pattern, fields, rules), letters
