"""The table of elementwise functions.

The parser, the typer, the planner and the test programs all work from this table. Beside its entry
here, a function NAME has two definitions, which owe nothing to each other:

- the primitive V_NAME, which kernels use, in templates/isa/common/functions/;
- the reference, which `einsmith test` expects, in templates/test/function_list.h.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from einsmith.model.dtypes import Kind


class Domain(NamedTuple):
    """The dtypes in which a function computes. f16 and bf16 are first widened to f32."""

    noun: str  # for messages
    kinds: tuple[Kind, ...]


ANYTHING = Domain("values", ("bool", "int", "uint", "float", "complex"))
NUMBERS = Domain("numbers", ("int", "uint", "float", "complex"))
ORDERED = Domain("real numbers", ("int", "uint", "float"))
SIGNED = Domain("real numbers", ("int", "float"))
REALS = Domain("real floats", ("float",))
COMPLEX = Domain("complex numbers", ("complex",))
INTEGERS = Domain("signed integers", ("int",))

# The values that `einsmith targets --check` draws for one argument. "any" includes the extremes,
# NaN and infinities. A "tame" float is from 0.5 to 2 in magnitude, as is one with a given sign.
# A "shift" is a count of bits. An "f32" argument is any f32, whatever the function's dtype.
# A "truth" is 0 or 1.
Draw = Literal["any", "tame", "positive", "negative", "shift", "f32", "truth"]


@dataclass(frozen=True)
class Elementwise:
    """A function whose arguments and result have the dtype that its statement computes in."""

    domain: Domain
    arguments: tuple[Draw, ...]  # one for each
    ulps: float = 0  # its greatest error, in units in the last place
    libm: str = ""  # for the plain loops of `einsmith bench`; without it they use the reference
    public: bool = True  # whether a formula may call it by name
    linear: bool = False  # f(a + b) is f(a) + f(b), so it may be moved across a sum
    cheap: bool = False  # it takes an instruction or two, as a sum does
    identity_on: tuple[Kind, ...] = ()  # kinds outside its domain, of which it returns its argument

    @property
    def kinds(self) -> tuple[Kind, ...]:
        """All that it takes."""
        return (*self.domain.kinds, *self.identity_on)


_WHOLE: tuple[Kind, ...] = ("bool", "int", "uint")


def _rounding(libm: str) -> Elementwise:
    return Elementwise(REALS, ("any",), libm=libm, cheap=True, identity_on=_WHOLE)


def _fixed_point(*arguments: Draw) -> Elementwise:
    """A function of i32 that only the lowering of quantised rows uses."""
    return Elementwise(INTEGERS, arguments, public=False)


FUNCTIONS = {
    "neg": Elementwise(NUMBERS, ("tame",), public=False, linear=True, cheap=True),  # wraps
    "conj": Elementwise(
        COMPLEX, ("tame",), libm="conj", linear=True, cheap=True, identity_on=(*_WHOLE, "float")
    ),
    "abs": Elementwise(SIGNED, ("any",), libm="loop_abs", cheap=True, identity_on=("bool", "uint")),
    "sign": Elementwise(ORDERED, ("any",), libm="loop_sign", cheap=True),
    "floor": _rounding("floor"),
    "ceil": _rounding("ceil"),
    "round": _rounding("rint"),  # ties go to even
    "sqrt": Elementwise(REALS, ("any",), ulps=0.5, libm="sqrt"),
    "rsqrt": Elementwise(REALS, ("positive",), ulps=1.5, libm="loop_rsqrt"),
    "exp": Elementwise(REALS, ("tame",), ulps=2, libm="exp"),
    "log": Elementwise(REALS, ("tame",), ulps=3, libm="log"),
    "log1p": Elementwise(REALS, ("positive",), ulps=3, libm="log1p"),
    "pow": Elementwise(REALS, ("positive", "tame"), ulps=4, libm="pow"),
    "sin": Elementwise(REALS, ("any",), ulps=4, libm="sin"),
    "cos": Elementwise(REALS, ("any",), ulps=4, libm="cos"),
    "atan2": Elementwise(REALS, ("any", "any"), ulps=4, libm="atan2"),
    "tanh": Elementwise(REALS, ("any",), ulps=4, libm="tanh"),
    "sigmoid": Elementwise(REALS, ("any",), ulps=4, libm="loop_sigmoid"),
    "erf": Elementwise(REALS, ("any",), ulps=3, libm="erf"),
    # (c, a, b): a where c is not 0, and b elsewhere. A formula's condition becomes 0 or 1 first.
    "where": Elementwise(ANYTHING, ("truth", "any", "any"), libm="loop_where", cheap=True),
    # What `abs` of a complex number and `imag` become. A complex result's imaginary part is 0.
    "modulus": Elementwise(COMPLEX, ("tame",), ulps=2, libm="cabs", public=False),
    "imag_part": Elementwise(NUMBERS, ("any",), libm="cimag", public=False, cheap=True),
    # Below, `q` is never negative, `n` is from 0 to 31, and a float is rounded to an integer within
    # 2**30 of zero, with NaN as 0.
    # (x, q, n): x q / 2**31 with ties up, then that / 2**n with ties away from zero
    "rescale": _fixed_point("any", "positive", "shift"),
    "rescale_up": _fixed_point("any", "positive", "shift"),  # both ties up, for n of at least 2
    "rescale_float": _fixed_point("any", "f32"),  # (x, s): f32(x) * s in f32, with ties to even
    # (x, r, s): x + (r / s in f32, rounded with ties away from zero, or to even)
    "quantise_away": _fixed_point("any", "f32", "f32"),
    "quantise_even": _fixed_point("any", "f32", "f32"),
    "add_saturate": _fixed_point("any", "any"),  # (x, y): the i32 that is nearest to x + y
    # (x, y): div(x + y div 2, y) if x > 0, else div(x - y div 2, y)
    "div_round": _fixed_point("any", "positive"),
    # (x): the nearest value of that dtype
    **dict.fromkeys(("fit_i8", "fit_u8", "fit_i16"), _fixed_point("any")),
    "headroom": _fixed_point("positive"),  # (x): how many bits after the sign are equal to it
    "shift_left": _fixed_point("any", "shift"),  # (x, n): wraps
    "shift_round": _fixed_point("any", "shift"),  # (x, n): x / 2**n with ties away from zero
    # gemmlowp's exp_on_negative_values and one_over_one_plus_x_for_x_in_0_1, bit for bit.
    "fixed_exp": _fixed_point("negative"),  # about 2**31 e**(x / 2**26); 2**31 - 1 if x >= 0
    "fixed_reciprocal": _fixed_point("positive"),  # about 2**61 / (x << headroom(x))
}
# What the planner makes of a `where` on a comparison, by relation. (a, b, x, y): a where x and y
# are so related, and b elsewhere. x and y have one real dtype, which need not be that of a and b.
SELECTIONS = {"eq": "where_eq", "lt": "where_lt", "le": "where_le"}
LINEAR = tuple(name for name, function in FUNCTIONS.items() if function.linear)
CHEAP = tuple(name for name, function in FUNCTIONS.items() if function.cheap)
CHEAP += tuple(SELECTIONS.values())
# These give a real number, even of a complex one.
PARTS = ("abs", "real", "imag")
