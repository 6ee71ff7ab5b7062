"""Names that are not what they seem: a number, an index's value, or a value that is needed."""

from collections.abc import Iterator

from einsmith.model.arithmetic import COMPARISONS
from einsmith.model.ranges import limits
from einsmith.read.formulas import syntax
from einsmith.read.formulas.syntax import Apply, Use
from einsmith.read.warnings.subject import Findings, Subject

# By name in lower case: what it seems to be, and how to write that among floats and
# among other numbers.
_NONFINITE = dict.fromkeys(("inf", "infty", "infinity"), ("infinity", "inf()", "f32(inf())"))
_NONFINITE["nan"] = ("NaN", "(0/0)", "f32(0/0)")


def nonfinite_scalars(subject: Subject) -> Findings:
    first = {use.name: use for use in reversed(list(_reads(subject)))}
    dtypes = {x.operand: x.dtype for x in subject.kernel.formula.reads}
    for name in (x.name for x in subject.kernel.operands if x.role == "scalar"):
        if name.lower() not in _NONFINITE or name not in dtypes:
            continue
        (number, spelling, converted), dtype = _NONFINITE[name.lower()], dtypes[name]
        if dtype.kind == "float":
            remedy = f"for that, write {spelling}"
        elif dtype.kind == "complex" or _is_compared(first[name], subject):
            remedy = f"for that, write {converted}"
        elif dtype.is_integer and number == "infinity":
            least, most = limits(dtype)
            remedy = f"{dtype} has none, so write {most} for {name} and {least} for -{name}"
        else:
            remedy = f"{dtype} has none, so write a number"
        if _is_in_types(name, subject):
            remedy += f", and take {name} out of types"
        cause = f"{name} is a scalar argument that the caller passes, not {number}"
        yield first[name].at, f"{cause}; {remedy}"


def _is_compared(use: Use, subject: Subject) -> bool:
    """Whether it is a side of a comparison, which may be of floats in a statement of any dtype."""
    nodes = (x for statement in subject.meaning.written for x in syntax.walk(*statement.terms))
    sides = (y for x in nodes if isinstance(x, Apply) and x.op in COMPARISONS for y in x.arguments)
    return any(syntax.unsigned(side)[0] == use for side in sides)


def _is_in_types(name: str, subject: Subject) -> bool:
    types = subject.entry.children()["types"]
    return name in types.children() or (isinstance(types.value, str) and "," in types.value)


def scalars_named_as_indices(subject: Subject) -> Findings:
    for statement in subject.meaning.written:
        for term in statement.terms:
            indices = {*syntax.free(statement.target), *syntax.free(term)}
            for use in syntax.uses(term):
                if use.name in indices and subject.kernel.by_name[use.name].role == "scalar":
                    cause = f"this {use.name} is a scalar argument, not the index's value"
                    yield use.at, f"{cause}; for that, write index({use.name})"


def unused_temporaries(subject: Subject) -> Findings:
    read = {use.name for use in _reads(subject)}
    for statement in subject.meaning.written:
        if statement.declares and not statement.implied_by and statement.target.name not in read:
            target = statement.target
            yield target.at, f"the temporary {target.name} is never read; remove what writes it"


def _reads(subject: Subject) -> Iterator[Use]:
    return (use for s in subject.meaning.written for use in syntax.uses(*s.terms))
