"""Import many models, build their tables as one library, and call each on NumPy arrays."""

import ctypes
import re
import tomllib
from dataclasses import dataclass

import ml_dtypes
import numpy as np

from helpers import STRICT_CFLAGS, einsmith, native_target

DTYPES = {
    "bool": np.bool_,
    "bf16": ml_dtypes.bfloat16,
    **{f"i{n}": f"int{n}" for n in (8, 16, 32, 64)},
    **{f"u{n}": f"uint{n}" for n in (8, 16, 32, 64)},
    **{f"f{n}": f"float{n}" for n in (16, 32, 64)},
    **{f"c{n}": f"complex{n}" for n in (64, 128)},
}
TOLERANCES = {"float16": 2e-3, "bfloat16": 2e-2, "float32": 2e-5, "complex64": 2e-5}


@dataclass
class Case:
    """A model, and each sample's inputs and outputs. None for outputs means an error status."""

    name: str
    suffix: str
    content: bytes
    samples: list
    flags: tuple = ()


def parsed_type(text):
    dtype, extents = re.fullmatch(r"(\w+)\[(.*)\]", text).groups()
    return np.dtype(DTYPES[dtype]), tuple(int(n) for n in extents.split(",") if n)


def run_import(model, out, *flags, name="nav"):
    """The exit status, and what it wrote to standard error."""
    words = (model, "-o", out, "--name", name, *flags)
    result = einsmith("import", *words, in_process=True, status=None)
    return result.status, result.stderr


def import_content(folder, suffix, content, *flags, run=run_import):
    folder.mkdir(exist_ok=True)
    model = folder / f"model.{suffix}"
    model.write_bytes(content.encode() if isinstance(content, str) else content)
    return run(model, folder, *flags)


def table_of(folder, suffix, content, *flags):
    status, errors = import_content(folder, suffix, content, *flags)
    assert (status, errors) == (0, "")
    return tomllib.loads((folder / "nav.toml").read_text())


def built(table, *words):
    out = table.parent / "out"
    options = ("-o", out, "--shared", "--target", native_target(), *words)
    einsmith("build", table, *options, CFLAGS=STRICT_CFLAGS)
    return ctypes.CDLL(str(out / "libnav.so"))


def pointers(arrays):
    return [ctypes.c_void_p(array.ctypes.data) for array in arrays]


def agree(got, want):
    """Integers exactly, and floats to within rounding of the largest."""
    if want.dtype.kind in "iub":
        return np.array_equal(got, want)
    tolerance = TOLERANCES.get(want.dtype.name, 1e-12)
    got, want = (
        x.astype(np.complex128 if x.dtype.kind == "c" else np.float64) for x in (got, want)
    )
    largest = np.abs(want[np.isfinite(want)]).max(initial=0)
    return np.allclose(got, want, rtol=tolerance, atol=tolerance * largest, equal_nan=True)


def failures(folder, cases, run=run_import):
    """The names of the cases that give a wrong type, answer or status. `run` imports each."""
    assert cases
    parts, programs = ['[library]\nname = "nav"\n'], []
    for number, case in enumerate(cases):
        status, errors = import_content(
            folder / f"m{number}", case.suffix, case.content, *case.flags, run=run
        )
        assert status == 0, f"{case.name}: {errors}"
        text = (folder / f"m{number}" / "nav.toml").read_text()
        programs.append(tomllib.loads(text)["program"]["invoke"])
        text = text.partition('name = "nav"\n')[2].replace('"nav.', f'"m{number}/nav.')
        parts.append(re.sub(r'(\[kernel\.|\[program\.|"(?=\w+\())', rf"\1m{number}_", text))
    (folder / "all.toml").write_text("".join(parts))
    library = built(folder / "all.toml")
    return [
        f"{case.name} (m{number})"
        for number, (case, program) in enumerate(zip(cases, programs, strict=True))
        if not _passes(getattr(library, f"nav_m{number}_invoke"), program, case.samples)
    ]


def _passes(invoke, program, samples):
    types = [parsed_type(program["buffers"][name]) for name in program["outputs"]]
    for inputs, wanted in samples:
        outputs = [np.full(shape, 85, dtype) for dtype, shape in types]
        inputs = [np.ascontiguousarray(x) for x in inputs]
        status = invoke(*pointers(inputs), *pointers(outputs))
        if (status != 0) != (wanted is None):
            return False
        typed = wanted is None or types == [(x.dtype, x.shape) for x in wanted]
        if not typed or not all(map(agree, outputs, wanted or ())):
            return False
    return True
