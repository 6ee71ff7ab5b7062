"""MLIR's constants, layouts, attributes and declared types are honoured, or refused by name."""

import numpy as np
import pytest

from importers.harness import DTYPES, built, import_content, pointers, table_of
from importers.test_no_guessing import refusal


def mapping(*body, given="f64", made="f32", attributes="", before=""):
    """A function of one linalg.generic, whose body makes %r from %x."""
    a, out = f"memref<2x{given}>", f"memref<2x{made}>"
    return f"""#id = affine_map<(i) -> (i)>
func.func @f(%a: {a}, %o: {out}) {{
  {before}
  linalg.generic {{indexing_maps = [#id, #id], iterator_types = ["parallel"]{attributes}}}
      ins(%a : {a}) outs(%o : {out}) {{
  ^bb0(%x: {given}, %old: {made}):
    {" ".join(body)}
    linalg.yield %r : {made}
  }}
  return
}}"""


def row_of(folder, text):
    return table_of(folder, "mlir", text)["kernel"]["f"]


@pytest.mark.parametrize(
    ("dtype", "text", "wanted"),
    [
        ("bf16", "1.3", "1.296875"),
        ("f16", "1.3", "1.2998047"),
        ("f16", "1.0e-9", "0.0"),
        ("f16", "1.0e+9", "1 / 0"),
        ("f32", "1.300000001", "1.3"),
        ("f64", "1.300000001", "1.300000001"),
    ],
)
def test_a_constant_is_rounded_to_its_type(tmp_path, dtype, text, wanted):
    constant, less = f"%c = arith.constant {text} : {dtype}", f"%r = arith.subf %x, %c : {dtype}"
    for body, before in (([constant, less], ""), ([less], constant)):
        row = row_of(tmp_path, mapping(*body, given=dtype, made=dtype, before=before))
        assert row["formula"] == f"out[i] = a[i] - {wanted}"


def test_a_constant_that_does_not_fit_its_type_is_refused(tmp_path):
    for constant, cause in {
        "300 : i8": "300 is no number of the type i8",
        "dense<[1.0]> : tensor<2xf32>": "its elements are not of the shape [2]",
        "dense<[[1, 2, 3], [4, 5, 6]]> : tensor<3x2xi8>": "not of the shape [3, 2]",
    }.items():
        text = mapping(TRUNCATION, before=f"%c = arith.constant {constant}")
        assert cause in refusal(tmp_path, "mlir", text)


@pytest.mark.ci
def test_each_step_in_a_16_bit_float_is_rounded(tmp_path):
    body = (
        "%c = arith.constant 256.0 : bf16",
        "%t = arith.truncf %x : f32 to bf16",
        "%s = arith.addf %t, %c : bf16",
        "%r = arith.subf %s, %c : bf16",
    )
    row_of(tmp_path, mapping(*body, given="f32", made="bf16"))
    x, out = np.array([1.001, 3.25], "f4"), np.ones(2, DTYPES["bf16"])
    built(tmp_path / "nav.toml").nav_f(*pointers([x, out]))
    assert out.tolist() == [0, 4]


def copying(layout):
    a = f"memref<2x2xf32, {layout}>"
    line = f"linalg.copy ins(%a : {a}) outs(%o : memref<2x2xf32>)"
    return f"func.func @f(%a: {a}, %o: memref<2x2xf32>) {{ {line} return }}"


@pytest.mark.parametrize(
    ("layout", "strides"),
    [
        ("offset: 0, strides: [4, 1]", {"0": 4}),
        ("offset: ?, strides: [?, 2], 3", {"0": "?", "1": 2}),
        ("strided<[4, 1], offset: 2>, #my.far", {"0": 4}),
        ("affine_map<(i, j) -> (i, j)>, 1", None),
        ("3 : i32", None),
        ("0x3", None),
        ('"shared"', None),
        ('{kind = "fast", bank = 2}', None),
        ("#gpu<address_space workgroup>", None),
        ("#gpu.address_space<workgroup>", None),
        ("#spirv.storage_class<StorageBuffer>", None),
    ],
)
def test_a_known_layout_or_memory_space_is_taken(tmp_path, layout, strides):
    assert row_of(tmp_path, copying(layout)).get("strides") == (strides and {"a": strides})


