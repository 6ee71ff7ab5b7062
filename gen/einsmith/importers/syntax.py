"""The right side of a formula as a tree, and its text. Each importer brings its own leaves."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace


@dataclass(frozen=True, eq=False)
class Leaf:
    """An operand's element. Each is equal only to itself."""


@dataclass(frozen=True)
class Apply:
    """An operator, `+`, `-`, `*` or `/`, or a function such as `max`."""

    name: str
    arguments: tuple[Tree, ...]


@dataclass(frozen=True)
class Reduce:
    name: str
    indices: tuple[str, ...]
    body: Tree


Tree = Leaf | Apply | Reduce | int | float

_BINDING = {"+": 1, "-": 1, "*": 2, "/": 2}


def apply(name: str, *arguments: Tree) -> Apply:
    return Apply(name, arguments)


def nodes(tree: Tree) -> Iterator[Tree]:
    """Every node, in the order of the text."""
    yield tree
    if isinstance(tree, Reduce):
        yield from nodes(tree.body)
    elif isinstance(tree, Apply):
        for argument in tree.arguments:
            yield from nodes(argument)


def rewritten(tree: Tree, change: Callable[[Tree], Tree]) -> Tree:
    """`tree` with `change` applied to every node, from the leaves up."""
    if isinstance(tree, Reduce):
        tree = replace(tree, body=rewritten(tree.body, change))
    elif isinstance(tree, Apply):
        tree = replace(tree, arguments=tuple(rewritten(x, change) for x in tree.arguments))
    return change(tree)


def text(tree: Tree, leaves: Mapping[Leaf, str], binding: int = 0) -> str:
    """In parentheses if its operator binds less tightly than `binding`."""
    match tree:
        case Leaf():
            return leaves[tree]
        case Reduce(name, indices, body):
            return f"{name}({','.join(indices)}: {text(body, leaves)})"
        case Apply(name, (left, right)) if name in _BINDING:
            own = _BINDING[name]
            joined = f"{text(left, leaves, own)} {name} {text(right, leaves, own + 1)}"
            return f"({joined})" if own < binding else joined
        case Apply("-", (operand,)):
            negated = f"-{text(operand, leaves, 2)}"
            return f"({negated})" if binding else negated
        case Apply(name, arguments):
            return f"{name}({', '.join(text(x, leaves) for x in arguments)})"
    return f"({tree!r})" if binding and repr(tree).startswith("-") else repr(tree)


def affine_text(terms: Mapping[str, int], offset: int) -> str:
    """A subscript, such as `2*i + r - 1`."""
    parts = [(k, x if abs(k) == 1 else f"{abs(k)}*{x}") for x, k in terms.items() if k]
    if offset or not parts:
        parts.append((offset, str(abs(offset))))
    parts.sort(key=lambda part: part[0] < 0)
    joined = " ".join(f"{'-' if sign < 0 else '+'} {part}" for sign, part in parts)
    return joined[2:] if joined[0] == "+" else f"-{joined[2:]}"


def element_text(operand: str, subscripts: list[str]) -> str:
    separator = "," if all(map(str.isidentifier, subscripts)) else ", "
    return f"{operand}[{separator.join(subscripts)}]"
