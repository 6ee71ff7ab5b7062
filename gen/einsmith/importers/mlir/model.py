"""Turn an .mlir file into a table."""

import re
from collections.abc import Collection, Sequence
from itertools import chain, count

from einsmith.errors import InputError
from einsmith.files import text_of
from einsmith.importers import toml
from einsmith.importers.imported import Imported
from einsmith.importers.mlir.functions import read_function
from einsmith.importers.mlir.operations import Operation, top_level
from einsmith.importers.mlir.rows import write_row
from einsmith.importers.mlir.tokens import SyntaxFault, joined, tokenise
from einsmith.importers.mlir.values import Statement
from einsmith.importers.refusal import Refusals, require
from einsmith.importers.request import Request
from einsmith.read.limits import MAX_KERNEL_NAME
from einsmith.read.reserved import is_standard_name
from einsmith.read.wording import printable

_MAX_BYTES = 64 << 20


def translate(request: Request, content: bytes, table: Imported) -> None:
    require(request.batch is None and not request.sizes, "--batch and --size are for models")
    try:
        operations = top_level(tokenise(_decoded(content)))
    except SyntaxFault as fault:
        raise InputError(f"{request.path}:{fault.line}: {fault}") from fault
    refusals, rows, kinds = Refusals(), set[str](), set[bool]()
    # A global matters only to an operation that uses it, which is refused.
    for operation in (x for x in operations if not x.name.endswith(".global")):
        name = _symbol(operation)
        label = (
            f"@{printable(name)}" if operation.name == "func.func" else printable(operation.name)
        )
        with refusals.at(f"{request.path}:{operation.line}: {label}"):
            require(operation.name == "func.func", "this is not supported outside a function")
            earlier = len(refusals.lines)
            if operation.body is None:
                continue  # a declaration
            statements = read_function(operation, request.path, label, refusals)
            if len(refusals.lines) == earlier:
                kinds |= _ways_with_nan(statements)
                require(
                    len(kinds) < 2, "one table cannot both skip NaN in min or max, and pass it on"
                )
                row = _row_name(name, table.library, rows)
                rows.add(row)
                write_row(row, statements, table)
    refusals.finish()
    require(rows, "it has no function with a body")
    if True in kinds:
        table.use_rules('extends = "numpy"\n\n' + toml.section("values", {"nan": "skip"}))


def _decoded(content: bytes) -> str:
    require(not content.startswith(b"ML\xefR"), "it is MLIR bytecode; mlir-opt prints it as text")
    require(len(content) <= _MAX_BYTES, f"it is over the limit of {_MAX_BYTES >> 20} MiB")
    return text_of(content).replace("\N{NO-BREAK SPACE}", " ")


def _symbol(operation: Operation) -> str:
    own = [token for token in operation.tokens if token.text[0] == "@"][:1]
    return joined(operation.attribute("sym_name") or own).removeprefix("@").strip('"')


def _ways_with_nan(statements: Sequence[Statement]) -> set[bool]:
    """For each min or max of floats, whether it skips NaN."""
    scalars = (x for found in statements for x in (*found.scalars, found.reduction) if x)
    return {x.skips_nan for x in scalars if x.op in ("min", "max") and x.dtype.kind == "float"}


def _row_name(wanted: str, library: str, taken: Collection[str]) -> str:
    """The function's own name if it is safe in C, or else a numbered one."""

    def is_free(name: str) -> bool:
        c_name = f"{library}_{name}"
        clashes = {name, f"{name}_check", name.removesuffix("_check")} & {*taken}
        return not (clashes or is_standard_name(c_name) or c_name.isupper())

    plain = re.fullmatch(rf"[A-Za-z][A-Za-z0-9_]{{0,{MAX_KERNEL_NAME - 1}}}", wanted)
    numbered = (f"function{number}" for number in count(len(taken) + 1))
    return next(filter(is_free, chain([wanted] if plain else [], numbered)))
