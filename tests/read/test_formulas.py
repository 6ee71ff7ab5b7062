"""What formulas mean: their trees, dtypes, signatures, sizes and warnings."""

import pytest

from einsmith.model.formula import Access, Fold, Function, Literal
from einsmith.model.kernel import Options
from einsmith.read.table import read_table
from einsmith.read.tuning import description
from einsmith.read.warnings import warnings


def shown(x, types=False):
    match x:
        case Access():
            return x.operand
        case Literal():
            return f"{x.value}:{x.dtype}" if types else str(x.value)
    inner = " ".join(shown(argument, types) for argument in x.arguments)
    if isinstance(x, Function):
        return f"{x.name}({inner})"
    how = x.arithmetic
    over = f"<{how.reduction} {','.join(x.summed)}>" if x.summed else ""
    typed = f"{{{how.casts[0]}>{how.result}}}" if types else ""
    return f"{how.operation}{over}{typed}({inner})"


@pytest.mark.parametrize(
    ("formula", "tree"),
    [
        ("y[i] = A[i,j] * x[j] + b[i]", "add(mul<add j>(A x) b)"),
        ("y[i] = -A[i,j] * x[j] - b[i]", "add(neg(mul<add j>(A x)) neg(b))"),
        ("y[i] -= a[i] - b[i]", "add(neg(a) b)"),
        ("y[i] = (a[i] * -b[i]) * mul(c[i], -d[i])", "mul(a b c d)"),
        ("y[i] = a[i] * b[i] / c[i] * d[i]", "mul(div(mul(a b) c) d)"),
        ("y[i] = (a[i] + b[i]) * -2", "mul(add(a b) -2.0)"),
        ("s[] = max(x[i], 0)", "max<add i>(x 0.0)"),
        ("s[] = x[i] + z[j] + 1", "add(mul<add i>(x) mul<add j>(z) 1.0)"),
        ("d[m,n] = min(k: a[m,k] + b[k,n])", "add<min k>(a b)"),
        ("s[] = max(j, i: a[i,j,k])", "mul<add k>(mul<max i,j>(a))"),
        ("y[i] += max(k: a[i,k])", "mul(mul<max k>(a))"),
        ("y[i] += mean(k: a[i,k])", "mul<mean k>(a)"),
        ("y[i] = x[i] / sum(i: x[i])", "div(x mul<add i_2>(x))"),
        ("y[i] = clamp(x[i], 0, hi)", "min(max(x 0.0) hi)"),
        ("y[i] = conj(x[i]) * x[i]", "mul(x x)"),
        ("y[i,j] = 0", "mul(0.0)"),
        ("# why\r\n\r\ny[i] = a[i] +  # and\r\n b[i]\r\n - (c[i]\n)\n", "add(a b neg(c))"),
        ("let[i] = max[i] * .5e1", "mul(max 5.0)"),
    ],
)
def test_trees(tables, formula, tree):
    (statement,) = tables.kernel(formula).formula.statements
    assert shown(statement.value) == tree


@pytest.mark.parametrize(
    ("formula", "types", "tree"),
    [
        (
            "y[i] = 2 * x[i] - z[i]",
            '"f16"',
            "add{f32>f16}(mul{f32>f32}(2.0:f32 x) neg(mul{f32>f32}(z)))",
        ),
        ("y[i] = s * x[i]", '"bf16"', "mul{f32>bf16}(s x)"),
        ("y[i] = x[i] / z[i]", '"i32"', "div{i32>i32}(x z)"),
        ("y[i] = max(x[i], -128)", '"i8"', "max{i8>i8}(x -128:i8)"),
        ("y[] = conj(x[i]) * 2j", '"c64"', "mul<add i>{c64>c64}(conj(x) 2j:c64)"),
        ("y[i] = gt(x[i], 0.5) * z[i]", '"f32,i8->i8"', "mul{i8>i8}(gt{f32>bool}(x 0.5:f32) z)"),
        ("y[i] = gt(x[i] * x[i], 2)", '"f32->bool"', "gt{f32>bool}(mul{f32>f32}(x x) 2.0:f32)"),
        ("y[] = mean(i: x[i]) + 1", '"u8"', "add{u8>u8}(mul<mean i>{u64>u8}(x) 1:u8)"),
        ("y[i] = i8(x[i] * 2)", '"f32"', "mul{f32>f32}(mul{i8>i8}(mul{f32>f32}(x 2.0:f32)))"),
    ],
)
def test_dtypes_of_nodes(tables, formula, types, tree):
    assert shown(tables.kernel(formula, types).formula.statements[0].value, True) == tree


@pytest.mark.parametrize("types", ["f16", "u8,i8->i32", "bf16,f32", "i64,u64", "f64,f64->f32"])
@pytest.mark.parametrize(
    ("formula", "keys"),
    [
        ("out[m,n] = a[m,k] * b[k,n]", ""),
        ("out[m,n] += a[m,k] * b[k,n]", "accumulate = true"),
        ("out[m,n] = min(k: a[m,k] + b[k,n])", 'op = "add"\nreduce = "min"'),
    ],
)
def test_a_formula_is_its_pattern(tables, types, formula, keys):
    kernel, pattern = (
        tables.kernel(formula, f'"{types}"'),
        tables.row(types=types, more=keys).kernel,
    )
    assert kernel.contraction == pattern.contraction
    assert (kernel.operands, kernel.size_arguments) == (pattern.operands, pattern.size_arguments)


