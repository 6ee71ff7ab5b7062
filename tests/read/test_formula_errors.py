"""A wrong formula is refused with its place and cause, and no text gets a traceback."""

import random
import re

import pytest

from einsmith.errors import InputError
from einsmith.model.formula import Access, Fold, Function, MatrixStatement, elements, free_indices
from einsmith.read import limits
from einsmith.read.tuning import description
from einsmith.read.warnings import warnings


@pytest.mark.parametrize(
    ("marked", "cause"),
    [
        ("~", "is empty"),
        ("y[i] = x[i] +~", "expected an operand, a number or an op, but found the end"),
        ("y[i] = a[i] ~b[i]", 'expected an operator or the end of the statement, but found "b"'),
        ("y[i] = ~(a[i] + b[i]", "never closed"),
        ("y[i] = x[i] ~** 2", "write a power as a product"),
        ("y[i] ~*= 2", "a statement uses =, += or -="),
        ("y[i] = x[i] ~\u2212 1", "retype it in ASCII"),
        ("mk,kn~->mn", "goes under the key pattern"),
        ("y[i] = ~maxx(x[i], 0)", 'did you mean "max"?'),
        ("y[i] = ~max(x[i])", "as in max(k: x[k])"),
        ("y[i] = ~lt(x[i], 1, 2)", "lt takes 2 arguments, not 3"),
        ("y[i] = min(~k: x[i])", "no index of what follows"),
        ("y[i] = x[i] * ~x[i,j]", "rank 2 here, but rank 1 before"),
        ("y[i] = s * ~s[]", "passed by value"),
        ("~y[i,i] = x[i]", "has an index twice"),
        ("y[i] = ~t[i]; let t[i] = x[i]", "read before its let"),
        ("let t[i] = ~t[i]; y[i] = t[i]", "read before its let"),
        ("let t[i] = 1; let ~t[i] = 2; y[i] = t[i]", "already has a let"),
        ("let t[i] ~+= x[i]", "no old value"),
        ("let ~t[i] = x[i]", "only temporaries"),
        ("y[i] = x[i ~* i]", "whole multiples"),
        ("y[i] = x[~0.5 * i]", "whole numbers"),
        ("k[i] = x[~k[i]]", "index operand k is written"),
        ("y[i] = x[~k[i + 1]]", "only plain indices"),
        ("y[i] = x[i] + ~128", "128 does not fit in i8"),
        ("y[i] = ~0.5 * x[i]", "0.5 does not fit in i8"),
        ("y[i] = ~2j * x[i]", "2j does not fit in i8"),
        ("y[i] = ~1e999", "too large"),
        ("y[i] = ~exp(x[i])", "take real floats"),
        ("~for t { }", "this loop is empty"),
        ("~for t { y[t] = x[t]", "never closed"),
        ("for t { y[t] = x[t] } ~}", "closes no loop"),
        ("for ~(t) { y[t] = x[t] }", "expected an index, as in for t { ... }"),
        ("for t ~in 0..5 { y[t] = x[t] }", "give t its count in sizes"),
        ("for t~, u { y[t,u] = 0 }", "put one loop within another"),
        ("for t ~reverse { y[t] = 0 }", 'expected "reversed" or "{"'),
        ("for t { for ~t { y[t] = 0 } }", "choose another index"),
        ("for t { let s[] = x[t] }; y[] = ~s[]", "lasts for one turn of the loop over t"),
        ("for t { let s[t] = x[t]; y[t] = ~s[t-1] }", "not whole until the loop over t ends"),
        ("for t { let s[t] = x[t]; y[t] = add(t: ~s[t]) }", "not whole"),
        ("for t { ~y[t,i,i] = 0 }", "has an index twice"),
        ("~require lt(x[i], 1)", "add a statement that writes"),
        ("require lt(x[i], 1)~, x[i]; y = 0", "join them with and(a, b)"),
        ("require~; y = 0", "expected an operand"),
        ("y[] = add(~k in 0..k: x[k])", "a bound of k holds k"),
        ("y[] = add(~j in 0..k, k: A[k,j])", "a bound of j holds k"),
        ("y[] = add(k in 0~..=3: x[k])", "a range leaves out its end"),
        ("y[] = add(k in 0~:3: x[k])", 'expected an operator or ".."'),
        ("y[] = add(k in 0..~: x[k])", "expected an index or a whole number"),
        ("y[r] = add(k in ~p[q[r]]..3: x[k])", "in a bound, p takes only multiples"),
        ("y[r] = add(k in 0..~y[r]: x[k])", "index operand y is written"),
        ("y[] = argmax(k, ~j: A[k,j])", "argmax takes one index"),
        ("y[] = ~argmin(x[k])", "as in argmin(k: x[k])"),
        ("y[] = x[~argmax(k: x[k])]", "a subscript cannot be computed by an op"),
        ("y[i] = ~delta(i)", "delta takes 2 arguments, not 1"),
        ("y[i] = ~index()", "index takes 1 argument, not 0"),
        ("y[i] = ~inf()", "inf does not fit in i8"),
        ("y[i] = ~where(x[i], 1)", "where takes 3 arguments, not 2"),
        ("y[i] = x[i~/0]", "takes a positive number on its right"),
        ("y[i] = x[i~%j]", "takes a positive number on its right"),
        ("y[i] = x[i] ~% 2", "% is for subscripts"),
        ("y[i,j] = inv(A~[i,j])", "inv takes just a name"),
        ("y[i,j] = ~inv(A)[i]", "as in inv(A)[i,j]"),
        ("y = ~det(A)", "as in det(A)[]"),
        ("y[] = A[i] * ~det(A)[]", "rank 2 here, but rank 1 before"),
        ("y[i,j] = ~chol(A)[i,j]", "chol can only take floats and complex numbers, not i8"),
        ("y[i] = ~solve(A, b)[i]", "write inv(A)[i,j] * b[j]"),
        ("y[i,j] = ~inv(T)[i,j]; let T[i,j] = 0", "T is read before its let"),
    ],
)
def test_errors_point_at_the_column(tables, marked, cause):
    formula, at = marked.replace("~", ""), marked.index("~")
    first, excerpt, caret = tables.formula_error(formula, '"i8"').split("\n")
    assert first.startswith(f"table.toml:4: kernel.f: column {12 + at}: ")
    assert cause in first
    assert (excerpt, caret) == (f"    {formula}", " " * (4 + at) + "^")


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "string",
    [
        '"""\n  y[i] = x[i]\n\n  z[i] = y[i] $\n"""',
        "'''y[i] = x[i] # \\n\nz[i] = $'''",
        '"""\ny[i] = x[i] \\\n   + \\\n  $"""',
        '"y[i] = \\u0078[i]\\n\\tz[i] = $"',
    ],
)
def test_the_place_is_that_of_the_file(tables, string, newline):
    text = f'{tables.HEAD}[kernel]\nf.types = "f32"\nf.formula = {string}\n'
    before = text[: text.index("$")].split("\n")
    first = tables.errors(text.replace("\n", newline))[0]
    assert first.startswith(f"table.toml:{len(before)}: kernel.f: column {len(before[-1]) + 1}: ")