@pytest.mark.parametrize(
    "layout",
    [
        "#undefined",
        "#my.tiled<(2,2)>",
        "#my.tiled<(2,2)>,1",
        "contiguous<[1,0]>",
        "affine_map<(i,j)->(j,i)>",
        "strided<[-2,1],offset:2>",
        "strides:[4,1]",
        "#my.space_filling_curve<z>",
        "strided<[4,1]>,#undefined",
        # Old versions of MLIR compose a list of maps.
        "affine_map<(i,j)->(i,j)>,affine_map<(i,j)->(j,i)>",
        "offset:0,strides:[4,1],affine_map<(i,j)->(j,i)>",
        "strided<[4,1]>,strided<[8,1]>",
    ],
)
def test_any_other_layout_is_refused(tmp_path, layout):
    assert f"{layout} is not supported" in refusal(tmp_path, "mlir", copying(layout))


def test_a_memref_that_is_returned_keeps_its_layout(tmp_path):
    out = "memref<2x2xf32, strided<[1, 2]>>"
    text = f"""func.func @f(%a: memref<2x2xf32>) -> {out} {{
      %o = memref.alloc() {{alignment = 64 : i64}} : {out}
      linalg.copy ins(%a : memref<2x2xf32>) outs(%o : {out})
      return %o : {out}
    }}"""
    assert row_of(tmp_path, text)["strides"] == {"out": {"0": 1, "1": 2}}


TRUNCATION = "%r = arith.truncf %x : f64 to f32"


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ("arith.truncf %x downward : f64 to f32", "the rounding mode downward"),
        ("arith.truncf %x {roundingmode = 3 : i32} : f64 to f32", "the rounding mode toward_zero"),
        (
            '"arith.truncf"(%x) <{roundingmode = 2 : i32}> : (f64) -> f32',
            "the rounding mode upward",
        ),
        ("arith.addf %old, %old to_nearest_away : f32", "the rounding mode to_nearest_away"),
        (
            'arith.truncf %x {roundingmode = "x_to_nearest_even"} : f64 to f32',
            '"x_to_nearest_even"',
        ),
        ("arith.truncf %x {roundingmode = #arith.rounding_mode<upward>} : f64 to f32", "upward"),
        ("arith.truncf %x {roundingmode} : f64 to f32", "the attribute roundingmode"),
        ("arith.negf %old fastmath<nnan, ftz> : f32", "the fastmath flag ftz"),
        ("arith.negf %old {overflowFlags = #arith.overflow<sat>} : f32", "overflowFlags flag sat"),
        ("arith.constant {scale = 2} 1.0 : f32", "the attribute scale"),
        ("arith.truncf %x stochastic : f64 to f32", "the attribute stochastic"),
        ("arith.mulf %old, %old denormal<preserve_sign> : f32", "the attribute denormal"),
        ("arith.truncf %x {saturate} : f64 to f32", "the attribute saturate"),
        ('"arith.negf"(%old) <{twice = true}> : (f32) -> f32', "the attribute twice"),
    ],
)
def test_an_unknown_attribute_of_a_scalar_operation_is_refused(tmp_path, step, cause):
    assert f"{cause} is not supported" in refusal(tmp_path, "mlir", mapping(f"%r = {step}"))


def test_an_unknown_attribute_of_any_other_operation_is_refused(tmp_path):
    for text, name in (
        (mapping(TRUNCATION, attributes=", symbol_source = 1"), "symbol_source"),
        (mapping(TRUNCATION, before="%e = tensor.empty() {zeroed} : tensor<2xf32>"), "zeroed"),
        (copying("1").replace("copy", "copy {indexing_maps = []}"), "indexing_maps"),
        (copying("1").replace("copy", "copy reversed"), "reversed"),
    ):
        assert f"the attribute {name} is not supported" in refusal(tmp_path, "mlir", text)


def test_attributes_that_change_nothing_are_taken(tmp_path):
    wanted = row_of(tmp_path, mapping(TRUNCATION))
    notes = ', doc = "narrows", library_call = "narrow", my_pass.tile = [4]'
    blank = '"memref.alloca"() <{operandSegmentSizes = array<i32: 0, 0>}> : () -> memref<2xf32>'
    for step in (
        "arith.truncf %x to_nearest_even fastmath<fast> : f64 to f32",
        "arith.truncf %x {fastmath = #arith.fastmath<nnan,contract>} : f64 to f32",
        '"arith.truncf"(%x) <{roundingmode = 0 : i32}> {my_pass.seen} : (f64) -> f32',
    ):
        assert row_of(tmp_path, mapping(f"%r = {step}", attributes=notes, before=blank)) == wanted


