"""Choose a file's importer. Each is loaded only when it is needed, as two need other packages."""

import importlib
import importlib.util
from types import ModuleType

from einsmith.errors import InputError
from einsmith.importers.imported import Imported
from einsmith.importers.refusal import Refusal, require
from einsmith.importers.request import Request

# By suffix, which also names the subpackage and the optional extra: the modules that it needs.
_FORMATS = {"tflite": ("ai_edge_litert", "flatbuffers", "numpy"), "onnx": ("onnx",), "mlir": ()}
MAX_BYTES = 2**31 - 1


def import_file(request: Request, library: str) -> Imported:
    """The table, or else an InputError with a line for each part that cannot be imported."""
    table = Imported(library)
    try:
        kind = request.path.suffix.lower().removeprefix(".")
        known = ", ".join(f".{name}" for name in _FORMATS)
        require(kind in _FORMATS, f"cannot tell its format, as its name ends with none of {known}")
        require(request.path.stat().st_size <= MAX_BYTES, "it is over the limit of 2 GiB")
        require(request.path.is_file(), "it is not a file")
        _require_packages(kind)
        content = request.path.read_bytes()
        require(content, "it is empty")
        require(not content.startswith(b"version https://git-lfs"), "it is a Git LFS pointer")
        _importer(kind).translate(request, content, table)
    except Refusal as refusal:
        raise InputError(f"{request.path}: {refusal}") from refusal
    return table


def _importer(kind: str) -> ModuleType:
    try:
        return importlib.import_module(f"einsmith.importers.{kind}.model")
    except ImportError as error:
        raise Refusal(f"a package for .{kind} files is broken: {error}; {_advice(kind)}") from error


def _advice(kind: str) -> str:
    return f'run `./run setup` in a checkout, or else `pip install "einsmith[{kind}]"`'


def _require_packages(kind: str) -> None:
    for module in _FORMATS[kind]:
        require(
            importlib.util.find_spec(module),
            f"reading .{kind} files needs the Python package {module.replace('_', '-')}; "
            + _advice(kind),
        )
