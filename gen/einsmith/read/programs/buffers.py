"""A program's buffers: what its keys say of them, and what each call then does with them."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from einsmith.errors import InputError
from einsmith.model.dtypes import Dtype, Scalar
from einsmith.model.operand import Known, Operand
from einsmith.model.program import Buffer, KernelCall, Role
from einsmith.read.data.files import DataFiles
from einsmith.read.data.inline import inline_known, is_inline
from einsmith.read.data.values import exact
from einsmith.read.dtypes import SPELLINGS
from einsmith.read.entry import Entry
from einsmith.read.limits import MAX_RANK, MAX_SIZE, unexpandable
from einsmith.read.named_sizes import NAME, NAME_ADVICE
from einsmith.read.programs.calls import CallError, Matched
from einsmith.read.programs.old_values import reads_first
from einsmith.read.wording import counted, shown
from einsmith.spelling import nearest

_TYPE = re.compile(r"\s*(\w+)\s*(?:\[((?:\s*\w+\s*(?:,|(?=\])))*)\s*\])?\s*", re.ASCII)
_NUMBER = re.compile("[0-9]{1,19}")
_WORDS = ("inf", "nan", "true", "false")


@dataclass
class Buffers:
    inputs: list[str]
    outputs: list[str]
    constants: dict[str, Entry]
    files: DataFiles
    sizes: Mapping[str, int]  # the library's named ones
    found: dict[str, Buffer] = field(default_factory=dict)
    written: set[str] = field(default_factory=set)
    used: set[str] = field(default_factory=set)
    _origins: dict[str, str] = field(default_factory=dict)  # where each got its type

    def declare(self, entry: Entry) -> None:
        """One key of `buffers`."""
        if (text := entry.text("f32[4,4]")) is None:
            return
        name, parts = entry.key, _TYPE.fullmatch(text)
        dtype = parts and SPELLINGS.get(parts[1].lower())
        extents = re.findall(r"\w+", parts[2] or "") if parts else []
        if not (parts and dtype and all(x in self.sizes or _NUMBER.fullmatch(x) for x in extents)):
            named = " or the library's sizes" * bool(self.sizes)
            entry.expected(f'a dtype and a shape of whole numbers{named}, such as "f32[4,4]"')
            return
        shape = tuple(self.sizes[x] if x in self.sizes else int(x) for x in extents)
        try:
            self._add(name, dtype, shape, math.prod(shape), parts[2] is None, "buffers")
        except CallError as error:
            entry.error(str(error))

    def call(self, matched: Matched, number: int) -> KernelCall:
        """`number` counts the calls from 1."""
        pairs = list(zip(matched.kernel.parameters, matched.operands, strict=True))
        outputs = [text for operand, text in pairs if operand.role == "output"]
        earlier = self.written | {*self.inputs, *self.constants}
        # Even of a call that is wrong, so that later ones are judged on their own.
        self.written.update(outputs)
        self.used.update(matched.operands)
        for operand, text in pairs:
            is_read = operand.role != "output" or reads_first(matched, operand)
            if is_read and NAME.fullmatch(text) and text not in {*earlier, *_WORDS}:
                guess = nearest(text, earlier)
                raise CallError(
                    f"its {operand.name} reads {text}, which no earlier call writes; "
                    + (f'did you mean "{guess}"?' if guess else "list it in inputs")
                )
        for name in outputs:
            if sharing := [x.name for x, text in pairs if text == name and x.role != "scalar"][1:]:
                first = next(x.name for x, text in pairs if text == name)
                raise CallError(
                    f"it passes {name} as both {first} and {sharing[0]}, and an output may "
                    "overlap no other operand; write to another buffer"
                )
        operands = (self._passed(matched, operand, text, number) for operand, text in pairs)
        return KernelCall(matched.kernel, tuple(operands), matched.numbers)

    def _passed(
        self, matched: Matched, operand: Operand, text: str, number: int
    ) -> Buffer | Scalar:
        by_value = operand.role == "scalar"
        known = text in self.found or text in {*self.inputs, *self.constants, *self.written}
        if by_value and not known:
            return _number(text, operand)
        if not NAME.fullmatch(text):
            raise CallError(f"its {operand.name} needs a buffer, not {shown(text)}; {NAME_ADVICE}")
        shape, count = matched.shape(operand), matched.count(operand)
        if text not in self.found:
            extents = shape if math.prod(shape) == count else (count,)
            self._add(text, operand.dtype, extents, count, by_value, f"call {number}")
        buffer = self.found[text]
        if buffer.role == "scalar" and not by_value:
            raise CallError(
                f"its {operand.name} needs a buffer, but {text} is passed by value; "
                f'add buffers = {{ {text} = "{buffer.dtype}[1]" }}'
            )
        if operand.role == "output" and buffer.role in ("input", "constant"):
            advice = "; list it in outputs as well" * (buffer.role == "input")
            raise CallError(f"it writes the {buffer.role} {text}{advice}")
        fits = buffer.count >= count if operand.strides else buffer.count == count
        if buffer.dtype != operand.dtype or not fits:
            raise CallError(
                f"its {operand.name} takes {counted(count, 'element')} of {operand.dtype}, but "
                f"{text} has {buffer.count:,} of {buffer.dtype}, from {self._origins[text]}"
            )
        return buffer

    def _add(
        self, name: str, dtype: Dtype, shape: tuple[int, ...], count: int, bare: bool, origin: str
    ) -> None:
        if not NAME.fullmatch(name):
            raise CallError(f"{shown(name)} cannot name a buffer; {NAME_ADVICE}")
        if len(shape) > MAX_RANK or count * dtype.size > MAX_SIZE:
            raise CallError(f"{name} may have at most {MAX_RANK} axes and {MAX_SIZE:,} bytes")
        role: Role = "constant" if name in self.constants else "arena"
        if name in self.outputs:
            role = "output"
        elif name in self.inputs:
            role = "scalar" if bare else "input"
        known = self._known(name, dtype, count) if role == "constant" else None
        self.found[name] = Buffer(name, dtype, role, count, shape, known)
        self._origins[name] = origin

    def _known(self, name: str, dtype: Dtype, count: int) -> Known | None:
        entry = self.constants[name]
        if is_inline(entry):
            known = inline_known(entry, dtype, is_structure=False)
            if known and len(known.values) != count:
                entry.error(
                    f"constants.{name} has {counted(len(known.values), 'value')}, "
                    f"but {name} has {counted(count, 'element')}"
                )
            return known
        if (file := entry.text("w.npy")) is None:
            return None
        try:
            shape = self.files.stored(file).shape
            if math.prod(shape) == count:
                known = self.files.known(file, shape, dtype, is_structure=False)
                if cause := unexpandable(known, dtype):
                    entry.error(f"{cause}, or make it a kernel's constant")
                return known
            entry.error(
                f"{shown(file)} has the shape {list(shape)}, "
                f"but {name} has {counted(count, 'element')}"
            )
        except InputError as error:
            entry.error(str(error))
        return None


def _number(text: str, operand: Operand) -> Scalar:
    as_python = re.sub(r"(?<=[0-9.])i$", "j", "".join(text.split()))
    plain = {"true": "1", "false": "0"}.get(text, as_python)
    for kind in (int, float, complex):
        try:
            value: Scalar = kind(plain)
        except ValueError:
            continue
        try:
            return exact(value, operand.dtype)
        except ValueError as error:
            raise CallError(f"for its {operand.name}, {error}") from None
    raise CallError(f"its {operand.name} needs a number or a buffer, not {shown(text)}")
