"""Sizes and families."""

import pytest


def kernels(row):
    """Each kernel as "name(size arguments) sizes"."""
    return [
        f"{k.name}({','.join(k.size_arguments)}) {' '.join(str(k.sizes[x]) for x in 'mkn')}"
        for k in row.kernels
    ]


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        (None, ["f(m,k,n) m k n"]),
        ('{ n = "?", k = 0, m = "?" }', ["f(m,n) m 0 n"]),
        ('{ m = 3, k = "m", n = "k - 3" }', ["f() 3 3 0"]),
        ('{ m = "k+1", k = "n+2", n = "?" }', ["f(n) n+3 n+2 n"]),
        ('{ m = "?", k = "m+2", n = "k-1" }', ["f(m) m m+2 m+1"]),
        ("{ m = [5], k = 1, n = 2 }", ["f(m) m 1 2", "f_m5() 5 1 2"]),
        (
            '{ n = [2, 1, 2], k = "?", m = [7] }',
            ["f(m,k,n) m k n", "f_m7_n2(k) 7 k 2", "f_m7_n1(k) 7 k 1"],
        ),
        (
            '{ m = "n+1", k = "m", n = [0, 4] }',
            ["f(n) n+1 n+1 n", "f_n0() 1 1 0", "f_n4() 5 5 4"],
        ),
        (
            '[{ m = 8, k = "m", n = 3 }, { m = 12, k = "m", n = 3 }]',
            ["f(m) m m 3", "f_m8() 8 8 3", "f_m12() 12 12 3"],
        ),
        (
            "[{ m = [1, 2], k = 9, n = 3 }, { m = 2, k = 9, n = [3, 4] }]",
            ["f(m,n) m 9 n", "f_m1_n3() 1 9 3", "f_m2_n3() 2 9 3", "f_m2_n4() 2 9 4"],
        ),
        ("[{ m = 1, k = 2, n = 3 }, { n = 3, k = 2, m = 1 }]", ["f() 1 2 3"]),
    ],
)
def test_sizes(tables, sizes, expected):
    assert kernels(tables.row(sizes=sizes)) == expected


def test_members_are_named_in_the_order_of_the_pattern_and_keep_case(tables):
    row = tables.row("kM,mk->mM", sizes="{ m = [1], M = [2], k = [3] }")
    assert [member.name for member in row.members] == ["f_k3_M2_m1"]


def test_members_share_all_but_their_sizes(tables):
    row = tables.row("i->", sizes="{ i = [1, 2] }", more="accumulate = true\nthreads = true")
    assert [(k.threads, k.contraction.accumulate) for k in row.kernels] == [(True, True)] * 3


def test_groups_as_sections(tables):
    groups = "[[kernel.f.sizes]]\ni = 2\n[[kernel.f.sizes]]\ni = {}\n"
    row = tables.row("i->", more=groups.format(3))
    assert [member.name for member in row.members] == ["f_i2", "f_i3"]
    assert tables.row_error("i->", more=groups.format(-3)).startswith("table.toml:9: ")


@pytest.mark.parametrize(
    ("size", "cause"),
    [
        ("-1", "size m = -1 is negative"),
        ("1.5", "size m = 1.5 is not a whole number"),
        ("nan", "not a whole number"),
        ("1e3", "write 1000"),
        ("true", "size m = true is not a size"),
        ('"15"', "without quotes"),
        ('"2*k"', 'size m = "2*k" is not a size'),
        ("2020-01-01", "is not a size"),
        ("{ a = 1 }", "size m = { a = 1 } is not a size"),
        ("[]", "is empty"),
        ('[1, "?"]', "as it is in a list"),
        ("[1, [2]]", "as it is in a list"),
        ("[1, -2]", "size m = -2 is negative"),
        (str(2**63), "too large"),
        (f'"k+{2**63 - 1}"', "too large"),
        ('"m"', "follows itself"),
        ('"q"', "follows q, which the pattern lacks"),
        ('"k-3"', "negative when k = 2"),
        ('"n-1"', 'turn it round: give m the size, and write n = "m+1"'),
    ],
)
def test_bad_size(tables, size, cause):
    error = tables.row_error(sizes=f'{{ m = {size}, k = 2, n = "?" }}')
    assert error.startswith("table.toml:6: kernel.f: ")
    assert cause in error


@pytest.mark.parametrize(
    ("sizes", "cause"),
    [
        ("{ m = 1 }", "no size for k, n"),
        ('{ m = "n", k = 1 }', "no size for n"),
        ("{ m = 1, k = 1, n = 1, x = 1 }", 'the size "x" is unused'),
        ("4", "sizes must be a table by letter"),
        ("[]", "empty list"),
        ('{ m = "k", k = "n", n = "k+1" }', "in a circle, k -> n -> k"),
        ('{ m = [2, 3], k = "m-1", n = 1 }', "negative when the argument m is 0"),
        ('[{ m = 2, k = "m-1", n = 1 }, { m = 3, k = "m-1", n = 1 }]', "turn it round"),
        ('[{ m = 1, k = 1, n = "?" }, { m = 2, k = 1, n = 5 }]', 'but n = "?" in the first group'),
        ('[{ m = 1, k = "m", n = 1 }, { m = 2, k = "m+1", n = 1 }]', "same in every group"),
    ],
)
def test_bad_sizes(tables, sizes, cause):
    error = tables.row_error(sizes=sizes)
    assert error.startswith("table.toml:6: kernel.f: ")
    assert cause in error


def test_a_misspelt_letter_suggests_the_missing_one(tables):
    _, unused = tables.errors(tables.one_row(sizes="{ m = 1, K = 2, n = 3 }"))
    assert unused.endswith('did you mean "k"?')


def test_sizes_are_checked_beside_a_bad_pattern(tables):
    pattern, size = tables.errors(tables.one_row("i->j", sizes="{ i = -1 }"))
    assert "pattern" in pattern
    assert "negative" in size
