"""What a row's pattern or formula says with its types, before it has sizes."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from einsmith.model.formula import Formula
from einsmith.model.operand import Operand
from einsmith.read.formulas.syntax import Assignment


@dataclass(frozen=True)
class Meaning:
    formula: Formula
    operands: tuple[Operand, ...]  # only their names, dtypes and roles count
    explicit_result: bool
    renamed: Mapping[str, str] = field(default_factory=dict)  # new indices, and those they hid
    written: tuple[Assignment, ...] = ()  # a formula's statements as parsed; none for a pattern
