"""The files of the program that tests a vocabulary word by word, for templates/conformance."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from einsmith.emit.calls import Call, Unit, call, speaking, unit
from einsmith.model import dtypes
from einsmith.model.functions import FUNCTIONS, SELECTIONS
from einsmith.plan.ir.kpack import KPACKS, SHORT
from einsmith.targets import Target
from einsmith.targets.completeness import CONVERSIONS, Word

# These compute nothing, or are parts of words that are tested whole.
HINTS = (
    *("AS_WRITTEN", "CONCEAL", "UNROLL", "UNROLL_CROWDED", "PREFETCH", "FENCE", "IN_LANE"),
    *("PREFETCH_FAR", "LOAD_BYTES", "STORE_BYTES", "LIMIT_ABOVE", "LIMIT_BELOW", "ANY_SIGN"),
    "OUTSIDE",
    "NEW_BLOCK",
)
_COMPARISONS = ("EQ", "NE", "LT", "LE", "GT", "GE")
_MOVES = (
    *("TYPE", "KEEP", "SPLAT", "BUILD", "LANE", "LOAD", "STORE", "STREAM", "PAD", "SHUFFLE"),
    *("LOAD_FIRST", "RELOAD_FIRST", "STORE_FIRST", "REPEAT8", "REPEAT16", "REPEAT32"),
    *("LOW", "HIGH", "JOIN"),
    *("REAL", "IMAG", "PAIR", "QUAD", "FLIP", "GATHER"),
)
_OF_SCALARS_TOO = ("TYPE", "KEEP", "SPLAT", "QUAD", "FLIP")
# The words that work lane by lane, and the values drawn for each argument: a Draw of
# model.functions, or "alike" or "last", which templates/conformance/check.h explains.
_LANEWISE: dict[str, tuple[str, ...]] = {
    **{name.upper(): function.arguments for name, function in FUNCTIONS.items()},
    **dict.fromkeys(("ADD", "SUB", "MUL", "AND", "OR", "DIV", "DIV_SATURATE"), ("any", "any")),
    **dict.fromkeys(("MIN", "MAX", "MIN_NUMBER", "MAX_NUMBER", *_COMPARISONS), ("any", "any")),
    **dict.fromkeys(("MADD", "MSUB"), ("any", "any", "any")),
    **dict.fromkeys(("ROUND_AWAY", "ROUND_EVEN"), ("f32",)),
    **{name.upper(): ("any",) * 4 for name in SELECTIONS.values()},
    "MUL_HIGH": ("any", "positive"),
    "MADD_BY": ("alike", "any", "any"),
    "MADD_LANE": ("last", "any", "any"),
    "FLIP_SIGN": ("any", "any"),
    "MUL_LANES": ("any", "any"),
    "COMPOSE": ("tame", "tame"),
    "MEAN": ("any",),
}
_BY_ONE_LANE = ("MADD_BY", "MADD_LANE")
# On floats, these may differ from the portable word in their last bits.
_ROUNDED = {*_BY_ONE_LANE, "MADD", "MSUB", "MEAN", "MUL_LANES"}
_ROUNDED |= {name.upper() for name, function in FUNCTIONS.items() if function.ulps}
_KPACKS = {kpack.name: kpack for kpack in KPACKS}


@dataclass(frozen=True)
class Trial:
    """The test of one word on one type."""

    word: Word
    function: tuple[str, Sequence[str | Sequence[str]]]  # the macro that calls it, and arguments
    rule: str  # how check.c works out the answer
    inputs: tuple[tuple[str, str], ...]  # the dtype and the range of each
    output: str
    lanes: int
    oracle: tuple[str, Sequence[str | Sequence[str]]] | None = None  # gives one lane, in plain C
    rounded: bool = False


def trial_of(word: Word, defined: frozenset[str]) -> Trial | None:
    """None for a word that this cannot test."""
    kpack, lanes = _KPACKS.get(word.element), max(word.lanes, 1)
    if word.element == SHORT.name:  # each target lays these out in its own way
        return None
    if word.dtype:
        return _conversion(word) if word.lanes else None
    if word.name in _MOVES and (word.lanes or word.name in _OF_SCALARS_TOO):
        held = "i32" if kpack else word.element
        move = (f"TRY_{word.name}", [word.type])
        return Trial(word, move, word.name, ((held, "any"),) * 4, held, lanes)
    if kpack and word.name in ("MUL", "MADD", *_BY_ONE_LANE):
        first, second = (str(factors[-1]) for factors in kpack.factors)
        total = _alike(word, str(kpack.total))
        types = [word.type, word.type, total][: len(_LANEWISE[word.name])]
        spread = _LANEWISE[word.name][0].replace("any", "tame")
        inputs = ((first, spread), (second, "tame"), (str(kpack.total), "tame"))[: len(types)]
        rule = "GROUPS" if not word.lanes or f"IN_LANE {word.type}" in defined else "TOTAL"
        function = ("APPLY", [Call(word.name), word.type, types, total])
        return Trial(word, function, rule, inputs, str(kpack.total), lanes, rounded=True)
    if word.name == "PAIR":  # of scalars
        function = ("APPLY", [Call("PAIR"), word.type, ["i32"] * 2, "i32"])
        oracle = ("APPLY", [Call("PAIR"), "pair", ["i32"] * 2, "i32"])
        return Trial(word, function, "LANES", (("i32", "any"),) * 2, "i32", 1, oracle)
    if word.name == "EQUAL_LANES":
        each = _lanewise(replace(word, name="EQ"))
        return replace(each, word=word, function=("TRY_EQUAL_LANES", [word.type, each.output]))
    if word.name == "FIRST_BIT":
        function, oracle = ("TRY_FIRST_BIT", [word.type]), ("SEEK_FIRST_BIT", [])
        return Trial(word, function, "LANES", (("u32", "any"),), "i32", 1, oracle)
    if word.name == "ONE_OF_TWO":
        function, oracle = ("TRY_ONE_OF_TWO", [word.type]), ("TAKE_ONE_OF_TWO", [word.type])
        return Trial(word, function, "LANES", ((word.type, "any"),) * 2, word.type, 1, oracle)
    if kpack and word.name == "ADD":
        same = _lanewise(replace(word, type=_alike(word, "i32")))
        function = ("APPLY", [Call("ADD"), word.type, [word.type] * 2, word.type])
        return replace(same, word=word, function=function)
    return _lanewise(word) if word.name in _LANEWISE and not kpack else None


def _lanewise(word: Word) -> Trial:
    dtype, ranges = dtypes.BY_NAME[word.element], _LANEWISE[word.name]
    is_complex = dtype.kind == "complex"
    if is_complex and word.name not in ("MIN", "MAX", *_COMPARISONS):
        ranges = tuple(one if one == "truth" else "tame" for one in ranges)
    inputs = tuple(("f32", "any") if one == "f32" else (word.element, one) for one in ranges)
    output = word.element
    if is_complex and word.name.lower() in SELECTIONS.values():  # it compares real numbers
        inputs = (*inputs[:2], ("f64", "any"), ("f64", "any"))
    if word.name in _COMPARISONS:
        output = f"u{8 * dtype.size}" if word.lanes else "u8"
    if word.lanes * dtype.size > 16:  # a wide V_MADD_LANE may take the lane from any 16 bytes
        inputs = tuple((name, "alike" if one == "last" else one) for name, one in inputs)
    scalars = [name for name, _ in inputs]
    vectors = [_alike(word, name) for name in scalars]
    function = ("APPLY", [Call(word.name), word.type, vectors, _alike(word, output)])
    plain = "MADD" if word.name in _BY_ONE_LANE else word.name.removesuffix("_LANES")
    oracle = ("APPLY", [Call(plain), word.element, scalars, output])
    rounded = is_complex or word.name in _ROUNDED
    return Trial(word, function, "LANES", inputs, output, max(word.lanes, 1), oracle, rounded)


def _conversion(word: Word) -> Trial | None:
    held, lanes = ("i16", 2 * word.lanes) if word.element == "pair" else (word.element, word.lanes)
    if word.name not in CONVERSIONS or {held, word.dtype} - {*dtypes.BY_NAME}:
        return None
    source, result = (held, word.dtype) if word.name in ("NARROW", "PACK") else (word.dtype, held)
    raw = f"u8x{max(16, lanes * dtypes.BY_NAME[word.dtype].size)}"
    function = (f"TRY_{word.name}", [word.type, word.dtype, raw])
    oracle = ("FITTING" if word.name == "PACK" else "CONVERSION", [source, result])
    return Trial(word, function, "LANES", ((source, "any"),), result, lanes, oracle)


def _alike(word: Word, dtype: str) -> str:
    return f"{dtype}x{word.lanes}" if word.lanes else dtype


def words_unit(target: Target, trials: Sequence[Trial]) -> Unit:
    """For each trial, a function that uses the target's definition of the word."""
    calls = [call("BEGIN_WORDS", target.name, target.condition)]
    for number, trial in enumerate(trials):
        macro, arguments = trial.function
        body = call(macro, *arguments)
        calls += [call("BEGIN_FUNCTION", "word", number), body, call("END_FUNCTION")]
    calls.append(call("END_WORDS", "word", len(trials)))
    return speaking([target], unit("words.c", "words", ["conformance/words.m4"], calls))


def oracles_unit(trials: Sequence[Trial]) -> Unit:
    """Each trial's oracle, which computes one lane in portable C, and the table of trials."""
    numbers: dict[Call, int] = {}
    calls, rows = [call("BEGIN_WORDS", "portable", "")], []
    for number, trial in enumerate(trials):
        body = call(trial.oracle[0], *trial.oracle[1]) if trial.oracle else call("NOTHING")
        if body not in numbers:
            numbers[body] = len(numbers)
            calls += [call("BEGIN_FUNCTION", "oracle", numbers[body]), body, call("END_FUNCTION")]
        inputs = [call("INPUT", *one) for one in trial.inputs]
        facts = (trial.rule.lower(), trial.lanes, trial.rounded, numbers[body], trial.output)
        rows.append(call("TRIAL", number, *facts, len(inputs), inputs))
    calls += [call("END_WORDS", "oracle", len(numbers)), call("BEGIN_TRIALS"), *rows]
    return unit("oracles.c", "words", ["conformance/words.m4"], [*calls, call("END_TRIALS")])
