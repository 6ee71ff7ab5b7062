"""Which formulas draw which warnings, and what `strict` and `allow` do to them."""

import re

import pytest

from einsmith.cli.main import main
from einsmith.paths import ROOT
from einsmith.read.table import read_table
from einsmith.read.warnings import FINDERS, warnings
from importers.harness import table_of

SYMMETRIC = 'symmetric = ["G"]'
WINDOW = "fill = { x = 0 }\nshapes = { x = [9] }\nsizes = { n = 9, k = 3 }"
PADDED = 'fill = { x = 0 }\nshapes = { x = ["n"] }'


def drawn(tables, formula, dtype="f32", more=""):
    [row] = tables.read(tables.formula(formula, f'"{dtype}"', more)).rows
    return row.warnings


@pytest.mark.parametrize(
    ("formula", "dtype", "remedy"),
    [
        ("y[i] = max(x[i], -inf)", "f32", "not infinity; for that, write inf();"),
        ("y[i] = min(x[i], INFINITY) * INFINITY", "f16", "write inf();"),
        ("y[i] = x[i] + NaN", "f64", "not NaN; for that, write (0/0);"),
        ("y[i] = min(x[i], inf)", "i8", "i8 has none, so write 127 for inf and -128 for -inf;"),
        ("y[i] = lt(x[i], inf)", "f32,i32->i32", "write f32(inf())"),
        ("y[i] = min(x[i], inf)", "f32,f32->f32", "write inf(), and take inf out of types;"),
        ("y[i] = x[i] * inf[]", "f32", None),
        ("let inf = 1/0; y[i] = min(x[i], inf)", "f32", None),
        ("y[inf] = x[inf] * info", "f32", None),
    ],
)
def test_nonfinite(tables, formula, dtype, remedy):
    found = drawn(tables, formula, dtype)
    assert list(found.values()) == ["nonfinite"] * bool(remedy)
    assert all(remedy in text for text in found)


@pytest.mark.parametrize(
    ("formula", "more", "warns"),
    [
        ("x[n+1] = a[n] * x[n]", "shapes.x = [4]\nsizes.n = 3", True),
        ("x[n] = x[n-1] + a[n]", PADDED, True),
        ("x[n] += x[n-1]", PADDED, True),
        ("x[n] = r[n] + gamma * x[n+1]", PADDED, True),
        ("x[n+2] = x[n+1] + x[n]", "shapes.x = [9]\nsizes.n = 7", True),
        ("x[n] = u[n] - a[k] * x[n-k-1]", WINDOW, True),
        ("x[n+2] = a[k] * x[n+k]", WINDOW.replace("k = 3", "k = [2]"), True),
        ("x[t+1,i] = A[i,j] * x[t,j]", "shapes.x = [5, 2]\nsizes = { t = 4, i = 2, j = 2 }", True),
        ("x[t+1,i+1] = x[t,i] + x[t,i+2]", "shapes.x = [5, 9]\nsizes = { t = 4, i = 7 }", True),
        ("let x[n] = a[n]; x[n] += x[n-1]; y[n] = x[n]", PADDED, True),
        ("for t { x[t,n] += x[t,n-1] }", "fill.x = 0", True),
        ("for it { x[n] += x[n-1] }", PADDED, True),
        ("for n { x[n] += x[n-1] }", PADDED, False),
        ("for n reversed { x[n] = u[n] - a[k] * x[n+k+1] }", WINDOW, False),
        ("for t { x[t,n] = a * x[t-1,n-1] }", "fill.x = 0", False),
        ("x[i] = A[i,j] * x[j]", "", False),
        ("x[n] = x[n-1]", PADDED, False),
        ("x[n] = x[n+1] - x[n]", PADDED, False),
        ("x[n] += c * (x[n-1] - 2 * x[n] + x[n+1])", PADDED, False),
        ("x[n] = h[k] * x[n-k]", WINDOW, False),
        ("x[n] = a[n] * x[8-n]", "sizes.n = 9", False),
        ("x[n+4] = a[n] * x[n]", "shapes.x = [8]\nsizes.n = 4", False),
        ("x[2*n+1] = a[n] * x[2*n]", "sizes.n = 4", False),
        ("x[1,n+1] = a[n] * x[0,n]", "shapes.x = [2, 5]\nsizes.n = 4", False),
        ("x[1] = a * x[0]", "", False),
        ("y[n+1] = a[n] * x[n]", "", False),
        ("x[id[n]] = a[n] * x[id[n]]", "shapes.x = [9]", False),
    ],
)
def test_recurrence(tables, formula, more, warns):
    assert list(drawn(tables, formula, more=more).values()) == ["recurrence"] * warns


