"""What loops, `require`, ranges, positions and matrix functions mean for a row's signature."""

import pytest

from einsmith.model.formula import MatrixStatement, Requirement, folds
from einsmith.read.warnings import warnings


def signature(kernel):
    operands = (f"{x.name}[{','.join(map(str, kernel.shape(x)))}]" for x in kernel.parameters)
    return " ".join([*operands, *kernel.size_arguments, *["status"] * kernel.returns_status])


@pytest.mark.parametrize(
    ("formula", "more", "expected"),
    [
        ("for t { for u reversed { y[u] += x[t] * z[k] } }", "", "x[t] z[k] y[u] t k u"),
        ("for t { y[] = 2 * y[] }", "", "y[] t"),
        ("for j { L[j,j] = d[j] }", "", "d[j] L[j,j] j"),
        ("require lt(a[k], s); y[i] = x[i]", "", "a[k] s[] x[i] y[i] k i status"),
        ("require (lt(s, 1)); y = 0", "", "s[] y[] status"),
        ("y[r] = add(k in p[r]..p[r+1]: v[k])", "", "p[r+1] v[k] y[r] k r status"),
        ("y[r] = add(k in p[r]..q[r]: 1)", "", "p[r] q[r] y[r] k r status"),
        ("y[i] = x[i/2] + z[i%3]", "sizes.i = 7", "x[4] z[3] y[7]"),
        ("y[i/2, i%2] = x[i]", "sizes.i = 8", "x[8] y[4,2]"),
        ("y[i,c] = delta(label[i], c)", "", "label[i] y[i,c] i c"),
        ("y[] = delta(i,i)", "", "y[] i"),
        ("x[i] = b[j] * inv(A)[i,j]", "", "b[j] A[j,j] x[j] j status"),
        ("x[e,j] = pinv(A)[e,j,i] * b[e,i]", "", "A[e,i,j] b[e,i] x[e,j] e j i status"),
        ("d[] = det(A)[] * A[i,j]", "", "A[i,i] d[] i"),
        ("d[] = det(A)[]", 'shapes.A = ["n", "m"]', "A[n,n] d[] n"),
        ("R[j,k] = qr_r(A)[j,k]", 'shapes.A = ["m", "n"]', "A[m,j] R[j,j] j m status"),
        (
            "y[i,j] = inv(A)[i,j]",
            "sizes = { i = 2, j = 2 }\nshapes.A = [4, 4]",
            "A[4,4] y[2,2] status",
        ),
        (
            "y[e,i] = inv(A)[k[e],i,j]",
            'shapes.A = ["n", "i", "i"]',
            "A[n,i,i] k[e] y[e,i] e i n status",
        ),
        ("y[i,j] = chol(A)[i,j]", 'shapes.A = ["A_row", "A_row"]', "A[i,i] y[i,i] i status"),
        ("for t { y[t] = add(t: inv(A)[t,i,i]) }", "", "A[t,i,i] y[t] i t status"),
    ],
)
def test_signatures(tables, formula, more, expected):
    assert signature(tables.kernel(formula, more=more)) == expected


@pytest.mark.parametrize(
    "word",
    ["for", "require", "let", "in", "reversed", "inv", "det", "index", "delta", "where", "inf"],
)
def test_no_word_is_reserved(tables, word):
    for formula, expected in {
        "@[@] = x[@]": "x[@] @[@] @",
        "@ = s; @ += 1; @ -= 2": "s[] @[]",
        "y[i] = @ * add(@: x[@]) + add(k, @: A[k,@])": "@[] x[@] A[k,@] y[i] @ k i",
        "let @[i] = x[i]; y[i] = @[i]": "x[i] y[i] i",
        "for @ { y[@] = 1 }; for @ reversed { y[@] += 1 }": "y[@] @",
        "y[i] = add(@ in p[i]..q[i]: x[@])": "p[i] q[i] x[@] y[i] @ i status",
        "require @[i,i]; y[i,j] = inv(@)[i,j]": "@[i,i] y[i,i] i status",
    }.items():
        assert signature(tables.kernel(formula.replace("@", word))) == expected.replace("@", word)


