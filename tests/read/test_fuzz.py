"""Mutate a good table. The reader must give a sound Library or well-formed errors."""

import random
import re
from pathlib import Path

import pytest

from einsmith.errors import InputError
from einsmith.read.warnings import warnings

SAMPLE = (Path(__file__).parent / "sample.toml").read_text(encoding="utf-8")
VALUES = [
    *("0", "-1", "1.5", "inf", "true", "1979-05-27", "07:32:00", "[]", "{}", "[[]]", "[{}]"),
    *("[1]", "[0, 1]", '["?"]', "{ i = 1 }", str(2**62), str(2**64), "0x" + "f" * 5000),
    *('""', '" "', '"?"', '"i"', '"j"', '"x-2"', '"m+1"', '"n-1"', '"all"', '"."', '"/"', '"~"'),
    *('"->"', '","', '"ii"', '"ij,jx"', '"ijx->"', '"mk,kn,n->"', '"...i"', '"bool"', '"c64"'),
    *('"u64,i64"', '"i8,i8->i32"', '"u8,bool->u16"', '"c128,f16->bool"', '"mean"', '"or"'),
    *('"lt"', '"div"', '"scilab"', '"scilab-static"', '"tensorflow"', '"table.toml"'),
    *('"\\u0000"', '"\\n"', '"\u0663"', '"«é»"', f'"{"x" * 5000}"', '"""\n"""'),
    *('"for"', '"require"', '"inv"', '"argmax"', '"where"', '"i%2"', '"i/2"', '"0..i"', '"{"'),
]
WORDS = [
    *("library", "kernel", "dispatch", "name", "rules", "pattern", "types", "sizes", "op", "ops"),
    *("reduce", "m", "i", "x", '""', '"\\n"', "block_m5_n5", "predict_check", "a.b", "kernel.f"),
    *("for", "in", "require", "args", "hermitian"),
]
SCRAPS = [*"[]{}\"'=,.#\\\n\r\t \0\x1b\u2028\ufeff-+?>%", '"""', "'''", "[[", "]]", "9" * 5000]
VALUE = r'"[^"\n]*"|\b\d+\b|true|false|\{[^}\n]*\}|(?<== )\[[^]\n]*\]'
IDENTIFIER = re.compile(r"[A-Za-z][A-Za-z0-9_]*")


def swap(rng, text, pattern, choices):
    matches = list(re.finditer(pattern, text))
    if not matches:
        return text
    match = rng.choice(matches)
    return text[: match.start()] + rng.choice(choices) + text[match.end() :]


def mutate(rng, text):
    """Most mutations keep the text TOML, so that they reach the checks behind the parser."""
    lines = text.splitlines(keepends=True)
    at = rng.randrange(len(text) + 1)
    match rng.randrange(10):
        case 0:
            return text[:at] + rng.choice(SCRAPS) + text[at + rng.randrange(3) :]
        case 1:
            return swap(rng, text, r"(?m)^.*\n", ["", *lines])
        case 2:
            return swap(rng, text, r"\b[a-z]+(?= =|\]|\.)", WORDS)
        case 3:
            return swap(rng, text, r'\b\d+\b|"[a-z?](\+1)?"', VALUES)
        case 4:
            return swap(rng, text, r"(?m)^.* = .*\n", [""])
        case _:
            return swap(rng, text, VALUE, VALUES)


def check(tables, data):
    """Whether the table was accepted."""
    try:
        library = tables.read(data)
    except InputError as error:
        for line in str(error).split("\n"):
            assert re.match(r"table\.toml:\d+: \S", line), line
            assert line.isprintable(), line
        return False
    names = [k.name + suffix for k in library.kernels for suffix in ("", "_check")]
    assert len(set(names)) == len(names)
    assert all(map(IDENTIFIER.fullmatch, [library.name, *names]))
    for kernel in library.kernels:
        assert tuple(kernel.sizes) == kernel.formula.indices
        assert (
            len(kernel.contraction.dtypes)
            == len(kernel.contraction.inputs)
            == len(kernel.contraction.arithmetic.casts)
        )
        for size in kernel.sizes.values():
            assert 0 <= size.offset < 2**63
            assert size.follows in (None, *kernel.size_arguments)
    assert len(warnings(library)) <= len(library.rows)
    return True


@pytest.mark.parametrize(
    "seeds", [range(1500), pytest.param(range(1500, 20000), marks=pytest.mark.full)]
)
def test_mutations(tables, seeds):
    accepted = 0
    for seed in seeds:
        rng = random.Random(seed)
        text = SAMPLE
        for _ in range(rng.choice([1, 1, 2, 3])):
            text = mutate(rng, text)
        data = bytearray(text.encode(rng.choice(["utf-8", "utf-8", "utf-16"])))
        if rng.random() < 0.05:
            data[rng.randrange(len(data))] = rng.randrange(256)
        try:
            accepted += check(tables, bytes(data))
        except Exception as error:
            error.add_note(f"seed {seed}:\n{text[:2000]}")
            raise
    assert len(seeds) // 20 < accepted < len(seeds) // 2


HARD_CASES = {
    "long decimal": "sizes = { m = " + "9" * 5000 + " }",
    "long hexadecimal": "sizes = { m = 0x" + "f" * 5000 + " }",
    "long link": 'sizes = { m = "k+' + "9" * 5000 + '" }',
    "deep arrays": "sizes = " + "[" * 5000,
    "deep tables": "sizes = " + "{ a = " * 5000,
    "deep tables without keys": "sizes = " + "{ = " * 5000,
    "deep tables with only dots": "sizes = " + "{ . = " * 5000,
    "long dotted key": "a." * 50000 + "a = 1",
    "long header": "[" + "a." * 50000 + "a]",
    "open string": 'op = """' + "\\" * 50001,
}


@pytest.mark.parametrize("name", HARD_CASES)
def test_hard_cases(tables, name):
    assert not check(tables, tables.one_row(more=HARD_CASES[name]))
    assert tables.errors(tables.one_row(more=HARD_CASES[name]))[0].startswith("table.toml:6: ")
