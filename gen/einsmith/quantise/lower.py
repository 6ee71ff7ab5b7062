"""Lower a quantised kernel: match each statement of real numbers to an integer operator."""

from collections.abc import Iterator
from dataclasses import replace

from einsmith.model import formula as model
from einsmith.model.arithmetic import ARG_REDUCTIONS
from einsmith.model.dtypes import F32, I32, I64
from einsmith.model.formula import Access, Element, Expression, Fold, Function, Literal
from einsmith.model.kernel import FastPath, Kernel
from einsmith.quantise import operators
from einsmith.quantise.expressions import converted, fold, reduced, stored
from einsmith.quantise.grids import UnfitError
from einsmith.quantise.operands import Operands, Quantisation, uniform
from einsmith.quantise.products import Product
from einsmith.quantise.requantise import Result

Parts = tuple[str, tuple[str, ...], tuple[Expression, ...]]  # what is done, over which, to what


def exact_kernel(kernel: Kernel, quantisation: Quantisation | None) -> Kernel:
    """The kernel in exact arithmetic on its stored integers. Raises UnfitError if it cannot be."""
    if quantisation is None:
        return kernel
    operands = Operands(kernel, quantisation)
    formula = _formula(kernel.formula, operands)
    fast = _fast_path(kernel.formula, operands)
    used = {x.operand for x in (*formula.reads, *(fast.formula.reads if fast else ()))}
    kept = [x for x in operands.by_name.values() if x.role != "constant" or x.name in used]
    read = [x for x in kept if x.role in ("input", "scalar")]
    others = [x for x in kept if x.role not in ("input", "scalar")]
    ordered = (*read, *operands.run_time, *others)
    return replace(kernel, formula=formula, operands=ordered, sizes=operands.sizes, fast_path=fast)


def _formula(real: model.Formula, operands: Operands) -> model.Formula:
    statements: list[model.Statement] = []
    for statement in real.statements:
        if isinstance(statement, model.MatrixStatement):
            statements += _matrix_statements(statement, operands)
        else:
            statements.append(_statement(statement, operands))
    return model.Formula(tuple(statements), real.lines, real.indices)


def _fast_path(real: model.Formula, operands: Operands) -> FastPath | None:
    """The formula with 32-bit sums, for calls whose run-time sizes keep those from overflow."""
    if not any(size.follows for size in operands.sizes.values()):
        return None
    operands.short_sums = {}
    formula = _formula(real, operands)
    return FastPath(formula, tuple(operands.short_sums.items())) if operands.short_sums else None


def _statement(statement: model.Statement, operands: Operands) -> model.Statement:
    target, dtype = statement.target, operands.dtype(statement.target)
    if not operands.is_integer(target):
        found = product(statement.value, operands) if dtype == I64 else None
        value = stored((found and found.exact()) or _real(statement.value, operands), dtype)
        return replace(statement, target=replace(target, dtype=dtype), value=value)
    if statement.accumulate:
        raise UnfitError(
            f"{target.operand} is rounded once, so use a formula with = and its old value as a term"
        )
    inner, result = _activated(statement.value, Result(operands, target))
    value = _in_integers(inner, result) or result.quantised(converted(_real(inner, operands), F32))
    return replace(statement, target=operands.raw(target), value=value)


def _matrix_statements(made: model.MatrixStatement, operands: Operands) -> list[model.Statement]:
    """A matrix function reads an element as stored, so a quantised one gets an f32 copy first."""
    matrix, before = made.matrix, []
    if matrix.operand in operands.quantisation:
        letters = {x: operands.letter_like(x) for x in made.axes}
        copy = operands.temporary(
            f"{made.target.operand}_argument", (*made.batch, *letters.values())
        )
        subscripts = (*matrix.subscripts[:-2], *copy.subscripts[-2:])
        source: Element = model.Lookup(matrix.operand, subscripts, F32)
        if isinstance(matrix, Access):
            source = Access(matrix.operand, source.indices, F32)
        before = [model.Statement(copy, stored(_real(source, operands), F32), loops=made.loops)]
        matrix = replace(copy, indices=(*made.batch, *made.axes))
    elif operands.is_integer(matrix):
        matrix = operands.raw(matrix)
    else:
        matrix = replace(matrix, dtype=operands.dtype(matrix))
    return [*before, replace(made, value=replace(made.value, arguments=(matrix,)))]


