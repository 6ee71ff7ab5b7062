"""Every text file reads the same in every encoding, and every path works in every locale."""

import shutil

import pytest

from einsmith.errors import InputError
from einsmith.importers.imported import Imported
from einsmith.importers.mlir.model import translate
from einsmith.importers.request import Request
from einsmith.model.dtypes import I32
from einsmith.paths import ROOT
from einsmith.read.table import read_table
from einsmith.targets import outside
from helpers import einsmith

TARGET = ROOT / "examples" / "own-target" / "mydsp"
TABLE = """[library] # café
name = "nav"
rules = "{0}rules.toml"
targets = ["{0}own/mydsp", "portable"]
[kernel.f]
formula = "y[i] = W[i,j] * x[j]"
types = "i8,i8"
sizes = {{ i = 2, j = 2 }}
constants = {{ W = "{0}W.mtx" }}
"""
BASE = 'extends = "numpy" # café\n[[rule]]\nops = ["einsum"]\ntype = "i32"\n'
MATRIX = "%%MatrixMarket matrix array integer general\n% café\n2 2\n1\n2\n3\n4\n"
MLIR = """// café
func.func @mv(%a: memref<2x3xf32>, %x: memref<3xf32>, %y: memref<2xf32>) {
  linalg.matvec ins(%a, %x : memref<2x3xf32>, memref<3xf32>) outs(%y : memref<2xf32>)
  return
}
"""
WIDE = ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]
SAVED = [(x, mark) for x in WIDE for mark in ("", "\ufeff")] + [("cp1252", "")]
ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


def write_project(folder, prefix="", save=str.encode):
    own = folder / f"{prefix}own" / "mydsp"
    shutil.copytree(TARGET, own)
    files = {
        folder / f"{prefix}nav.toml": TABLE.format(prefix),
        folder / f"{prefix}rules.toml": f'extends = "{prefix}base.toml"\n',
        folder / f"{prefix}base.toml": BASE,
        folder / f"{prefix}W.mtx": MATRIX,
        own / "mydsp.toml": (TARGET / "mydsp.toml").read_text(),
    }
    for path, text in files.items():
        path.write_bytes(save(text))
    return folder / f"{prefix}nav.toml"


@pytest.mark.parametrize(("encoding", "mark"), SAVED)
def test_every_kind_of_file_in_every_encoding(tmp_path, encoding, mark):
    def save(text):
        return (mark + text.replace("\n", "\r\n" if mark else "\r")).encode(encoding)

    library = read_table(write_project(tmp_path, save=save))
    operands = library.kernels[0].by_name
    assert list(operands["W"].known.values) == [1, 3, 2, 4]
    assert operands["y"].dtype == I32
    assert library.targets == ("mydsp", "portable")
    tables = Imported("m"), Imported("m")
    for table, content in zip(tables, (MLIR.encode(), save(MLIR)), strict=True):
        translate(Request(tmp_path / "m.mlir"), content, table)
    assert tables[0].files() == tables[1].files()


def test_a_vocabulary_whose_quotes_are_in_latin_1_is_refused(tmp_path):
    words = shutil.copytree(TARGET, tmp_path / "mydsp") / "mydsp.m4"
    clean = outside.load("mydsp/", tmp_path).preamble
    text = words.read_text()
    words.write_text(text, encoding="utf-16")
    assert outside.load("mydsp/", tmp_path).preamble == clean
    words.write_text(text, encoding="latin-1")
    with pytest.raises(InputError, match=r"mydsp.m4:\d+: this line is not UTF-8"):
        outside.load("mydsp/", tmp_path)


def in_ascii_locale(folder, *arguments, status=0):
    options = {"cwd": folder, "status": status, "encoding": "utf-8"}
    return einsmith(*arguments, **options, **ASCII, TMPDIR=folder).output


@pytest.mark.parametrize(
    "command",
    [
        "generate énav.toml -o ö --depfile ö/ä.d",
        *(
            pytest.param(command, marks=pytest.mark.ci)
            for command in (
                "generate énav.toml -o ö --facts ü.json --amalgamate",
                "build énav.toml -o ö --target portable",
                "explain énav.toml --target portable",
                "check --rules érules.toml add f32[2] f32[2]",
                "init è/nav.toml",
            )
        ),
    ],
)
def test_paths_outside_ascii_in_an_ascii_locale(tmp_path, command):
    (folder := tmp_path / "dé").mkdir()
    write_project(folder, "é")
    printed = in_ascii_locale(folder, *command.split())
    assert "\\" not in printed
    assert "ö/" in printed or "-o ö" not in command or "--facts" in command


def test_a_missing_file_is_named_as_the_table_spells_it(tmp_path):
    write_project(tmp_path, "é")
    (tmp_path / "éW.mtx").unlink()
    printed = in_ascii_locale(tmp_path, "generate", "énav.toml", "-o", "out", status=2)
    assert printed.startswith("énav.toml:9: kernel.f: constants.W: éW.mtx: cannot read")
