"""The ways in which people spell dtypes, and the forms of a row's `types`."""

from collections.abc import Collection

from einsmith.model import dtypes
from einsmith.model.dtypes import Dtype
from einsmith.read.entry import Entry
from einsmith.read.wording import shown
from einsmith.spelling import nearest

_INTEGERS = {
    f"{dtype.kind}{8 * dtype.size}{suffix}": dtype
    for dtype in dtypes.ALL
    if dtype.is_integer
    for suffix in ("", "_t")
}
_OTHERS = {
    dtypes.BOOL: ("boolean", "bool_", "_bool"),
    dtypes.F16: ("float16", "fp16", "half", "es_f16"),
    dtypes.BF16: ("bfloat16", "es_bf16"),
    dtypes.F32: ("float32", "fp32", "float", "single"),
    dtypes.F64: ("float64", "fp64", "double"),
    dtypes.C64: ("complex64", "es_c64"),
    dtypes.C128: ("complex128", "es_c128"),
}
SPELLINGS = {
    **dtypes.BY_NAME,
    **_INTEGERS,
    **{name: dtype for dtype, names in _OTHERS.items() for name in names},
}

# Words whose width depends on the language or the platform.
_AMBIGUOUS = {
    "char": "i8 or u8",
    "byte": "i8 or u8",
    "short": "i16",
    "int": "i32 or i64",
    "uint": "u32 or u64",
    "unsigned": "u32 or u64",
    "long": "i32 or i64",
    "real": "f32 or f64",
    "complex": "c64 or c128",
}


def find_dtype(spelling: str) -> Dtype | None:
    return SPELLINGS.get(spelling.strip().lower())


def unknown_dtype(spelling: str) -> str:
    """The message for what `find_dtype` does not know."""
    word = spelling.strip()
    if word.lower() in _AMBIGUOUS:
        return f"the dtype {shown(word)} has no fixed width; write {_AMBIGUOUS[word.lower()]}"
    guess = nearest(word, SPELLINGS)
    asked = f'did you mean "{SPELLINGS[guess]}"? The' if guess else "the"
    return f"unknown dtype {shown(word)}; {asked} dtypes are {' '.join(dtypes.BY_NAME)}"


def ordered_dtypes(
    entry: Entry, several_results: bool = False
) -> tuple[list[Dtype | None], list[Dtype | None]] | None:
    """The two sides of "f32,f32->f32". A word that is no dtype is reported, and gives None."""
    text = entry.text("f32,f32->f32")
    if text is None:
        return None
    left, arrow, right = text.partition("->")
    inputs, results = left.split(","), right.split(",") if arrow else []
    words = inputs + results
    if not all(map(str.strip, words)) or (results[1:] and not several_results) or "->" in right:
        entry.error(
            f"types = {entry} is malformed; write a dtype for each input, then -> and one for "
            'the result, as in "f32,f32->f32", or just "f32"'
        )
        return None
    for word in dict.fromkeys(words):
        if not find_dtype(word):
            entry.error(unknown_dtype(word))
    return list(map(find_dtype, inputs)), list(map(find_dtype, results))


def named_dtypes(entry: Entry, operands: Collection[str]) -> dict[str, Dtype] | None:
    found = {}
    for name, child in entry.by_operand(operands, 'x = "f32"').items():
        if (word := child.text("f32")) is not None:
            if dtype := find_dtype(word):
                found[name] = dtype
            else:
                child.error(unknown_dtype(word))
    return found if len(found) == len(entry.children()) else None
