"""Users' rule files."""

import random
from pathlib import Path

import pytest

from einsmith.errors import InputError
from einsmith.model.dtypes import F32, F64, I8, I32
from einsmith.rules import RuleError, load

MINE = """\
extends = "numpy"

[[rule]]
ops = ["einsum", "matmul"]
every = ["i8", "u8"]
type = "i32"
"""


def read(folder, content):
    (folder / "mine.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load("mine.toml", folder)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_own_rules_come_before_those_extended(tmp_path, encoding, newline):
    rules = read(tmp_path, MINE.replace("\n", newline).encode(encoding))
    assert (rules.name, rules.ops) == ("mine", load("numpy", tmp_path).ops)
    assert rules.resolve("matmul", "add", [I8, I8]).result == I32
    assert rules.resolve("add", "add", [I8, I8]).result == I8


def test_a_file_extends_another_from_its_own_folder(tmp_path):
    (tmp_path / "sub").mkdir()
    read(tmp_path / "sub", MINE)
    (tmp_path / "sub" / "more.toml").write_text('extends = "mine.toml"\nops = ["matmul"]')
    rules = load("sub/more.toml", tmp_path)
    assert rules.ops == ("matmul",)
    assert [path.name for path in rules.sources] == ["more.toml", "mine.toml", "numpy.toml"]
    assert rules.resolve("matmul", "add", [I8, I8]).result == I32


def test_inherited_rules_use_a_replaced_lattice(tmp_path):
    rules = read(tmp_path, 'extends = "numpy"\n[lattice.safe]\ni32 = ["f32"]\nf32 = []')
    assert rules.resolve("add", "add", [I32, F32]).result == F32
    with pytest.raises(RuleError):
        rules.resolve("add", "add", [F64, F32])


def test_an_op_can_be_added_to_a_set_that_lacks_it(tmp_path):
    rules = read(tmp_path, 'extends = "scilab-static"\n[[rule]]\nops = ["add"]\ntype = "f64"')
    assert rules.ops == ("add", "and", "or")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "mine.toml:1: rule: no op is defined"),
        ("\n[[rule]\n", "mine.toml:2: "),
        (b"\n\n\xff", "mine.toml:3: Invalid statement"),
        ("a = " + "[" * 5000, "mine.toml: a value is too long or nested too deeply"),
        ('\nextends = "nunpy"', "mine.toml:2: extends: 'nunpy' is neither .*did you mean 'numpy'"),
        ('extends = "mine.toml"', "extends: 'mine.toml' extends itself"),
        ('extends = "a\\u0000b"', "is neither a rule file"),
        ("extends = 3", "extends: expected a string, not 3"),
        (MINE + "evry = []", "mine.toml:7: rule.evry: unknown key; did you mean 'every'"),
        (MINE.replace("u8", "uint8"), "mine.toml:5: rule.every: unknown name 'uint8'"),
        (MINE + 'promote = "safe"', "mine.toml:3: rule: expected exactly one of"),
        (MINE + 'to = ["i8"]', "rule.to: this goes with promote"),
        (MINE + '[[rule]]\npromote = "safe"', "mine.toml:7: rule: the key ops is missing"),
        (MINE + '[[rule]]\nops = "add"\npromote = "saef"', ":9: .*did you mean 'safe'"),
        (MINE + '[lattice.x]\ni16 = []\ni8 = ["i16"]', ":9: lattice.x.i8: i16 needs a line"),
        (MINE + '[shapes]\nstretch = "no"', ":8: shapes.stretch: expected true or false"),
        (MINE + '[shapes]\nbroadcast = "axis"', "did you mean 'axes'"),
        (MINE + '[[empty]]\nops = ["add"]\ngives = "as_true"', "as_true is for and and or"),
        ('extends = "numpy"\n[rule]', "write each as a \\[\\[rule\\]\\] section"),
        ('extends = "numpy"\ntypes = []', "types: the list is empty"),
        ('extends = "scilab-static"\nops = ["mean"]', "unknown name 'mean'"),
    ],
)
def test_a_bad_file_is_named_with_the_line_and_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


def test_all_errors_come_at_once(tmp_path):
    with pytest.raises(InputError) as caught:
        read(tmp_path, MINE.replace("i32", "i33").replace("einsum", "einsun") + "x = 1")
    assert len(str(caught.value).splitlines()) == 3


def test_a_damaged_file_is_read_or_refused_but_never_crashes(tmp_path):
    lines = load("scilab", Path()).sources[0].read_text().splitlines()
    values = ["1", "[]", "[[]]", "{}", "[{}]", "true", '"i8"', '["i8", 2]', '""', "1979-05-27"]
    rng = random.Random(1)
    refused = 0
    for _ in range(200):
        damaged = list(lines)
        at = rng.randrange(len(lines))
        key, equals, _ = lines[at].partition("=")
        damaged[at] = f"{key}= {rng.choice(values)}" if equals else rng.choice(lines)
        try:
            read(tmp_path, "\n".join(damaged)).resolve("min", "add", [I8, F64])
        except (InputError, RuleError):
            refused += 1
    assert 100 < refused < 200
