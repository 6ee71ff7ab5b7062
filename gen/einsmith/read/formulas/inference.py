"""Give a dtype to each name that `types` leaves out."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from einsmith.model.arithmetic import COMPARISONS, OPS
from einsmith.model.dtypes import BOOL, BY_NAME, C64, F32, I32, Dtype
from einsmith.model.functions import FUNCTIONS, LINEAR, PARTS
from einsmith.read.formulas import syntax
from einsmith.read.formulas.roles import Names
from einsmith.read.formulas.syntax import Apply, Assignment, FormulaError, Node, Number, Reduce, Use
from einsmith.rules import RuleError, RuleSet

_KINDS = ("bool", "uint", "int", "float", "complex")  # each has values that those before it lack


def all_of(dtype: Dtype, names: Names) -> dict[str, Dtype]:
    """What one dtype stands for. Index operands are i32, or that integer if they are values too."""
    found = {
        name: dtype.working if role in ("scalar", "temporary") else dtype
        for name, role in names.roles.items()
        if name in names.values and name not in names.implied
    }
    return found if dtype.is_integer else found | dict.fromkeys(names.indexing, I32)


def completed(
    given: Mapping[str, Dtype], statements: Sequence[Assignment], names: Names, rules: RuleSet
) -> dict[str, Dtype]:
    """A dtype for every name, or else a FormulaError."""
    known = dict.fromkeys(names.indexing - names.values, I32) | dict(given)
    known |= {name: BOOL for name, cause in names.implied.items() if cause == "require"}
    for name in names.having("input"):
        if name not in known:
            example = I32 if name in names.indexing else F32
            raise _unknown(names.first[name], "only results can be inferred", example)
        if name in names.indexing and not known[name].is_integer:
            cause = f"the index operand {name} is {known[name]}; give it an integer dtype"
            raise FormulaError(names.first[name].at, cause)
    # What the rules make of each right side. A temporary would rather suit its readers.
    natural = dict(known)
    for statement in statements:
        name = statement.target.name
        if name not in natural and (found := _value(statement, natural, rules)):
            natural[name] = found
    for name in names.having("output"):
        if name not in natural:
            raise _unknown(names.first[name], f"the {rules.name} rules give it none")
        known[name] = natural[name]
    temporaries = [s.target.name for s in reversed(statements) if s.declares]
    for name in (*temporaries, *names.having("scalar")):
        if name not in known:
            wanted = {x for s in statements for x in _wanted(name, s, natural | known, rules)}
            if name in names.implied:
                wanted = {_of_matrix_function(name, natural, wanted, names, rules)}
            if not wanted and name in natural:
                wanted = {natural[name].working}
            if len(wanted) != 1:
                choices = " and as ".join(sorted(map(str, wanted)))
                reason = f"it is read as {choices}" if wanted else "nothing implies one"
                raise _unknown(names.first[name], reason)
            known[name] = wanted.pop()
    return known


def _of_matrix_function(
    name: str, natural: Mapping[str, Dtype], wanted: set[Dtype], names: Names, rules: RuleSet
) -> Dtype:
    """It computes where its matrix and the statements that read it meet, so never narrower."""
    own = [natural[name].working] if name in natural else []
    dtypes = [*own, *sorted(wanted, key=str)]
    inexact, function = [x for x in dtypes if x.is_inexact], names.implied[name]
    if found := promoted(inexact, rules):
        return found
    if inexact:
        met = " and ".join(dict.fromkeys(map(str, inexact)))
        cause = f"this {function} meets {met}, which the {rules.name} rules do not mix"
    else:
        given = "".join(f", not {x}" for x in dtypes[:1])
        cause = f"{function} can only take floats and complex numbers{given}"
    raise FormulaError(names.first[name].at, cause)


def stored_dtypes(nodes: Iterable[Node], known: Mapping[str, Dtype]) -> Iterator[Dtype]:
    """Those of the operands and conversions in `nodes`."""
    for node in nodes:
        if isinstance(node, Use) and node.name in known:
            yield known[node.name]
        elif isinstance(node, Apply) and node.op in BY_NAME:
            yield BY_NAME[node.op]
        else:
            inside = stored_dtypes(syntax.value_children(node), known)
            yield from (x.part for x in inside) if _is_part(node) else inside


def _is_part(node: Node) -> bool:
    return isinstance(node, Apply) and node.op in PARTS


def argument_dtype(
    call: Apply, working: Dtype, known: Mapping[str, Dtype], rules: RuleSet
) -> Dtype:
    """The type in which a function computes, where its statement computes in `working`.

    It is that of the arguments if converting them first would change what the function means, as
    for the floor of a float among integers. Among complex numbers, a function of reals stays real.
    """
    if call.op in (*LINEAR, "where"):
        return working
    inside = list(stored_dtypes(call.arguments, known))
    if any(isinstance(x, Number) and x.value.imag for x in _outside_parts(call.arguments)):
        inside += [C64, working]
    own = promoted(inside, rules)
    if own and _KINDS.index(own.kind) > _KINDS.index(working.kind):
        takes_both = call.op in PARTS or working.kind in FUNCTIONS[call.op].kinds
        # Complex arguments are refused, but for exp's, whose real parts it has always taken.
        if (own.kind != "complex" and takes_both) or (own.kind == "complex" and call.op != "exp"):
            return own.working
    return working if own and own.kind == "complex" else working.part


def _outside_parts(nodes: Iterable[Node]) -> Iterator[Node]:
    """The nodes and those below them, but for what lies within a part or a conversion."""
    for node in nodes:
        yield node
        if not (_is_part(node) or syntax.is_conversion(node)):
            yield from _outside_parts(syntax.value_children(node))


def promoted(dtypes: Iterable[Dtype], rules: RuleSet) -> Dtype | None:
    """Where the rules have them meet, if anywhere."""
    distinct = list(dict.fromkeys(dtypes))
    if len(distinct) < 2:
        return distinct[0] if distinct else None
    try:
        return rules.resolve("add", "add", distinct).result
    except RuleError:
        return None


def _unknown(use: Use, reason: str, example: Dtype | None = F32) -> FormulaError:
    advice = f', as in {{ {use.name} = "{example}", ... }}' if example else ""
    cause = f"{use.name} has no dtype, and {reason}"
    return FormulaError(use.at, f"{cause}; give types by name, with {use.name} among them{advice}")


def _value(statement: Assignment, known: Mapping[str, Dtype], rules: RuleSet) -> Dtype | None:
    if statement.implied_by:  # a matrix function has its matrix's
        return next(stored_dtypes(statement.terms, known), None)
    left = set(syntax.given_indices(statement))

    def of(node: Node, reduction: str = "add", contracts: bool = False) -> list[Dtype]:
        """Its dtype, or none if it takes that of its neighbours."""
        if syntax.is_index(node):
            return []
        if isinstance(node, Reduce):
            is_softmax = node.reduction == "softmax"
            return of(node.body) if is_softmax else of(node.body, node.reduction, True)
        if isinstance(node, Use) or syntax.is_conversion(node):
            inputs = list(stored_dtypes([node], known))
        else:
            inputs = [x for child in syntax.value_children(node) for x in of(child)]
            inputs = [x.part for x in inputs] if _is_part(node) else inputs
        if isinstance(node, Apply) and node.op == "where":
            inputs = list(filter(None, [promoted(inputs, rules)]))
        op = node.op if isinstance(node, Apply) and node.op in ("+", *OPS) else "mul"
        if not inputs and op in COMPARISONS:
            inputs = [I32] * has_index([node])
        if op != "mul" and len(inputs) == 1:
            inputs *= 2
        op = "add" if op == "+" else op
        return [rules.resolve(op, reduction, inputs, None, contracts).result] if inputs else []

    try:
        terms = [of(x, contracts=not left.issuperset(syntax.free(x))) for x in statement.terms]
    except RuleError as error:
        raise _unknown(statement.target, str(error), None) from None
    found = promoted((x for term in terms for x in term), rules)
    return found or (I32 if has_index(statement.terms) else None)


def has_index(nodes: Iterable[Node]) -> bool:
    """Whether an index takes part in their values."""
    return any(syntax.is_index(x) or has_index(syntax.value_children(x)) for x in nodes)


def _wanted(
    name: str, statement: Assignment, known: Mapping[str, Dtype], rules: RuleSet
) -> Iterator[Dtype]:
    """The types in which the statement reads `name`."""

    def within(node: Node, working: Dtype | None) -> Iterator[Dtype]:
        if isinstance(node, Use) and node.name == name and working:
            yield working.working
        compares = isinstance(node, Apply) and node.op in COMPARISONS and working in (BOOL, None)
        if compares or syntax.is_conversion(node):
            working = promoted(stored_dtypes(syntax.children(node), known), rules)
        elif isinstance(node, Apply) and syntax.is_function(node) and working:
            working = argument_dtype(node, working, known, rules)
        for place, child in enumerate(syntax.children(node)):
            if syntax.is_index(node):
                yield from within(child, own_type(child) or working)
            elif place == 0 and isinstance(node, Apply) and node.op == "where":
                yield from as_condition(child)
            else:
                yield from within(child, working)

    def own_type(node: Node) -> Dtype | None:
        return promoted(stored_dtypes([node], known), rules)

    def as_condition(node: Node) -> Iterator[Dtype]:
        return within(node, BOOL if syntax.is_truth(node) else own_type(node))

    if statement.implied_by == "require":
        yield from as_condition(statement.terms[0])
    elif statement.target.name != name:
        for term in statement.terms:
            yield from within(term, known.get(statement.target.name))