def _real(node: Expression, operands: Operands) -> Expression:
    """The fallback in f32: operands are dequantised, but a sum of products is done first."""
    if isinstance(node, Element):
        if not operands.is_integer(node):
            return converted(replace(node, dtype=operands.dtype(node)), F32)
        steps = converted(operands.centred(node, F32), F32)
        if uniform(operands.scale(node)) == 1:
            return steps
        return fold("mul", steps, operands.scale_of(node), dtype=F32)
    if isinstance(node, Literal | model.Position):
        return node
    if index := _chosen_index(node, operands):
        return index
    if (found := product(node, operands)) and (found.summed or found.bias):
        if found.has_uniform_scale:
            return found.real()
        if found.bias:
            raise UnfitError("a scale varies along a summed index, so the bias needs a scale too")
    return replace(node, arguments=tuple(_real(x, operands) for x in node.arguments))


def _chosen_index(node: Expression, operands: Operands) -> Fold | None:
    """An argmax or an argmin of stored integers, if the node is one."""
    if not (isinstance(node, Fold) and node.arithmetic.reduction in ARG_REDUCTIONS):
        return None
    source = _integer(node.arguments[0], operands)
    return operators.chosen_index(node, source, operands) if source else None


def _parts(node: Expression) -> Parts:
    """A node in a form to match on. A sum of products is "mul", and a reduction "max of". One
    over a range matches nothing."""
    if isinstance(node, Function):
        return node.name, (), node.arguments
    if not isinstance(node, Fold) or node.dtype != F32 or node.ranges:
        return "", (), ()
    how = node.arithmetic
    operation, reduction = (x.partition("_")[0] for x in (how.operation, how.reduction))
    if not node.arguments[1:]:
        return (f"{reduction} of", node.summed, node.arguments)
    return operation if reduction == "add" else "", node.summed, node.arguments


def _bare(node: Expression) -> Expression:
    """Without the Folds that do nothing."""
    while (parts := _parts(node))[:2] == ("add of", ()):
        node = parts[2][0]
    return node


def _activated(value: Expression, result: Result) -> tuple[Expression, Result]:
    """Strip an activation (max and min with numbers) from `value`, and put it in the result."""
    value = _bare(value)
    match _parts(value):
        case ("max" | "min" as side, (), (Literal(bound), inner) | (inner, Literal(bound))):
            inside = max(result.least, min(result.most, bound.real))
            if side == "max":
                return _activated(inner, replace(result, least=inside))
            return _activated(inner, replace(result, most=inside))
    return value, result


def _integer(node: Expression, operands: Operands) -> Element | None:
    node = _bare(node)
    return node if isinstance(node, Element) and operands.is_integer(node) else None


def _plain(node: Expression, operands: Operands) -> Element | None:
    """The node, if it is an element of an integer operand with no scale or zero point."""
    element = _integer(node, operands)
    return element if element and element.operand not in operands.quantisation else None


def product(value: Expression, operands: Operands) -> Product | None:
    """A sum of products, or any product with a bias."""
    choices: list[tuple[Expression, Element | None]] = [(value, None)]
    match _parts(value):
        case ("add", (), (first, second)):
            biases = ((first, _plain(second, operands)), (second, _plain(first, operands)))
            choices = [(x, bias) for x, bias in biases if bias and operands.dtype(bias) == I32]
    for term, bias in choices:
        if not isinstance(total := _bare(term), Fold):
            continue
        match _parts(replace(total, ranges=())):
            case ("mul", over, (first, second)):
                left, right = _integer(first, operands), _integer(second, operands)
                if left and right:
                    return Product(operands, left, right, over, bias, total.ranges)
    return None