@pytest.mark.parametrize(
    ("formula", "types", "expected"),
    [
        ("y[r] = argmax(k: v[r,k])", '{ v = "f64" }', "v:f64 y:i32"),
        ("y[i] = index(i)", "{}", "y:i32"),
        ("y[i] = where(m[i], a[i], 0)", '{ m = "f64", a = "i8" }', "m:f64 a:i8 y:i8"),
        ("require lt(a[i], s); y = 0", '{ a = "f64", y = "i8" }', "a:f64 s:f64 y:i8"),
        ("y[r] = add(k in 0..n[r]: v[r,k]) / n[r]", '"f32"', "n:i32 v:f32 y:f32"),
        ("y[r] = add(k in p[r]..p[r+1]: v[k])", '"i64,f16->f32"', "p:i64 v:f16 y:f32"),
        ("y[] = argmin(i: abs(index(i) - 2.5))", '"i32"', "y:i32"),
        ("y[i,j] = chol(A)[i,j]", '{ A = "f64" }', "A:f64 y:f64"),
    ],
)
def test_dtypes(tables, formula, types, expected):
    parameters = tables.kernel(formula, types).parameters
    assert " ".join(f"{x.name}:{x.dtype}" for x in parameters) == expected


@pytest.mark.parametrize(
    ("types", "working"),
    [
        ("f16", "f32"),
        ("i8->f64", "f64"),
        ("f64->f32", "f64"),
        ("f32->i32", "f32"),
        ("c64->f32", "c64"),
    ],
)
def test_a_matrix_function_is_never_narrower_than_its_matrix(tables, types, working):
    (made,) = tables.kernel("y[i,j] = inv(A)[i,j]", f'"{types}"').formula.matrix_statements
    assert made.target.dtype.name == working


def test_a_condition_and_an_argmax_compute_in_their_own_types(tables):
    formula = "y[i] = where(gt(a[i] * a[i], 0.1), argmax(k: a[k] + a[i]), 0)"
    (statement,) = tables.kernel(formula, '"f64->i8"').formula.statements
    found = {x.arithmetic.operation: x.arithmetic.casts[0].name for x in folds(statement.value)}
    assert (found["gt"], found["add"]) == ("f64", "f64")


@pytest.mark.parametrize(
    ("formula", "count"),
    [
        ("x[i] = inv(A)[i,j] * b[j]; y[k] = inv(A)[j,k] * b[j]", 1),
        ("x[i] = inv(A)[i,i]; A[i,j] = 1; y[i] = inv(A)[i,i]", 2),
        ("x[i] = inv(A)[i,i] + inv_spd(A)[i,i]", 2),
        ("x[e,i] = inv(A)[e,i,i]; y[f,i] = inv(A)[f,i,i]", 1),
        ("x[e,i] = inv(A)[e,i,i] + inv(A)[e/2,i,i]", 2),
        ("x[i] = inv(A)[i,i]; for t { y[t,i] = inv(A)[i,i] }", 1),
        ("x[i] = inv(A)[i,i]; for t { y[t,i] = inv(A)[i,i]; A[i,j] += 1 }", 2),
        ("for t { x[t,i] = inv(A)[t,i,i] }; for t { y[t,i] = inv(A)[t,i,i] }", 2),
        ("for t { x[t] = inv(A)[k[t],i,i] + A[n,i,i] + inv(A)[k[t],i,i] }", 1),
        ("for t { x[t] = inv(A)[k[t],i,i] + A[n,i,i] + add(t: inv(A)[k[t],i,i]) }", 2),
    ],
)
def test_a_function_is_made_once_while_its_matrix_stays(tables, formula, count):
    more = 'shapes.A = ["n", "i", "i"]' * ("k[t]" in formula)
    assert len(tables.kernel(formula, more=more).formula.matrix_statements) == count


def test_statements_know_their_loops(tables):
    formula = (
        "for t {\n let S[i,j] = A[t,i,j]\n for u reversed { require det(S)[] }\n}\nfor t { y = 1 }"
    )
    statements = tables.kernel(formula).formula.statements
    assert [type(s) for s in statements[1:3]] == [MatrixStatement, Requirement]
    loops = [[(x.letter, x.reverse) for x in s.loops] for s in statements]
    outer, inner = ("t", False), ("u", True)
    assert loops == [[outer], [outer, inner], [outer, inner], [outer]]
    assert statements[0].loops[0] == statements[2].loops[0] != statements[3].loops[0]