def test_a_constant_may_have_a_dialects_attribute(tmp_path):
    body = "%c = arith.constant {my.id = 7} -1.5 : f32", "%r = arith.mulf %x, %c : f32"
    assert row_of(tmp_path, mapping(*body, given="f32"))["formula"] == "out[i] = a[i] * (-1.5)"


def test_a_named_operation_in_the_generic_syntax_goes_by_its_body(tmp_path):
    types = "memref<4xi8>, memref<4xi32>"
    text = f"""func.func @f(%a: memref<4xi8>, %o: memref<4xi32>) {{
      "linalg.copy"(%a, %o) <{{operandSegmentSizes = array<i32: 1, 1>}}> ({{
      ^bb0(%x: i8, %old: i32):
        %r = "arith.extui"(%x) : (i8) -> i32
        "linalg.yield"(%r) : (i32) -> ()
      }}) : ({types}) -> ()
      return
    }}"""
    assert row_of(tmp_path, text)["types"] == "u8->i32"


TWO_RESULTS = """
func.func @f(%a: tensor<2xf32>, %b: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
  %e = tensor.empty() : tensor<2xf32>
  %less = linalg.sub ins(%a, %b : tensor<2xf32>, tensor<2xf32>) outs(%e : tensor<2xf32>)
      -> tensor<2xf32>
  %over = linalg.div ins(%a, %b : tensor<2xf32>, tensor<2xf32>) outs(%e : tensor<2xf32>)
      -> tensor<2xf32>
  return %over, %less : tensor<2xf32>, tensor<2xf32>
}
"""


def test_the_comment_says_which_result_each_output_is(tmp_path):
    assert row_of(tmp_path, TWO_RESULTS)["formula"].splitlines() == [
        "out1[i] = a[i] - b[i]",
        "out2[i] = a[i] / b[i]",
    ]
    outputs = "out1 is result 2 of 2 (%less), out2 is result 1 of 2 (%over)"
    assert f"# a is %a, b is %b, {outputs}\n" in (tmp_path / "nav.toml").read_text()


def test_the_comment_says_which_result_an_argument_is(tmp_path):
    m = "memref<2xf32>"
    text = f"""func.func @f(%a: {m}, %o: {m}) -> ({m}, {m}) {{
      %new = memref.alloc() : {m}
      linalg.copy ins(%a : {m}) outs(%new : {m})
      linalg.copy ins(%a : {m}) outs(%o : {m})
      return %o, %new : {m}, {m}
    }}"""
    row_of(tmp_path, text)
    outputs = "out1 is result 2 of 2 (%new), out2 is %o and result 1 of 2 (%o)"
    assert f"# a is %a, {outputs}\n" in (tmp_path / "nav.toml").read_text()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("%less : tensor<2xf32>,", "%less : tensor<3xf32>,", "its types are not its operands'"),
        ("-> (tensor<2xf32>,", "-> (tensor<3xf32>,", "%over is declared as tensor<3xf32>, but is"),
        ("-> (tensor<2xf32>,", "-> (", "it returns 2 values, but the function declares 1"),
        (
            "-> tensor<2xf32>\n  %over",
            "-> tensor<2xf64> %over",
            "result is declared as tensor<2xf64>",
        ),
    ],
)
def test_a_result_must_be_as_declared(tmp_path, old, new, cause):
    assert cause in refusal(tmp_path, "mlir", TWO_RESULTS.replace(old, new))


def test_a_scalar_must_be_as_declared(tmp_path):
    status, errors = import_content(tmp_path, "mlir", mapping("%r = arith.negf %old : f16"))
    assert status == 2
    assert "arith.negf on line 7: it is declared as f16, but is f32" in errors
    widening = mapping("%r = arith.extf %x : f16 to f32")
    assert "its types are not its operands'" in refusal(tmp_path, "mlir", widening)
    yielding = mapping(TRUNCATION).replace("%r : f32", "%r : f64")
    assert "what it yields is declared as f64, but is f32" in refusal(tmp_path, "mlir", yielding)
