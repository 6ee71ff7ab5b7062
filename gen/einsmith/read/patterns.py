"""Read a row's `pattern` with its `types`, `op`, `reduce` and `accumulate`."""

from collections.abc import Mapping
from dataclasses import replace

from einsmith.model.arithmetic import COMPARISONS, OPS, REDUCTIONS
from einsmith.model.contraction import Contraction
from einsmith.model.dtypes import F32, Dtype
from einsmith.model.kernel import Kernel
from einsmith.read.dtypes import find_dtype, named_dtypes, ordered_dtypes
from einsmith.read.entry import Entry
from einsmith.read.limits import MAX_OPERANDS, MAX_RANK
from einsmith.read.meaning import Meaning
from einsmith.read.quantisation import is_quantised
from einsmith.read.wording import counted
from einsmith.rules import RuleError, RuleSet
from einsmith.rules.pattern import Pattern, parse

_Types = tuple[tuple[Dtype, ...], Dtype | None]  # of each input, and of the result if it is given


def pattern_meaning(
    pattern: Pattern | None, fields: Mapping[str, Entry], rules: RuleSet | None
) -> Meaning | None:
    """Check every key that can be checked, whichever others are wrong."""
    types = _types(fields["types"], pattern) if "types" in fields else None
    op = _op(fields["op"], pattern) if "op" in fields else "mul"
    reduction = fields["reduce"].choice("reduction", REDUCTIONS) if "reduce" in fields else "add"
    accumulate = "accumulate" in fields and fields["accumulate"].flag()
    if not (rules and pattern and types and op and reduction):
        return None

    inputs, result = types
    if (op, reduction) == ("mul", "add") and not result and inputs[1:]:
        result = find_dtype(str(fields["types"].value))  # one dtype stands for a product's too
    contracts = any(x not in pattern.output for term in pattern.inputs for x in term)
    try:
        arithmetic = rules.resolve(op, reduction, inputs, result, contracts)
        real = (F32,) * len(inputs) if is_quantised(fields) else None
        meant = rules.resolve(op, reduction, real, F32, contracts) if real else arithmetic
    except RuleError as error:
        fields["types"].error(f"types = {fields['types']}: {error}")
        return None
    how = Contraction.of_pattern(pattern.inputs, pattern.output, inputs, arithmetic, accumulate)
    formula = replace(how, arithmetic=meant).formula if real else how.formula
    return Meaning(formula, Kernel.of("", how, {}).operands, result is not None)


def read_pattern(entry: Entry) -> Pattern | None:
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


def _types(entry: Entry, pattern: Pattern | None) -> _Types | None:
    if isinstance(entry.value, dict):
        return _by_name(entry, pattern) if pattern else None
    found = ordered_dtypes(entry)
    if pattern is None or found is None:
        return None
    inputs, results = found
    count, words = len(pattern.inputs), inputs + results
    if len(words) > 1 and len(inputs) != count:
        example = ",".join([str(words[0] or "f32")] * count)
        example += f"->{words[-1] or 'f32'}" if results else ""
        entry.error(
            f"types = {entry} has {counted(len(inputs), 'input')}, but the pattern has "
            f'{counted(count, "input operand")}; give a dtype for each, as in "{example}"'
        )
        return None
    if None in words:
        return None
    known = tuple(filter(None, inputs))
    return known if words[1:] else known * count, results[0] if results else None


def _by_name(entry: Entry, pattern: Pattern) -> _Types | None:
    inputs = [chr(ord("a") + i) for i in range(len(pattern.inputs))]
    given = named_dtypes(entry, [*inputs, "out"])
    if given is None:
        return None
    if missing := [name for name in inputs if name not in given]:
        entry.error(f'types has no dtype for {", ".join(missing)}; add {missing[0]} = "f32" or so')
        return None
    return tuple(given[name] for name in inputs), given.get("out")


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
