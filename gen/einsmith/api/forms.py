"""The loop nests of the kernels that the run-time API calls, over the letters m, n and k."""

from collections.abc import Sequence
from dataclasses import dataclass

from einsmith.model.arithmetic import Arithmetic
from einsmith.model.contraction import Contraction
from einsmith.model.dtypes import Dtype
from einsmith.model.kernel import Kernel
from einsmith.model.sizes import Size

ROLES = "mnk"  # in the order of ES_ROLE_*


@dataclass(frozen=True)
class Form:
    """The einsum pattern of a general kernel, whose sizes are all run-time arguments."""

    name: str  # its ES_FORM_* constant
    inputs: tuple[str, ...]
    output: str
    strided: str = ""  # the strides that are arguments, as "a_m out_m"
    by_rows: bool = False  # the kernel has only n, and is called once for each m
    letters: str = ROLES  # in the order of their sizes, and of each side's strides, in a request

    @property
    def terms(self) -> dict[str, str]:
        return {**dict(zip("ab", self.inputs, strict=False)), "out": self.output}

    def roles(self, operand: str) -> str:
        """The letters that index an operand."""
        if operand not in self.terms:
            return ""
        return "m" * self.by_rows + "".join(x for x in self.terms[operand] if x in ROLES)

    def unit(self, operand: str) -> str:
        """The letter along which an operand must have unit stride, or "" if there is none."""
        last = self.terms.get(operand, "")[-1:]
        return "" if f"{operand}_{last}" in self.strided.split() else last

    def kernel(
        self, name: str, dtypes: Sequence[Dtype], arithmetic: Arithmetic, accumulate: bool = False
    ) -> Kernel:
        how = Contraction.of_pattern(self.inputs, self.output, dtypes, arithmetic, accumulate)
        sizes = {x: Size(0, x) for x in how.indices}
        strided = [(word[:-2], word[-1]) for word in self.strided.split()]
        return Kernel.of(name, how, sizes, strided, public=False)


MAP = Form("map", ("n", "n"), "n", by_rows=True)
SCALAR_LEFT = Form("scalar_left", ("", "n"), "n", by_rows=True)
SCALAR_RIGHT = Form("scalar_right", ("n", ""), "n", by_rows=True)
CONVERT = Form("convert", ("n",), "n", by_rows=True)

COPY = Form("copy", ("mn",), "mn", "a_m out_m")
TRANSPOSE = Form("transpose", ("nm",), "mn", "a_n out_m")
GATHER = Form("gather", ("mn",), "mn", "a_m a_n out_m out_n")

MATMUL = Form("matmul", ("mk", "kn"), "mn", "a_m a_k b_k b_n out_m")
MATVEC = Form("matvec", ("mk", "k"), "m", "a_m")
VECMAT = Form("vecmat", ("k", "kn"), "n", "a_k b_k")
DOT = Form("dot", ("k", "k"), "")
ROW_DOTS = Form("row_dots", ("mk", "mk"), "m", "a_m b_m")
COLUMN_DOTS = Form("column_dots", ("kn", "kn"), "n", "a_k b_k")
SUM = Form("sum", ("k",), "")
ROW_SUMS = Form("row_sums", ("mk",), "m", "a_m")
COLUMN_SUMS = Form("column_sums", ("kn",), "n", "a_k")
# A product in which m, n and k are each three letters, of which the last runs fastest.
_GROUPED = {"a": "ghmpqk", "b": "pqkijn", "out": "ghmijn"}
CONTRACTION = Form(
    "contraction",
    (_GROUPED["a"], _GROUPED["b"]),
    _GROUPED["out"],
    " ".join(f"{side}_{x}" for side, letters in _GROUPED.items() for x in letters),
    letters="mhgnjikqp",
)

MAPS = (MAP, SCALAR_LEFT, SCALAR_RIGHT)
MOVES = (COPY, TRANSPOSE, GATHER)
PRODUCTS = (MATMUL, MATVEC, VECMAT, DOT, ROW_DOTS, COLUMN_DOTS)
SUMS = (SUM, ROW_SUMS, COLUMN_SUMS)
FORMS = (*MAPS, CONVERT, *MOVES, *PRODUCTS, *SUMS, CONTRACTION)