@pytest.mark.parametrize(
    ("formula", "types", "more", "cause"),
    [
        ("y[i] = a[i] * b[i]", '{ a = "f32" }', "", "column 26: b has no dtype"),
        ("y[i] = a[i]", '{ A = "f32" }', "", 'no operand "A"; did you mean "a"?'),
        ("y[i] = s; z[i] = s", '{ y = "f32", z = "i8" }', "", "read as f32 and as i8"),
        ("y[i] = s * a[i]", '"f32->f32"', "", "reads s, a and writes y"),
        ("y[i] = and(a[i], 1)", '"f32"', "", "works on integers and bool"),
        ("y[i] = -a[i]", '"bool"', "", "no meaning in bool"),
        ("y[i] = a[k[i]]", '{ a = "f32", k = "f32" }', "", "give it an integer dtype"),
        ("y[i] = a[i]", '"f32"', "accumulate = true", "write += in the formula"),
        ("y[i] = a[i]", '"f32"', 'pattern = "i->i"', "not both"),
        ("y[i] = a[i]", '"f32"', "sizes = { i = 1, j = 2 }", "the formula's indices are i"),
        ("y[i] = A[i,j] * y[j]", '"f32"', "sizes = { i = 2, j = 3 }", "but i = 2 and j = 3"),
        ("y[] = a[i] * a[j]", '"f32"', 'sizes = { i = "?", j = "?" }', 'as in j = "i"'),
        ("y[i,j] = 0", '"f32"', 'sizes = { i = 2, j = 3 }\nsymmetric = ["y"]', "make them equal"),
        ("y[i] = 0", '"f32"', 'symmetric = ["y"]', "rank 1"),
        ("y[i] = 0", '"f32"', 'constants.y = "y.mtx"', "y is written"),
        ("y[i] = a[i]", '"f32"', 'constants.a = "a.mtx"', "give i one number"),
        ("y[i] = a[i]", '"f32"', "strides.a.j = 2", '"j" names no single axis of a'),
        ("y[i] = a[i]", '"f32"', "strides.a.i = -1", "0 or more"),
        ("y[i] = s", '"f32"', "strides.s.i = 1", "s is a scalar"),
        ("y[i,j] = 0", '"f32"', 'sizes = { i = "?", j = 5 }\nstrides.y.i = 4', "would overlap"),
        ("y[i] = a[i]", '"f32"', f"sizes.i = 4\nstrides.a.i = {2**60}", "smaller sizes or strides"),
    ],
)
def test_other_keys_must_agree(tables, formula, types, more, cause):
    assert cause in tables.formula_error(formula, types, more)


