"""The generator's subpackages import only leftwards, and only the importers need other packages."""

import ast
import sys

import pytest

from einsmith.paths import ROOT

PACKAGE = ROOT / "gen" / "einsmith"
LAYERS = ["model", "rules", "targets", "read", "importers", "plan", "emit", "build", "cli"]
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


def rank(name):
    """Modules outside the subpackages, such as einsmith.errors, come before them all."""
    return LAYERS.index(name[1]) if name[1:] and name[1] in LAYERS else -1


def forbidden(source, package):
    return [
        ".".join(name)
        for name in imports(source, package)
        if (rank(name) > rank(package) if name[0] == "einsmith" else is_foreign(name, package))
    ]


def is_foreign(name, package):
    extras = EXTRAS.get(".".join(package[1:]), ())
    return name[0] not in sys.stdlib_module_names and name[0] not in extras


def test_every_subpackage_has_its_place():
    assert {path.parent.name for path in PACKAGE.glob("*/*.py")} == set(LAYERS)


def test_imports_go_leftwards():
    found = {
        str(path): forbidden(path.read_text(), path.parent.relative_to(PACKAGE.parent).parts)
        for path in PACKAGE.rglob("*.py")
        if path.name != "__main__.py"
    }
    assert {path: names for path, names in found.items() if names} == {}


@pytest.mark.parametrize(
    "line",
    [
        "import einsmith.emit.calls",
        "from einsmith import cli",
        "from ..build import files",
        "def late():\n from einsmith.emit.calls import call",
        "import numpy",
    ],
)
def test_a_wrong_import_is_noticed(line):
    assert forbidden(line, ("einsmith", "plan"))