@pytest.mark.parametrize(
    ("marked", "more", "cause"),
    [
        ("y[i] = ~inv(A)[i,j] * b[j]", "sizes = { i = 4, j = 3 }", "A is 4 x 3; for least squares"),
        ("y[i] = ~chol(A)[i,j]", 'sizes = { i = "?", j = "?" }', "A is i x j; link its two sizes"),
        ("y[] = 2 * ~det(A)[]", "shapes.A = [2, 3]", "det takes a square matrix, but A is 2 x 3"),
        ("y[j] = ~pinv(A)[j,i]", "sizes = { i = 2, j = 3 }", "no more columns than rows"),
        ("y[] = 2 * ~det(A)[]", "", "nothing says how many rows and columns A has"),
        ("y[] = ~inv(A)[0,0]", "", "nothing says how many rows and columns A has"),
        ("R[j,k] = ~qr_r(A)[j,k]", "", "nothing says how many rows A has"),
        (
            "y[i] = ~inv(A)[i+1,i]",
            "sizes.i = 3",
            "can leave the result of this inv, which is 3 x 3",
        ),
    ],
)
def test_sizes_that_do_not_fit_are_errors_at_the_column(tables, marked, more, cause):
    first, _, _ = tables.formula_error(marked.replace("~", ""), more=more).split("\n")
    assert first.startswith(f"table.toml:4: kernel.f: column {12 + marked.index('~')}: ")
    assert cause in first


def test_every_member_of_a_family_must_fit(tables):
    error = tables.formula_error("y[j] = pinv(A)[j,i]", more="sizes = { i = [2, 4], j = 3 }")
    assert "A is 2 x 3 in f_i2" in error


@pytest.mark.parametrize("name", ["require", "inv_A", "A_row"])
@pytest.mark.parametrize(
    "key", ['args = ["@"]', 'symmetric = ["@"]', "constants.@ = 1", "shapes.@ = [1]", "fill.@ = 0"]
)
def test_the_table_cannot_name_what_the_reader_adds(tables, name, key):
    error = tables.formula_error("require s; y[i,j] = inv(A)[i,j]", more=key.replace("@", name))
    assert f'the row has no operand "{name}"; use one of ' in error
    assert set(error.split("use one of ")[1].split(", ")) == {"s", "y", "A"}


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("require lt(A[i,j] * x[j], b[i]); y = 0", "must hold for each j; write add(j: ...)"),
        ("require lt(x[i] * A[i,j] * x[j], 9); y = 0", "must hold for each i,j"),
        ("require gt(a[i] * b[i], 0); y = 0", None),
        ("require min(j: lt(A[i,j] * x[j], b[i])); y = 0", None),
        ("for t { require lt(a[t,i] * b[i], 1); y = 0 }", None),
        ("y[i] = where(m[i], A[i,k] * x[k], b[i])", "where is taken once for each k"),
        ("y[i] = where(lt(A[i,k] * x[k], 1), b[i], 0)", "lt is taken once for each k"),
        ("y[i] = where(m[i], A[i,k] * x[k], 0)", None),
        ("y[i] = max(inv(A)[i,j] * b[j], 0)", "max is taken once for each j"),
        ("for t { y[] = max(a[t] * b[t], y[]) }", None),
        ("y[] = add(k in 0..n: x[k])", "for a length that the caller passes, write n[]"),
        ("y[n] = add(k in 0..n: x[k])", None),
        ("y[] = w[n] * add(k in 0..n: x[k])", None),
        ("y[] = add(n, k in 0..n: x[k])", None),
        ("let S[i,j] = A[i,j]; y[] = det(S)[]", None),
        ("let d[] = x[i]; require d[]; y = 0", None),
        ("for t { let d[] = x[t]; y = 0 }", "the temporary d is never read"),
    ],
)
def test_warnings(tables, formula, cause):
    found = warnings(tables.read(tables.formula(formula)))
    assert [cause in x for x in found] == [True] if cause else not found


@pytest.mark.parametrize(
    ("keys", "warns"),
    [
        ('hermitian = ["S"]\nsymmetric = ["G"]', True),
        ('symmetric = ["S"]\nhermitian = ["G"]', True),
        ('hermitian = ["S", "G"]', False),
        ('hermitian = ["G"]', False),
    ],
)
def test_an_inverse_has_the_symmetry_of_its_matrix(tables, keys, warns):
    library = tables.read(tables.formula("G[i,j] = inv(S)[i,j]", '"c64"', keys))
    assert bool(warnings(library)) == warns