@pytest.mark.parametrize(
    ("make", "limit"),
    [
        (lambda n: "y = " + " * ".join(f"a{i}[i]" for i in range(n)), limits.MAX_FACTORS),
        (lambda n: "y = " + " + ".join(["a"] * n), limits.MAX_TERMS),
        (lambda n: "y = " + " + ".join(f"a{i}" for i in range(n - 1)), limits.MAX_NAMES),
        (lambda n: "y = " + " + ".join(f"a{i}[i{i}]" for i in range(n)), limits.MAX_INDICES),
        (lambda n: "y = " + "max(1, 2 + 3 * " * (n - 1) + "a" + ")" * (n - 1), limits.MAX_NESTING),
        (lambda n: "y = " + " / ".join(["a"] * n), limits.MAX_NESTING),
        (lambda n: "y += a\n" * n, limits.MAX_STATEMENTS),
        (lambda n: "y = a".ljust(n), limits.MAX_FORMULA_LENGTH),
        (lambda n: "y = " + "a" * n, limits.MAX_NAME),
        (lambda n: f"y = a[{','.join('i' * n)}]", limits.MAX_RANK),
        (lambda n: f"y = inv(a)[{','.join('i' * n)}]", limits.MAX_RANK),
        (lambda n: "y = " + " + ".join(f"index(i{i})" for i in range(n)), limits.MAX_INDICES),
        (
            lambda n: "".join(f"for i{i} {{" for i in range(n)) + "y += 1" + "}" * n,
            limits.MAX_LOOPS,
        ),
    ],
)
def test_limits(tables, make, limit):
    assert tables.kernel(make(limit)).formula.statements
    assert "over the limit of" in tables.formula_error(make(limit + 1))


