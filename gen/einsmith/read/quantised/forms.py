"""Find the integer operator that a statement of real numbers is."""

from collections.abc import Iterator
from dataclasses import replace

from einsmith.model.dtypes import F32, I32
from einsmith.model.formula import Access, Element, Expression, Fold, Function, Literal
from einsmith.read.quantised import reductions, softmax
from einsmith.read.quantised.elementwise import paired
from einsmith.read.quantised.operands import Operands
from einsmith.read.quantised.products import Product
from einsmith.read.quantised.results import Result
from einsmith.read.quantised.trees import converted, reduced

Parts = tuple[str, tuple[str, ...], tuple[Expression, ...]]  # what is done, over which, to what


def _parts(node: Expression) -> Parts:
    """A lone argument is named by its reduction, and a sum of products is "mul"."""
    if isinstance(node, Function):
        return node.name, (), node.arguments
    if not isinstance(node, Fold) or node.dtype != F32:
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


def activated(value: Expression, result: Result) -> tuple[Expression, Result]:
    """What lies inside the clamps, and the result with their bounds."""
    value = _bare(value)
    match _parts(value):
        case ("max" | "min" as side, (), (Literal(bound), inner) | (inner, Literal(bound))):
            inside = max(result.least, min(result.most, bound.real))
            narrower = (
                replace(result, least=inside) if side == "max" else replace(result, most=inside)
            )
            return activated(inner, narrower)
    return value, result


def _whole(node: Expression, operands: Operands) -> Element | None:
    node = _bare(node)
    return node if isinstance(node, Element) and operands.is_whole(node) else None


def _plain(node: Expression, operands: Operands) -> Element | None:
    element = _whole(node, operands)
    return element if element and element.operand not in operands.quantisation else None


def product(value: Expression, operands: Operands) -> Product | None:
    """A sum of products, or any product with a bias."""
    choices: list[tuple[Expression, Element | None]] = [(value, None)]
    match _parts(value):
        case ("add", (), (first, second)):
            biases = ((first, _plain(second, operands)), (second, _plain(first, operands)))
            choices = [
                (term, bias) for term, bias in biases if bias and operands.dtype(bias) == I32
            ]
    for term, bias in choices:
        match _parts(_bare(term)):
            case ("mul", over, (first, second)):
                left, right = _whole(first, operands), _whole(second, operands)
                if left and right:
                    return Product(operands, left, right, over, bias)
    return None


def in_integers(value: Expression, result: Result) -> Fold | None:
    operands = result.operands
    as_tflite = operands.quantisation.rounding == "tflite"
    if (found := product(value, operands)) and found.has_one_unit:
        wide = operands.dtype(result.target) == I32
        if found.summed or found.bias or wide:
            return found.requantised(result)
    if source := _whole(value, operands):
        return reductions.moved(source, result)
    operation, over, arguments = _parts(value)
    source = _whole(arguments[0], operands) if arguments else None
    if source and operation in ("max of", "min of"):
        return reductions.extreme(operation[:3], source, over, result)
    if not as_tflite:
        return None
    if source and operation == "mean of":
        return reductions.mean(source, over, result)
    if over or len(arguments) != 2:
        return None
    first, second = arguments
    if operation == "add" and _parts(second)[0] == "neg":
        operation, second = "sub", _parts(second)[2][0]
    if source and (other := _whole(second, operands)) and operation in ("add", "sub", "mul", "div"):
        return paired(operation, source, other, result)
    if operation == "div" and _parts(first)[0] == "exp":
        return _softmax(first, second, result)
    match operation, _parts(_bare(first)):
        case "div", ("add of", window, (term,)) if source := _whole(term, operands):
            count = _count(second, operands)
            return reductions.average(source, window, count, result) if count else None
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
    if len(lettering) > 1 or not alike or not result.operands.is_whole(value):
        return None
    return softmax.in_integers(beta, value, (across, peak), (over, term), result)


_Scaled = tuple[float, Access, tuple[str, ...]]  # beta, the element, and its reduced indices


def _exponent(node: Expression, over: tuple[str, ...]) -> Iterator[_Scaled]:
    """The two z of `exp(z - max(n: z))`, each a number times an element."""
    match _parts(node):
        case ("exp", (), (Fold(how, (), (value, Fold(peak, across, factors))),)) if (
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