@pytest.mark.parametrize(
    ("formula", "warns"),
    [
        ("G[i,j] = conj(H[r,i]) * H[r,j]", True),
        ("G[b,i,j] += w * x[b,i] * conj(x[b,j])", True),
        ("G[i,l] = F[i,j] * G[j,k] * conj(F[l,k]) + Q[i,l]", True),
        ("G[i,j] = a[i] * conj(b[j]) + b[i] * conj(a[j])", True),
        ("G[i,j] = A[i,j] + conj(A[j,i])", True),
        ("let t[i,k] = F[i,j] * P[j,k]; let u[l,k] = conj(F[l,k]); G[i,l] = t[i,k] * u[l,k]", True),
        ("G[i,j] = H[r,i] * H[r,j]", False),
        ("G[i,j] = conj(H[r,i] * H[r,j])", False),
        ("G[i,j] = H[r,i] * conj(w[r]) * w[r] * H[r,j]", False),
        ("G[i,j] = a[i] * conj(a[j]) + conj(a[i]) * a[j]", False),
        ("G[i,j] = f32(a[i] * conj(a[j]))", False),
        ("G[i,j] = 1j * f32(a[i] * conj(a[j]))", False),
        ("G[i,j] += conj(G[i,j])", False),
        ("G[i,i] += conj(a[i]) * a[i]", False),
    ],
)
def test_hermitian(tables, formula, warns):
    assert list(drawn(tables, formula, "c64", SYMMETRIC).values()) == ["hermitian"] * warns


@pytest.mark.parametrize(
    ("value", "warns"),
    [
        ("(a[i] + 1j * b[i]) * (a[j] - 1j * b[j])", True),
        ("(a[r,i] + b[r,i] * 1j) * conj(a[r,j] + b[r,j] * 1j)", True),
        ("a[i,j] + 0.5j * (b[i,j] - b[j,i])", True),
        ("(a[i] + 1j * b[i]) * (a[j] + 1j * b[j])", False),
        ("-(a[i] - 1j * b[i]) * (a[j] - 1j * b[j])", False),
        ("a[i,j] - 1j * (b[i,j] + b[j,i])", False),
        ("a[i,j] + 1j * (b[i] - b[j]) * (b[i] - b[j])", False),
    ],
)
def test_hermitian_from_real_and_imaginary_parts(tables, value, warns):
    found = drawn(tables, f"G[i,j] = {value}", "f32,f32->c64", SYMMETRIC)
    assert list(found.values()) == ["hermitian"] * warns


