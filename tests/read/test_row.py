"""A row's pattern, types, op and reduction."""

import pytest

from einsmith.model import dtypes


def signature(row):
    how = row.kernel.contraction
    return f"{','.join(map(str, how.dtypes))}->{how.arithmetic.result}"


@pytest.mark.parametrize(
    ("pattern", "formula"),
    [
        (" m k , k n -> m n ", "out[m,n] = a[m,k] * b[k,n]"),
        ("nk,km", "out[m,n] = a[n,k] * b[k,m]"),
        ("ii->i", "out[i] = a[i,i]"),
        ("ii", "out[] = a[i,i]"),
        ("ij,->ij", "out[i,j] = a[i,j] * b[]"),
        (",->", "out[] = a[] * b[]"),
        ("mM->Mm", "out[M,m] = a[m,M]"),
        ("ij,jk,lk->il", "out[i,l] = a[i,j] * b[j,k] * c[l,k]"),
    ],
)
def test_patterns(tables, pattern, formula):
    assert str(tables.row(pattern).kernel.formula) == formula


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [("", "empty"), ("...k,k->...", "fixed rank"), ("i->j", "j"), ("i1->i", "1"), ("i->ii", "i")],
)
def test_bad_patterns(tables, pattern, cause):
    start, _, rest = tables.row_error(pattern).partition(f'pattern = "{pattern}": ')
    assert start == "table.toml:4: kernel.f: "
    assert cause in rest


@pytest.mark.parametrize("dtype", dtypes.BY_NAME)
def test_one_dtype_stands_for_all(tables, dtype):
    assert signature(tables.row("i,i,i->i", dtype)) == f"{dtype},{dtype},{dtype}->{dtype}"


@pytest.mark.parametrize(
    ("pattern", "types", "more", "expected"),
    [
        ("i,i->", "u8,i8", "", "u8,i8->i16"),
        ("i,i->", "u8,i8->i32", "", "u8,i8->i32"),
        ("i,i->i", "f32", 'op = "lt"', "f32,f32->bool"),
        ("ij->i", "i32", 'reduce = "mean"', "i32->f64"),
        ("i,i->", " F32 , Float32 -> double ", "", "f32,f32->f64"),
        ("i,i->", "int8_t,uint16->INT64_T", "", "i8,u16->i64"),
        ("i,i->", "half,bfloat16->float", "", "f16,bf16->f32"),
        ("i,i->", "complex64,complex128", "", "c64,c128->c128"),
    ],
)
def test_types(tables, pattern, types, more, expected):
    assert signature(tables.row(pattern, types, more=more)) == expected


@pytest.mark.parametrize(
    ("types", "cause"),
    [
        ("f32,f32,f32->f32", "has 3 inputs, but the pattern has 2 input operands"),
        ("i8->i32", 'as in "i8,i8->i32"'),
        ("f32,f32->", "malformed"),
        ("f32,,f32", "malformed"),
        ("f32,f32->f32,f32", "malformed"),
        ("", "malformed"),
        ("f31,f31", 'unknown dtype "f31"'),
        ("int", "no fixed width; write i32 or i64"),
    ],
)
def test_bad_types(tables, types, cause):
    error = tables.row_error(types=types)
    assert error.startswith("table.toml:5: kernel.f: ")
    assert cause in error


def test_the_rules_may_refuse_a_row(tables):
    text = tables.one_row(types="f32,f64")
    tables.read(text)
    strict = text.replace("[kernel", 'rules = "tensorflow"\n[kernel')
    assert tables.error(strict).startswith('table.toml:6: kernel.f: types = "f32,f64": ')


def test_op_and_reduction(tables):
    kernel = tables.row(more='op = "Add"\nreduce = "min"').kernel
    assert str(kernel.formula) == "out[m,n] = min(k: add(a[m,k], b[k,n]))"
    assert (kernel.contraction.arithmetic.operation, kernel.contraction.arithmetic.reduction) == (
        "add",
        "min",
    )


def test_an_op_on_one_input_is_taken_for_a_mistake(tables):
    assert 'did you mean reduce = "max"?' in tables.row_error("ij->i", more='op = "max"')


def test_a_comparison_takes_two_inputs(tables):
    error = tables.row_error("i,i,i->i", more='op = "lt"')
    assert error.startswith('table.toml:6: kernel.f: op = "lt" takes 2 inputs')


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('op = "mult"', 'unknown op "mult"; did you mean "mul"?'),
        ('reduce = "sum"', 'unknown reduction "sum"; use one of add, mean, min, max, or'),
        ("accumulate = 1", "accumulate must be true or false"),
        ("threads = 4", "threads must be true or false"),
        ("heap = false", "it belongs under [library]"),
        ("size = { m = 1 }", 'did you mean "sizes"?'),
    ],
)
def test_bad_keys(tables, line, cause):
    error = tables.row_error(more=line)
    assert error.startswith("table.toml:6: kernel.f: ")
    assert cause in error


def test_required_keys(tables):
    rest = 'op = "mul"\nreduce = "add"\naccumulate = true\nthreads = true\nsizes = { i = 1 }'
    first, second = tables.errors(f"{tables.HEAD}[kernel.f]\n{rest}")
    assert first.startswith('table.toml:3: kernel.f: the key "pattern" is missing')
    assert second.startswith('table.toml:3: kernel.f: the key "types" is missing')


@pytest.mark.parametrize("key", ["patern", "formla"])
def test_a_wrong_key_is_not_also_a_missing_one(tables, key):
    assert f'"{key}"' in tables.error(tables.one_row().replace("pattern", key))
