"""Read a row's `formula` with its `types`."""

from collections.abc import Collection, Mapping

from einsmith.model.dtypes import F32, Dtype
from einsmith.model.formula import Formula
from einsmith.model.operand import Operand
from einsmith.read.dtypes import find_dtype, named_dtypes, ordered_dtypes
from einsmith.read.entry import Entry
from einsmith.read.formulas import inference, syntax
from einsmith.read.formulas.implied import Letters, with_implied_statements
from einsmith.read.formulas.parser import parse
from einsmith.read.formulas.roles import Names, find_names
from einsmith.read.formulas.source import report
from einsmith.read.formulas.syntax import FormulaError
from einsmith.read.formulas.typed import Typer
from einsmith.read.meaning import Meaning
from einsmith.read.quantisation import is_quantised
from einsmith.read.wording import counted
from einsmith.rules import RuleSet

_OF_PATTERNS = {
    "accumulate": "write += in the formula",
    "op": "write it in the formula, as in max(a[i], b[i])",
    "reduce": "write it in the formula, as in max(k: a[k])",
}


def read_formula(
    fields: Mapping[str, Entry], rules: RuleSet | None, size_names: Collection[str]
) -> Meaning | None:
    entry = fields["formula"]
    for key, advice in _OF_PATTERNS.items():
        if key in fields:
            fields[key].error(f'"{key}" goes with a pattern; {advice}')
    text = entry.text("y[i] = A[i,j] * x[j]")
    if text is None:
        return None
    try:
        return _meaning(text, fields, rules, size_names)
    except FormulaError as error:
        report(entry, error.at, str(error))
        return None


def _meaning(
    text: str, fields: Mapping[str, Entry], rules: RuleSet | None, size_names: Collection[str]
) -> Meaning | None:
    parsed = parse(text)
    nodes = (x for s in parsed.statements for x in syntax.walk(s.target, *s.terms))
    looped = (loop.letter for s in parsed.statements for loop in s.loops)
    letters = Letters({*size_names, *looped, *(x for n in nodes for x in syntax.own_indices(n))})
    written = with_implied_statements(parsed.statements, letters)
    names = find_names(written)
    constants = fields["constants"].children() if "constants" in fields else {}
    given = _given(fields["types"], names, constants) if "types" in fields else None
    if given is None or rules is None:
        return None
    real = names.values - names.indexing if is_quantised(fields) else set()
    real -= {name for name, cause in names.implied.items() if cause == "require"}
    given = {x: F32 for x in names.having("scalar", "temporary") if x in real} | given
    dtypes = inference.completed(given, written, names, rules)
    typer = Typer(rules, names, dtypes | dict.fromkeys(real, F32), letters)
    formula = Formula(tuple(map(typer.statement, written)), parsed.lines)
    operands = tuple(Operand(name, dtypes[name], role, ()) for name, role in names.roles.items())
    explicit_result = all(name in given for name in names.having("output"))
    return Meaning(formula, operands, explicit_result, letters.renamed, written)


def _given(entry: Entry, names: Names, constants: Collection[str]) -> dict[str, Dtype] | None:
    """The dtypes that `types` states."""
    if isinstance(entry.value, dict):
        return named_dtypes(entry, {x: y for x, y in names.roles.items() if x not in names.implied})
    found = ordered_dtypes(entry, several_results=True)
    if found is None or None in (*found[0], *found[1]):
        return None
    if dtype := find_dtype(str(entry.value)):
        return inference.all_of(dtype, names)
    inputs, results = ([x for x in side if x] for side in found)
    read, written = names.having("input", "scalar"), names.having("output")
    if len(inputs) == len(read) and len(results) in (0, 1, len(written)):
        results *= len(written) if len(results) == 1 else 1
        return dict(zip((*read, *written), (*inputs, *results), strict=False))
    also = ", constants included" * bool(constants)
    entry.error(
        f"types = {entry} has {counted(len(inputs), 'input')} and "
        f"{counted(len(results), 'result')}, but the formula reads {', '.join(read) or 'nothing'} "
        f"and writes {', '.join(written)}; give a dtype for each{also}, or give them by name"
    )
    return None