@pytest.mark.parametrize(
    ("formula", "keys", "warns"),
    [
        ("G[i,j] = H[r,i] * H[r,j]", 'hermitian = ["G"]', True),
        ("G[i,j] = Q[i,j]", 'hermitian = ["G"]\nsymmetric = ["Q"]', True),
        ("G[i,j] = Q[i,j]", 'hermitian = ["Q"]\nsymmetric = ["G"]', True),
        ("G[i,j] = Q[j,i]", 'hermitian = ["G", "Q"]', False),
        ("G[i,j] = conj(H[r,i]) * H[r,j]", 'hermitian = ["G"]', False),
        ("G[i,l] = F[i,j] * G[j,k] * conj(F[l,k]) + Q[i,l]", 'hermitian = ["G", "Q"]', False),
        ("G[i,j] = a[i] * conj(b[j]) + b[i] * conj(a[j])", 'hermitian = ["G"]', False),
        ("G[i,j] = f32(a[i]) * f32(a[j])", 'hermitian = ["G"]', False),
        ("G[i,i] += r[i]", 'hermitian = ["G"]', False),
    ],
)
def test_a_value_with_the_other_symmetry(tables, formula, keys, warns):
    assert list(drawn(tables, formula, "c64", keys).values()) == ["hermitian"] * warns


def test_real_numbers_and_whole_results_are_not_taken_for_hermitian(tables):
    formula = "G[i,j] = conj(H[r,i]) * H[r,j]"
    for dtype, more in (("f32", SYMMETRIC), ("c64->f32", SYMMETRIC), ("c64", "")):
        assert not drawn(tables, formula, dtype, more)


@pytest.mark.parametrize(
    ("marked", "cause"),
    [
        ("y[o] = max({W[o,i] * x[i]} + b[o], 0)", "what is added to it counts once for each i"),
        ("y[o] = 2 * ({W[o,i] * x[i] + V[o,i] * u[i]} + b[o])", "what is added to it"),
        ("g[k] = A[o,k] * sub({A[o,i] * x[i]}, b[o])", "what is added to it"),
        ("y[o] = max({W[o,i] * x[i]}, 0)", "max is taken once for each i"),
        ("y[o] = exp(-{W[o,i] * x[i] / t})", "exp is taken"),
        ("y[n] = softmax(n: {q[i] * K[n,i]})", "softmax is taken"),
        ("y[] = max(o: {W[o,i] * x[i]})", "max is taken"),
        ("s[] = ({r[i] * r[i]}) / ({p[i] * q[i]})", "it divides once for each i"),
        ("y[j] = x[j] / ({x[i] * x[i]})", "it divides"),
        ("y[j] = exp(x[j]) / ({exp(x[i])})", "it divides once for each i"),
        ("y[m,j] = g * x[m,j] / ({x[m,i]} + eps)", "it divides"),
        ("m[] = ({w[i] * x[i]}) / ({w[i]})", "it divides once for each i"),
        ("m[d] = x[i,d] * w[i] / ({w[i]})", "it divides"),
        ("s[] = ({a[i] * b[i]}) * ({c[i] * d[i]})", "the brackets are multiplied"),
        ("s[] = ({A[o,i] * x[i]} - b[o]) * ({A[o,i] * x[i]} - b[o])", "what is added to it"),
    ],
)
def test_parentheses_and_both_remedies(tables, marked, cause):
    """Braces mark the parts that seem to be sums."""
    formula = re.sub("[{}]", "", marked)
    [(text, name)] = drawn(tables, formula).items()
    assert name == "parentheses"
    assert re.search(f"i is summed around the whole term, not just this \\w+, so {cause}", text)
    assert not drawn(tables, marked.replace("{", "add(i: ").replace("}", ")"))
    assert not drawn(tables, formula.replace("= ", "= add(i: ") + ")")


