"""The files of NAME_eval, NAME_plan and NAME_run, for templates/runtime/."""

from collections.abc import Iterator, Sequence

from einsmith.api.catalogue import Catalogue
from einsmith.api.forms import FORMS, ROLES
from einsmith.api.rows import Node, breadth_first, row_tree
from einsmith.emit.calls import Call, Unit, call, unit
from einsmith.emit.runtime_tables import tables
from einsmith.emit.signature import level_name, public_name
from einsmith.model.kernel import Kernel
from einsmith.read.library import Library
from einsmith.targets import Target

SOURCES = ("overlap", "rows", "move", "choose", "step", "order", "chain", "prepare", "api")
SIDES = ("a", "b", "out")  # in the order of ES_A, ES_B and ES_OUT
# Above the deepest kernel: ES_STAGE_BYTES, ES_CHAIN_BYTES, a recipe, and the frames between.
OWN_STACK_BYTES = 32768 + 16384 + 10240 + 20480


def units(library: Library, catalogue: Catalogue, targets: Sequence[Target]) -> list[Unit]:
    """None without [dispatch]."""
    if not library.dispatch:
        return []
    name = library.name

    def plain(suffix: str, files: Sequence[str]) -> Unit:
        calls = [call("PLAIN_C", Call(f"runtime/{file}")) for file in files]
        return unit(f"{name}_{suffix}", name, ["runtime/plain.m4"], calls)

    nodes = breadth_first(row_tree(library.kernels, library.dispatch.dtypes))
    listing = _catalogue(library, catalogue, nodes, targets)
    return [
        plain("catalogue.h", ["catalogue.h"]),
        plain("runtime.h", ["runtime.h"]),
        plain("runtime.c", [f"{source}.c" for source in SOURCES]),
        unit(f"{name}_catalogue.c", name, ["runtime/catalogue.m4"], listing),
    ]


def _catalogue(
    library: Library, catalogue: Catalogue, nodes: Sequence[Node], targets: Sequence[Target]
) -> Iterator[Call]:
    general = [(kernel, kernel.name, form.name) for kernel, form in catalogue.kernels.values()]
    rows = [(n.kernel, public_name(library.name, n.kernel), "") for n in nodes if n.kernel]
    entries = [*general, *rows]
    callers: dict[tuple[Call, ...], int] = {}
    yield call("BEGIN_CATALOGUE", library.heap)
    listed = []
    for number, (kernel, name, form) in enumerate(entries, 1):
        types, numbers = (
            (kernel.contraction.dtypes, kernel.contraction.arithmetic.result),
            _numbers(kernel),
        )
        key = (call("CALLER", 0, *types), *numbers)
        if key not in callers:
            callers[key] = len(callers)
            yield from (call("CALLER", callers[key], *types), *numbers, call("END_CALLER"))
        listed.append(call("KERNEL_ENTRY", number, name, callers[key], form))
    yield from (call("BEGIN_KERNELS"), *listed, call("END_TABLE"))
    for target in targets:
        yield call("BEGIN_FUNCTIONS", target.name)
        yield from (call("FUNCTION_ENTRY", level_name(library.name, e[0], target)) for e in entries)
        yield call("END_FUNCTIONS")
    yield call("BEGIN_LEVELS")
    for level in range(max(target.level for target in targets) + 1):
        yield call("LEVEL_ENTRY", [target.name for target in targets if target.level == level])
    yield call("END_LEVELS")
    yield from _forms()
    yield from tables(catalogue)
    yield from _rows(nodes, len(general) + 1)


def _numbers(kernel: Kernel) -> list[Call]:
    """Where a caller finds the kernel's sizes and strides."""
    places = kernel.formula.indices if kernel.public else tuple(ROLES)
    strides = [
        len(ROLES) * (1 + SIDES.index(side.name)) + places.index(stride.index)
        for side, stride in kernel.stride_arguments
    ]
    return [
        *(call("CALLER_SIZE", places.index(index)) for index in kernel.size_arguments),
        *(call("CALLER_STRIDE", place) for place in strides),
    ]


def _forms() -> Iterator[Call]:
    def bits(letters: str) -> int:
        return sum(1 << ROLES.index(x) for x in letters)

    yield call("BEGIN_FORMS")
    for form in FORMS:
        roles, unit_roles = ([bits(of(side)) for side in SIDES] for of in (form.roles, form.unit))
        yield call("FORM", form.name, roles, unit_roles, form.by_rows)
    yield call("END_TABLE")


def _rows(nodes: Sequence[Node], kernel: int) -> Iterator[Call]:
    """`kernel` is the number of the first leaf's kernel."""
    keys = [call("ROW_KEY", 0, [0])]
    start = child = 1
    yield call("BEGIN_ROW_NODES")
    for number, node in enumerate(nodes):
        first = kernel if node.kernel else child
        yield call("ROW_NODE", number, start if node.key else 0, first, len(node.children))
        if node.key:
            keys.append(call("ROW_KEY", start, node.key))
        start += len(node.key)
        child += len(node.children)
        kernel += node.kernel is not None
    yield from (call("END_TABLE"), call("BEGIN_ROW_KEYS"), *keys, call("END_TABLE"))
