"""The files of kernels for one target, each large enough to repay its compiler's start-up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from einsmith.emit import data
from einsmith.emit.calls import Call, Unit, call, unit
from einsmith.emit.functions import Writer
from einsmith.emit.signature import level_name
from einsmith.model.kernel import Kernel, Options
from einsmith.plan.extensions import extension
from einsmith.plan.ir.steps import Block, Driver, Routine, routines_of, walk
from einsmith.plan.library import Function, Planner, routines, weight
from einsmith.read.library import Library
from einsmith.targets import Target

FILE_WEIGHT = 12000  # statements


@dataclass(frozen=True)
class Level:
    """A library's kernels on one target."""

    functions: dict[str, Function]  # by name, for the public kernels
    units: list[Unit]
    hidden_stack: int  # the most bytes that a hidden kernel takes
    arrays: Sequence[data.Spelling] = ()  # that the library must define for it
    shared: Mapping[str, str] = field(default_factory=dict)  # C names that are a lower level's


@dataclass(frozen=True)
class _Piece:
    calls: list[Call]
    body: Block
    options: Options = field(default_factory=Options)


def levels(
    library: Library, hidden: Sequence[Kernel], targets: Sequence[Target], most_files: int | None
) -> dict[Target, Level]:
    """`hidden` are the kernels that only the run-time API calls."""
    options = replace(library.options, max_stack=None)
    hidden = [replace(k, options=options) if k.options == Options() else k for k in hidden]
    kernels = (*library.kernels, *hidden)
    made: dict[Target, Level] = {}
    for target in targets:
        planner, extends = Planner.of(target, library), extension(target, made)
        own = extends.own(library, kernels, planner) if extends else kernels
        made[target] = level(library, own, planner, most_files)
        if extends:
            base, names = made[extends.base], {level_name(library.name, k, target) for k in own}
            pairs = (
                [level_name(library.name, k, t) for t in (target, extends.base)] for k in kernels
            )
            shared = {name: base.shared.get(to, to) for name, to in pairs if name not in names}
            functions = base.functions | made[target].functions
            made[target] = replace(made[target], functions=functions, shared=shared)
    return made


def level(
    library: Library, kernels: Sequence[Kernel], planner: Planner, most_files: int | None = None
) -> Level:
    writer = Writer(library.name, planner.machine.target)
    families = {row.kernel.name: row.members for row in library.rows}
    functions: dict[str, Function] = {}
    planned: dict[str, Function] = {}
    pieces = []
    hidden_stack = 0
    for kernel in kernels:
        members = (
            families.get(kernel.name, ()) if kernel.public and kernel.options.seeks_members else ()
        )
        chosen = planner.choices.get(kernel.name), planner.fits.get(kernel.name)
        key = repr((replace(kernel, name="", public=True), chosen))
        if key in planned and not members:
            function = planned[key]
            pieces.append(_Piece(writer.twin(kernel, function.kernel), ()))
        else:
            function = planner.function(kernel)
            pieces.append(_Piece(writer.kernel(function, members), function.body, function.options))
            if not members:
                planned[key] = function
        if kernel.public:
            functions[kernel.name] = function
        else:
            hidden_stack = max(hidden_stack, function.stack_bytes)
    shared = {r.name: (r, piece.options) for piece in pieces for r in routines([piece.body])}
    pieces = [_Piece(writer.routine(r, how), r.body, how) for r, how in shared.values()] + pieces

    files: list[list[_Piece]] = [[]]
    load = 0
    share = sum(weight(piece.body) for piece in pieces) // most_files + 1 if most_files else 0
    for piece in pieces:
        if load >= max(FILE_WEIGHT, share):
            files, load = [*files, []], 0
        files[-1].append(piece)
        load += weight(piece.body)
    units = [_file(writer, n, file) for n, file in enumerate(files) if file]
    return Level(
        functions, units, hidden_stack, data.shared((x.body for x in pieces), writer.target)
    )


def _file(writer: Writer, index: int, pieces: list[_Piece]) -> Unit:
    steps = [step for piece in pieces for step in walk(piece.body)]
    called: dict[str, Routine] = {r.name: r for step in steps for r in routines_of(step)}
    drivers = [step for step in steps if isinstance(step, Driver)]
    heap, threads = any(d.heap_elements for d in drivers), any(d.parallel_work for d in drivers)
    arrays = data.shared((piece.body for piece in pieces), writer.target)
    exact = [line for piece in pieces if piece.options.reproducible for line in piece.calls]
    calls = [
        call("BEGIN_LEVEL", writer.target.name, heap, threads),
        *([call("BLANK")] if called or arrays else []),
        *map(data.declaration, arrays),
        *(line for routine in called.values() for line in writer.prototype(routine)),
        *(line for piece in pieces if not piece.options.reproducible for line in piece.calls),
        *([call("REPRODUCIBLY"), *exact] if exact else []),
        call("END_LEVEL"),
    ]
    name = f"{writer.library}_{writer.target.name}_{index}.c"
    return unit(name, writer.library, ["level.m4"], calls)
