"""Names that are not what they seem: a number, an index's value, or a value that is needed."""

from collections.abc import Iterator

from einsmith.model.dtypes import Dtype
from einsmith.read.formulas import syntax
from einsmith.read.formulas.syntax import Use
from einsmith.read.quantised.operands import limits
from einsmith.read.warnings.subject import Findings, Subject

# By name in lower case: what it seems to be, and the quotient of floats that is that.
_NONFINITE = {
    "inf": ("infinity", "(1/0)"),
    "infty": ("infinity", "(1/0)"),
    "infinity": ("infinity", "(1/0)"),
    "nan": ("NaN", "(0/0)"),
}


def nonfinite_scalars(subject: Subject) -> Findings:
    first = {use.name: use for use in reversed(list(_reads(subject)))}
    for operand in subject.kernel.operands:
        if operand.role == "scalar" and (known := _NONFINITE.get(operand.name.lower())):
            name, (number, quotient) = operand.name, known
            remedy = _in_place_of(number, quotient, operand.dtype)
            if _is_in_types(name, subject):
                remedy += f", and take {name} out of types"
            cause = f"{name} is a scalar argument that the caller passes, not {number}"
            yield first[name].at, f"{cause}; {remedy}"


def _in_place_of(number: str, quotient: str, dtype: Dtype) -> str:
    if dtype.kind == "float":
        return f"for that, write {quotient}"
    if dtype.is_integer and number == "infinity":
        least, most = limits(dtype)
        return f"{dtype} has none, so write {most} or {least}"
    return f"write a number of {dtype}"


def _is_in_types(name: str, subject: Subject) -> bool:
    types = subject.entry.children()["types"]
    return name in types.children() or (isinstance(types.value, str) and "," in types.value)


def scalars_named_as_indices(subject: Subject) -> Findings:
    for statement in subject.meaning.written:
        for term in statement.terms:
            indices = {*syntax.free(statement.target), *syntax.free(term)}
            for use in syntax.uses(term):
                if use.name in indices and subject.kernel.by_name[use.name].role == "scalar":
                    yield use.at, f"this {use.name} is a scalar argument, not the index's value"


def unused_temporaries(subject: Subject) -> Findings:
    read = {use.name for use in _reads(subject)}
    for statement in subject.meaning.written:
        if statement.declares and statement.target.name not in read:
            yield statement.target.at, f"the temporary {statement.target.name} is never read"


def _reads(subject: Subject) -> Iterator[Use]:
    return (use for s in subject.meaning.written for use in syntax.uses(*s.terms))