SEEDS = [
    "P[i,l] = F[i,j] * P[j,k] * F[l,k] + G[i,u] * q[u] * G[l,u]",
    "let t[i] = s * conj(x[i]) / 2\nt[i] -= min(k: x[k] + 1)\ny[i,j] = clamp(t[i], -1, 1)",
    "y[i] += gt(x[i - 1], 0) * mean(j, k: x[k] * F[j, q[k]]) + F[i, i]",
    "y[q[i], 2 * (j + 1)] = i32(x[i]) - softmax(j: -F[j, j]) + y[i, j]",
    "for k reversed { let t[i] = x[i] * s\nrequire lt(t[i], 9)\ny[k, i] += inv(F)[i, j] * t[j] }",
    "y[i] = add(k in q[i]..q[i + 1], j in 0..k: x[k] * delta(j, i % 2)) + argmax(j: F[i, j])",
    "for i { y[i, i] = where(ge(index(i / 2), det(F)[]), chol(F)[i, j], -inf()) }",
    "y[i, j] = softmax(j in 0..i + 1: pinv(P)[k, j, i]) * qr_r(P)[k, j, j]",
]
WORDS = [*"[](),:+-*/=#;\n", *"ijkxyqtFPs012", "+=", "let ", "max(", "or(", "eq(", "1e9", "2j", ""]
WORDS += [*"{}%", "..", "for", "in", "require", "reversed", "inv_spd", "det", "index", "argmin"]
TYPES = ['"f32"', '"f16"', '"c64"', '"i8"', '"u64"', '"bool"', '{ x = "f16", F = "u8", q = "i8" }']
KEYS = ["fill = { x = 0 }", 'symmetric = ["F"]', "strides.F.j = 3", 'shapes.x = ["n"]', ""]


IMPLIED = re.compile(r"_(row|column|pivot)\b|\b(inv|inv_spd|det|chol|pinv|qr_r)_[A-Zxyqts]\b")


def check_node(node):
    if isinstance(node, Fold):
        assert len(node.arithmetic.casts) == len(node.arguments)
        assert node.ranges or set(node.summed) <= {
            x for y in node.arguments for x in free_indices(y)
        }
    if isinstance(node, Function):
        assert node.dtype == node.dtype.working
    for argument in getattr(node, "arguments", ()):
        check_node(argument)


def check_kernel(kernel):
    assert description(kernel).isprintable()
    for statement in kernel.formula.statements:
        given = [*statement.target.indices, *(loop.letter for loop in statement.loops)]
        given += statement.axes if isinstance(statement, MatrixStatement) else ()
        assert statement.value.dtype == statement.target.dtype
        assert set(free_indices(statement.value)) <= set(given)
        check_node(statement.value)
        for x in (*elements(statement.target), *elements(statement.value)):
            operand = kernel.by_name[x.operand]
            assert x.dtype == operand.dtype
            if isinstance(x, Access):
                assert kernel.shape(operand) == tuple(kernel.sizes[i] for i in x.indices)


@pytest.mark.parametrize(
    "seeds", [range(800), pytest.param(range(800, 20000), marks=pytest.mark.full)]
)
def test_mutated_formulas(tables, seeds):
    accepted = 0
    for seed in seeds:
        rng = random.Random(seed)
        words = re.findall(r"\w+|\.\.|\S|\n", rng.choice(SEEDS))
        for _ in range(rng.randrange(3)):
            at = rng.randrange(len(words))
            alike = [x for x in (*WORDS, *words) if x.isalnum() == words[at].isalnum()]
            words[at : at + rng.choice([0, 1, 1, 1])] = [rng.choice(alike)]
        formula = " ".join(words).replace("+ =", "+=").replace("- =", "-=")
        text = tables.formula(formula, rng.choice(TYPES), "\n".join(rng.sample(KEYS, seed % 3)))
        rules = rng.choice(["numpy", "numpy", "scilab", "tensorflow"])
        try:
            library = tables.read(text.replace("[kernel.f]", f'rules = "{rules}"\n[kernel.f]'))
            check_kernel(library.rows[0].kernel)
            warnings(library)
            accepted += 1
        except InputError as error:
            lines = str(error).split("\n")
            assert all(re.match(r"table\.toml:\d+: \S|    ", x) and x.isprintable() for x in lines)
            assert not IMPLIED.search(str(error)), text
        except Exception as error:
            error.add_note(f"seed {seed}:\n{text}")
            raise
    assert len(seeds) // 20 < accepted < len(seeds) // 2