def test_the_signature(tables):
    formula = "let t[i] = s * B[i,k] * z[k]\nw[j,i] = t[i] * u[j]\nz[k] = A[k,j] * w[j,i]"
    kernel = tables.kernel(formula, more='strides = { w = { j = "?" }, B = { k = "?", i = 9 } }')
    assert " ".join(f"{x.name}:{x.role}" for x in kernel.operands) == (
        "s:scalar B:input u:input A:input z:output w:output t:temporary"
    )
    assert kernel.size_arguments == ("i", "k", "j")
    assert [(x.name, s.axis) for x, s in kernel.stride_arguments] == [("B", 1), ("w", 0)]


@pytest.mark.parametrize(
    ("formula", "types", "found"),
    [
        ("let t[i] = s * x[i]; y[i] = t[i]", '"f16"', "s:f32 x:f16 y:f16 t:f32"),
        ("let t[] = s * x[i]; y[] = t[]", '{ x = "i8", y = "i32" }', "s:i32 x:i8 y:i32 t:i32"),
        ("y[] = a[i] * b[i] + y[]", '{ a = "i8", b = "u8" }', "a:i8 b:u8 y:i16"),
        ("y[i] = gt(x[i], t)", '{ x = "f64" }', "x:f64 t:f64 y:bool"),
        ("y[t] = E[ids[t]] * E[t]", '"f32"', "E:f32 ids:i32 y:f32"),
        ("y[i] = x[i]; z[i] = s", '"f32,i8->f64,i16"', "x:f32 s:i8 y:f64 z:i16"),
    ],
)
def test_dtypes_of_operands(tables, formula, types, found):
    assert " ".join(f"{x.name}:{x.dtype}" for x in tables.kernel(formula, types).operands) == found


def test_a_pattern_takes_types_by_name(tables):
    text = tables.one_row().replace('"f32"', '{ out = "i32", b = "i8", a = "u8" }')
    assert tables.read(text).rows[0].kernel == tables.row(types="u8,i8->i32").kernel
    assert "no dtype for b" in tables.error(text.replace(' b = "i8",', ""))


def test_without_sizes_shared_axes_are_linked(tables):
    kernel = tables.kernel("P[i,l] = F[i,j] * P[j,k] * F[l,k] + q[u]")
    assert kernel.size_arguments == ("i", "u")
    assert tables.row("mk,nk->mn", more='symmetric = "out"').kernel.size_arguments == ("m", "k")


def test_families_take_long_indices(tables):
    sizes = 'sizes = { row = [2, 3], col = "row + 1" }'
    (row,) = tables.read(tables.formula("y[row] = A[row,col] / max(row: y[row])", more=sizes)).rows
    assert [x.name for x in row.members] == ["f_row2", "f_row3"]
    assert {x: n.offset for x, n in row.members[1].sizes.items()} == {
        "row": 3,
        "col": 4,
        "row_2": 3,
    }


def test_a_row_overrides_the_librarys_options(tables):
    text = tables.one_row(more='optimize = "speed"\nreproducible = true')
    text = text.replace("[kernel.f]", 'optimize = "size"\nmax_stack = 512\n[kernel.f]')
    library = tables.read(text + '\n[kernel.g]\npattern = "i->"\ntypes = "f32"')
    assert [x.options for x in library.kernels] == [Options(False, 512, True), Options(True, 512)]


def test_a_tuning_entry_tells_rows_apart(tables):
    plain = "out[m,n] = a[m,k] * b[k,n]; f32,f32->f32 in f32; m=? k=? n=?"
    assert description(tables.row().kernel) == plain
    keys = ["", "strides.a.m = 9", 'strides.a.m = "?"', 'optimize = "size"', "max_stack = 64"]
    assert len({description(tables.row(more=x).kernel) for x in keys}) == len(keys)


def test_softmax_takes_off_the_greatest(tables):
    value = tables.kernel("y[m,n] = softmax(n: x[m,n])").formula.statements[0].value
    assert isinstance(value, Fold)
    assert shown(value) == (
        "div(exp(sub(x mul<max n_2>(x))) mul<add n_3>(exp(sub(x mul<max n_4>(x)))))"
    )


def test_every_workload_reads(shared):
    paths = sorted((shared / "workloads").rglob("*.toml"))
    libraries = {f"{x.parent.name}/{x.stem}": read_table(x) for x in paths}
    counts = {name: len(library.kernels) for name, library in libraries.items()}
    assert len(counts) >= 15
    assert [text for library in libraries.values() for text in warnings(library)] == []
    assert counts["formulas/cp2k_blocks"] == 1161 + 1
