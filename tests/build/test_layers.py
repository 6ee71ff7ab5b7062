"""The generator's subpackages import only leftwards, and only the importers need other packages."""

import ast
import sys

import pytest

from einsmith.paths import ROOT

PACKAGE = ROOT / "gen" / "einsmith"
# Each of these imports only those before it.
PLAN = [
    *("ir", "machine", "constants", "microkernel", "transform", "indexing", "sparse", "gemm"),
    *("factor", "known", "parallel", "lower", "search", "format1", "budgets", "jumps", "planner"),
    *("extensions", "library", "trials"),
]
LAYERS = [
    *("model", "quantise", "rules", "targets", "read", "importers", "plan"),
    *(f"plan.{name}" for name in PLAN),
    *("api", "emit", "harness", "build", "cli"),
]
# What a layer must do without, though it comes earlier.
INDEPENDENT = {
    "emit": ("plan.lower", "plan.search", "plan.planner.Planner", "plan.library.plan"),
    "harness": tuple(f"plan.{name}" for name in PLAN[1:]),
}
# What the optional extras bring.
EXTRAS = {
    "importers.graph": {"numpy"},
    "importers.tflite": {"numpy", "ai_edge_litert", "flatbuffers"},
    "importers.onnx": {"numpy", "onnx", "google"},
}


def imports(source, package):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = list(package[: len(package) + 1 - node.level]) if node.level else []
            base += node.module.split(".") if node.module else []
            yield from ([*base, alias.name] for alias in node.names)


def layer(name):
    """Empty for the modules that come before all the layers, such as einsmith.errors."""
    return next((x for n in (3, 2) if (x := ".".join(name[1:n])) in LAYERS), "")


def is_later(name, module):
    order = ["", *LAYERS]
    barred = tuple(f"einsmith.{x}." for x in INDEPENDENT.get(layer(module), ()))
    is_barred = f"{'.'.join(name)}.".startswith(barred)
    return is_barred or order.index(layer(name)) > order.index(layer(module))


def forbidden(source, module):
    package = module[:-1]
    return [
        ".".join(name)
        for name in imports(source, package)
        if (is_later(name, module) if name[0] == "einsmith" else is_foreign(name, package))
    ]


def is_foreign(name, package):
    extras = EXTRAS.get(".".join(package[1:]), ())
    return name[0] not in sys.stdlib_module_names and name[0] not in extras


def test_every_subpackage_has_its_place():
    packages = {path.parent.name for path in PACKAGE.glob("*/*.py")}
    assert packages == {name for name in LAYERS if "." not in name}
    assert {path.stem for path in PACKAGE.glob("plan/[a-z]*")} == set(PLAN)


def test_imports_go_leftwards():
    found = {
        str(path): forbidden(
            path.read_text(), path.with_suffix("").relative_to(PACKAGE.parent).parts
        )
        for path in PACKAGE.rglob("*.py")
        if path.name != "__main__.py"
    }
    assert {path: names for path, names in found.items() if names} == {}


@pytest.mark.parametrize(
    "line",
    [
        "import einsmith.emit.calls",
        "from einsmith import cli",
        "from ...build import files",
        "def late():\n from einsmith.emit.calls import call",
        "import numpy",
        "from einsmith.plan.search import Search",
        "from ..budgets import stack",
    ],
)
def test_a_wrong_import_is_noticed(line):
    assert forbidden(line, ("einsmith", "plan", "lower", "kernels"))


def test_emit_may_not_plan():
    module = ("einsmith", "emit", "levels")
    assert forbidden("from einsmith.plan.planner import Planner", module)
    assert not forbidden("from einsmith.plan.planner import Function", module)
