"""What a row's pattern or formula says with its types, before it has sizes."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from einsmith.model.formula import Formula, Statement
from einsmith.model.operand import Operand
from einsmith.read.formulas.syntax import Assignment


@dataclass(frozen=True)
class Meaning:
    formula: Formula
    operands: tuple[Operand, ...]  # only their names, dtypes and roles count
    explicit_result: bool
    renamed: Mapping[str, str] = field(default_factory=dict)  # new indices, and those they hid
    written: tuple[Assignment, ...] = ()  # a formula's statements as parsed; none for a pattern

    @property
    def named_operands(self) -> dict[str, Operand]:
        """Less the temporaries of `require` and matrix functions, which the table cannot name."""
        implied = {s.target.name for s in self.written if s.implied_by}
        return {x.name: x for x in self.operands if x.name not in implied}

    def place_of(self, statement: Statement) -> int:
        """Its offset in the formula's text."""
        return self.written[self.formula.statements.index(statement)].target.at