def _in_integers(value: Expression, result: Result) -> Fold | None:
    """The integer operator that computes `value`, if there is one."""
    operands = result.operands
    as_tflite = operands.quantisation.rounding == "tflite"
    if (found := product(value, operands)) and found.has_uniform_scale:
        wide = operands.dtype(result.target) == I32
        if found.summed or found.bias or wide:
            return found.requantised(result)
    if source := _integer(value, operands):
        return operators.copied(source, result)
    if result.target.operand not in operands.quantisation and (
        index := _chosen_index(value, operands)
    ):
        return result.clamped(index)
    operation, over, arguments = _parts(value)
    source = _integer(arguments[0], operands) if arguments else None
    if source and operation in ("max of", "min of"):
        return operators.extreme(operation[:3], source, over, result)
    if not as_tflite:
        return None
    if source and operation == "mean of":
        return operators.mean(source, over, result)
    if over or len(arguments) != 2:
        return None
    first, second = arguments
    if operation == "add" and _parts(second)[0] == "neg":
        operation, second = "sub", _parts(second)[2][0]
    if (
        source
        and (other := _integer(second, operands))
        and operation in ("add", "sub", "mul", "div")
    ):
        return operators.binary(operation, source, other, result)
    if operation == "div" and _parts(first)[0] == "exp":
        return _softmax(first, second, result)
    match operation, _parts(_bare(first)):
        case "div", ("add of", window, (term,)) if source := _integer(term, operands):
            count = _count(second, operands)
            return operators.average(source, window, count, result) if count else None
    return None


def _count(node: Expression, operands: Operands) -> Expression | None:
    """A whole number, an unquantised integer operand or a sum of one."""
    if isinstance(node, Literal):
        number = node.value.real
        return Literal(int(number), I32) if 0 < number < 2**31 and number % 1 == 0 else None
    if element := _plain(node, operands):
        return converted(operands.raw(element), I32)
    match _parts(node):
        case ("add of", over, (term,)) if element := _plain(term, operands):
            return reduced("add", over, operands.raw(element))
    return None


def _softmax(top: Expression, bottom: Expression, result: Result) -> Fold | None:
    """`exp(z - max(n: z)) / add(n: exp(z - max(n: z)))`, as the reader spells one out."""
    summing, over, terms = _parts(bottom)
    if summing != "add of":
        return None
    found = [*_exponent(top, ()), *_exponent(terms[0], over)]
    if len(found) != 4 or len({(beta, x.operand) for beta, x, _ in found}) > 1:
        return None
    (beta, value, _), (_, peak, across), (_, term, _), _ = found
    axes = [axis for axis, x in enumerate(peak.indices) if x in across]
    lettering = {tuple(x for x in e.indices if x not in bound) for _, e, bound in found[1:]}
    lettering.add(tuple(x for axis, x in enumerate(value.indices) if axis not in axes))
    alike = all(e.indices[axis] in bound for _, e, bound in found[1:] for axis in axes)
    if len(lettering) > 1 or not alike or not result.operands.is_integer(value):
        return None
    return operators.softmax(beta, value, (across, peak), (over, term), result)


_Scaled = tuple[float, Access, tuple[str, ...]]  # beta, the element, and its reduced indices


def _exponent(node: Expression, over: tuple[str, ...]) -> Iterator[_Scaled]:
    """The two z of `exp(z - max(n: z))`, each a number times an element."""
    match _parts(node):
        case ("exp", (), (Fold(how, (), (value, Fold(peak, across, factors, ()))),)) if (
            how.operation == "sub" and peak.operation == "mul" and peak.reduction.startswith("max")
        ):
            operation, summed, own = _parts(value)
            firsts = own if (operation, summed) == ("mul", ()) else (value,)
            for parts, bound in ((firsts, over), (factors, across)):
                match sorted(parts, key=lambda part: isinstance(part, Access)):
                    case [Access() as element]:
                        yield 1, element, bound
                    case [Literal(beta), Access() as element]:
                        yield beta.real, element, bound
