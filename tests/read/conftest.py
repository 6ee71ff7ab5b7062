import json

import pytest

from einsmith.errors import InputError
from einsmith.read.table import read_table


class Tables:
    """Reads text as table.toml in a fresh working directory."""

    HEAD = '[library]\nname = "nav"\n'

    def __init__(self, path):
        self.path = path

    def read(self, text):
        self.path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_table(self.path)

    def errors(self, text):
        with pytest.raises(InputError) as caught:
            self.read(text)
        return str(caught.value).split("\n")

    def error(self, text):
        lines = self.errors(text)
        assert len(lines) == 1, lines
        return lines[0]

    def one_row(self, pattern="mk,kn->mn", types="f32", sizes=None, more=""):
        """A table with its pattern on line 4, its types on line 5, and the rest from line 6."""
        text = f'{self.HEAD}[kernel.f]\npattern = "{pattern}"\ntypes = "{types}"\n'
        return text + (f"sizes = {sizes}\n" if sizes else "") + more

    def row(self, *arguments, **keys):
        (row,) = self.read(self.one_row(*arguments, **keys)).rows
        return row

    def row_error(self, *arguments, **keys):
        return self.error(self.one_row(*arguments, **keys))

    def formula(self, text, types='"f32"', more=""):
        """A table with its formula on line 4. `types` is TOML."""
        return f"{self.HEAD}[kernel.f]\nformula = {json.dumps(text)}\ntypes = {types}\n{more}"

    def kernel(self, *arguments, **keys):
        return self.read(self.formula(*arguments, **keys)).rows[0].kernel

    def formula_error(self, *arguments, **keys):
        return "\n".join(self.errors(self.formula(*arguments, **keys)))

    def named(self, library, *kernels, more=""):
        """A table of trivial rows, three lines each, from line 3."""
        rows = "".join(f'[kernel.{k}]\npattern = "i->"\ntypes = "f32"\n' for k in kernels)
        return f'[library]\nname = "{library}"\n{rows}{more}'


@pytest.fixture
def tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Tables((tmp_path / "table.toml").relative_to(tmp_path))