@pytest.mark.parametrize(
    "formula",
    [
        "s[] = max(x[i], 0)",
        "s[] = max(w[i] * x[i] + b[i], 0)",
        "s[] = (x[i] - m[]) * (x[i] - m[])",
        "s[] = (x[i] - m[i]) * (x[i] - m[i]) / (d[i] * d[i])",
        "s[] = v[i] * (w[i] * x[i] + 1)",
        "x[i] -= beta * v[i] * (v[j] * x[j])",
        "y[i] = a * (A[i,j] * x[j] + B[i,j] * u[j])",
        "y[i] = (A[i,j] * x[j]) / d[i]",
        "y[i] = (K[i,j] + h * M[i,j]) * x[j]",
        "P[i,l] = (F[i,j] * P[j,k]) * F[l,k]",
        "y[i] = max(x[i] * x[i], 0)",
        "s[] = n / (x[i] + eps)",
        "s[] = (v[i] * x[i]) / (x[i] + k)",
        "s[] = (a[i] * b[i]) / c[i]",
        "f[j] = x[j] / (x[j] + x[i])",
        "f[j] = w[i] * (x[j] / x[i])",
        "f[j] = x[j] / x[i] * w[i]",
        "y[d] = softmax(n: s[n]) * V[n,d]",
    ],
)
def test_brackets_that_mislead_nobody(tables, formula):
    assert not drawn(tables, formula)


def test_brackets_before_a_division_of_integers(tables):
    [text] = drawn(tables, "y[i] = (A[i,j] * x[j]) / 4", "i32")
    assert "it divides and truncates once for each j" in text
    assert not drawn(tables, "y[i] = add(j: A[i,j] * x[j]) / 4", "i32")


def test_names(tables):
    [text] = drawn(tables, "y[i] = i * x[i]")
    assert "write index(i)" in text
    assert list(drawn(tables, "let t[] = x[i]; y[i] = i * x[i]").values()) == ["shadow", "unused"]


def test_allow_silences_only_what_it_names(tables):
    formula = "let t[] = x[i]; y[i] = max(x[i], -inf)"
    [text] = drawn(tables, formula, more='allow = ["unused", "recurrence"]')
    assert text.startswith("table.toml:4: kernel.f: warning: column 46: inf is a scalar argument")
    advised = re.search(r"allow = \[.*?\]", text)[0]
    assert list(drawn(tables, formula, more=advised).values()) == ["unused"]
    error = tables.formula_error(formula, more='allow = ["recurence"]')
    assert (
        error == 'table.toml:6: kernel.f: unknown warning "recurence"; did you mean "recurrence"?'
    )


@pytest.mark.parametrize("command", ["generate", "build", "test", "bench", "explain"])
def test_strict_makes_each_warning_an_error(tables, capsys, command):
    text = tables.formula("y[i] = max(x[i], -inf)").replace("[kernel", "strict = true\n[kernel")
    text += '[kernel.g]\npattern = "k,k->"\ntypes = "i16,i16->i32"\n'
    tables.path.write_text(text)
    assert main([command, "table.toml", *["-o", "out"] * (command in ("generate", "build"))]) == 2
    places = re.findall(r"(?m)^table.toml:(\d+): .*error under strict: ", capsys.readouterr().err)
    assert places == ["5", "7"]
    assert list(tables.path.parent.iterdir()) == [tables.path]
    allowed = text.replace("types", 'allow = ["nonfinite", "overflow"]\ntypes')
    assert warnings(tables.read(allowed)) == []


def test_the_examples_draw_none():
    paths = [x for x in ROOT.glob("examples/**/*.toml") if "[library]" in x.read_text()]
    assert len(paths) > 3
    assert [text for path in paths for text in warnings(read_table(path))] == []


def test_the_manual_lists_every_warning():
    section = (ROOT / "docs/table.md").read_text().partition("## Warnings")[2]
    assert re.findall(r"(?m)^\| `(\w+)` \|", section) == list(FINDERS)


def test_an_imported_table_allows_what_its_file_means(tmp_path):
    a, c = "memref<4x4xi16>", "memref<4x4xi32>"
    product = f"linalg.matmul ins(%a, %b : {a}, {a}) outs(%c : {c})"
    source = f"func.func @f(%a: {a}, %b: {a}, %c: {c}) {{\n{product}\nreturn\n}}\n"
    assert table_of(tmp_path, "mlir", source)["kernel"]["f"]["allow"] == ["overflow"]
    assert warnings(read_table(tmp_path / "nav.toml")) == []
