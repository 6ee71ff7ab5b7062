"""Read one `[kernel.NAME]`."""

from dataclasses import dataclass, replace

from einsmith.model.arithmetic import COMPARISONS, OPS, REDUCTIONS
from einsmith.model.contraction import Contraction
from einsmith.model.dtypes import Dtype
from einsmith.model.kernel import Kernel
from einsmith.read import keys
from einsmith.read.dtypes import find_dtype, unknown_dtype
from einsmith.read.entry import Entry
from einsmith.read.family import Family
from einsmith.read.library import Row
from einsmith.read.limits import MAX_OPERANDS, MAX_POINTER_BITS, MAX_RANK, oversized
from einsmith.read.sizes import read_sizes
from einsmith.read.wording import counted
from einsmith.rules import RuleError, RuleSet
from einsmith.rules.pattern import Pattern, parse


@dataclass(frozen=True)
class Draft:
    """What could be read of a row. Its family is not expanded yet, as it may be too large."""

    entry: Entry
    family: Family | None = None
    kernel: Kernel | None = None
    explicit_result: bool = False

    def expand(self) -> Row | None:
        if self.kernel is None or self.family is None:
            return None
        members = tuple(
            replace(self.kernel, name=self.kernel.name + suffix, sizes=sizes)
            for suffix, sizes in self.family.members()
        )
        row = Row(self.kernel, members, self.entry.place, self.explicit_result)
        if cause := oversized(row.kernels, MAX_POINTER_BITS):
            self.entry.children()["sizes"].error(cause)
        return row


def read_row(entry: Entry, rules: RuleSet | None) -> Draft:
    """Check every key that can be checked, whichever others are wrong."""
    if not entry.is_section():
        return Draft(entry)
    fields = entry.fields(keys.ROW, keys.REFUSED_IN_ROW)
    if "formula" not in entry.children():
        entry.require("pattern", "mk,kn->mn")
    entry.require("types", "f32")
    pattern = _pattern(fields["pattern"]) if "pattern" in fields else None
    letters = tuple(dict.fromkeys("".join(pattern.inputs))) if pattern else None
    family = read_sizes(fields.get("sizes"), letters)
    types = _types(fields["types"], pattern) if "types" in fields else None
    op = _op(fields["op"], pattern) if "op" in fields else "mul"
    reduction = fields["reduce"].choice("reduction", REDUCTIONS) if "reduce" in fields else "add"
    accumulate = "accumulate" in fields and fields["accumulate"].flag()
    threads = "threads" in fields and fields["threads"].flag()
    if not (rules and pattern and types and op and reduction):
        return Draft(entry, family)

    inputs, result = types
    if (op, reduction) == ("mul", "add") and not result and inputs[1:]:
        result = find_dtype(str(fields["types"].value))  # one dtype stands for a product's too
    contracts = any(x not in pattern.output for term in pattern.inputs for x in term)
    try:
        arithmetic = rules.resolve(op, reduction, inputs, result, contracts)
    except RuleError as error:
        fields["types"].error(f"types = {fields['types']}: {error}")
        return Draft(entry, family)
    if family is None:
        return Draft(entry)
    how = Contraction.of_pattern(pattern.inputs, pattern.output, inputs, arithmetic, accumulate)
    kernel = replace(Kernel.of(entry.key, how, family.entry()), threads=threads)
    return Draft(entry, family, kernel, result is not None)


def _pattern(entry: Entry) -> Pattern | None:
    text = entry.text("mk,kn->mn")
    if text is None:
        return None
    try:
        return _parse(text)
    except RuleError as error:
        entry.error(f"pattern = {entry}: {error}")
        return None


def _parse(text: str) -> Pattern:
    if not text.strip():
        raise RuleError('it is empty; write one such as "mk,kn->mn"')
    if "..." in text or "\N{HORIZONTAL ELLIPSIS}" in text:
        raise RuleError(
            'a row has a fixed rank, so "..." has no meaning; give each axis a letter, '
            'as in "bmk,bkn->bmn", or use [dispatch]'
        )
    if (count := text.partition("->")[0].count(",") + 1) > MAX_OPERANDS:
        raise RuleError(
            f"{count:,} input operands are over the limit of {MAX_OPERANDS}; split the row in two"
        )
    pattern = parse(text)
    if (rank := max(map(len, (*pattern.inputs, pattern.output)))) > MAX_RANK:
        raise RuleError(
            f"an operand has rank {rank:,}, over the limit of {MAX_RANK}; "
            "use one letter for axes that always go together"
        )
    return pattern


def _types(entry: Entry, pattern: Pattern | None) -> tuple[tuple[Dtype, ...], Dtype | None] | None:
    """The dtype of each input, and that of the result if it is given."""
    if isinstance(entry.value, dict):
        entry.error(
            "types by operand name are not supported by this version of einsmith; "
            'list them in order, as in "i8,i8->i32"'
        )
        return None
    text = entry.text("f32,f32->f32")
    if text is None:
        return None
    left, arrow, right = text.partition("->")
    inputs, results = left.split(","), [right] if arrow else []
    words = inputs + results
    if not all(map(str.strip, words)) or "," in right or "->" in right:
        entry.error(
            f"types = {entry} is malformed; write a dtype for each input, then -> and one for "
            'the result, as in "f32,f32->f32", or just "f32"'
        )
        return None
    found = [dtype for word in words if (dtype := find_dtype(word))]
    for word in dict.fromkeys(words):
        if not find_dtype(word):
            entry.error(unknown_dtype(word))
    if pattern is None:
        return None
    count = len(pattern.inputs)
    if len(words) > 1 and len(inputs) != count:
        first, last = find_dtype(words[0]) or "f32", find_dtype(words[-1]) or "f32"
        example = ",".join([str(first)] * count) + (f"->{last}" if arrow else "")
        entry.error(
            f"types = {entry} has {counted(len(inputs), 'input')}, but the pattern has "
            f'{counted(count, "input operand")}; give a dtype for each, as in "{example}"'
        )
        return None
    if len(found) < len(words):
        return None
    if len(words) == 1:
        return tuple(found * count), None
    return tuple(found[:count]), found[-1] if arrow else None


def _op(entry: Entry, pattern: Pattern | None) -> str | None:
    op = entry.choice("op", OPS)
    if pattern is None or op is None:
        return op
    count = len(pattern.inputs)
    if count == 1 and op != "mul":
        advice = f'did you mean reduce = "{op}"?' if op in REDUCTIONS else "remove it"
    elif count > 2 and op in COMPARISONS:
        advice = "use a row for each comparison"
    else:
        return op
    entry.error(f"op = {entry} takes 2 inputs, but the pattern has {count}; {advice}")
    return None
