"""The kernels behind the run-time API, and the tables that lead to them.

Kernels exist for working types only, and dtypes whose bits behave alike share one. The C
converts whatever else it is given, a block at a time.
"""

from dataclasses import dataclass, field

from einsmith.api import forms
from einsmith.api.forms import Form
from einsmith.api.needs import Need, needs
from einsmith.model.arithmetic import COMPARISONS, Arithmetic
from einsmith.model.dtypes import BF16, BOOL, F16, F32, F64, I32, U8, U32, Dtype
from einsmith.model.kernel import Kernel
from einsmith.plan.ir.kpack import FITS_A_PAIR
from einsmith.plan.machine.machine import same_bits, unsigned
from einsmith.read.library import Library

COMMON = (F32, F64)  # worth a kernel of every form
# The forms that every other type has. The C makes the rest of these.
GENERAL = (forms.MATMUL, forms.ROW_DOTS, forms.COLUMN_DOTS, forms.ROW_SUMS, forms.COLUMN_SUMS)
# By working type, the dtypes that a product reads as they are stored.
MIXED = {F32: (F16, BF16, F32), F64: (F32, F64), I32: FITS_A_PAIR, U32: FITS_A_PAIR}

SIGNLESS = ("mul", "add", "sub", "and", "or", "eq", "ne")
SYMMETRIC = ("mul", "add", "eq", "ne")
MIRRORED = {"gt": "lt", "ge": "le"}
OTHER_SIDE = {forms.SCALAR_LEFT: forms.SCALAR_RIGHT, forms.SCALAR_RIGHT: forms.SCALAR_LEFT}
ON_BOOL = {"mul": "and", "min": "and", "add": "or", "max": "or"}

Variants = tuple[Kernel | None, Kernel]  # one that overwrites, and one that accumulates


@dataclass
class Catalogue:
    """A library's hidden kernels. Every table is keyed as the C looks it up."""

    kernels: dict[str, tuple[Kernel, Form]] = field(default_factory=dict)
    moves: dict[tuple[Dtype, Form], Kernel] = field(default_factory=dict)
    loads: dict[tuple[Dtype, Dtype], Kernel] = field(default_factory=dict)  # stored, cast
    stores: dict[tuple[Dtype, Dtype], Kernel] = field(default_factory=dict)  # computed, result
    # By operation, working types and form: the kernel, and whether it takes the inputs swapped.
    maps: dict[tuple[str, Dtype, Dtype, Form], tuple[Kernel, bool]] = field(default_factory=dict)
    sums: dict[tuple[Form, Dtype], Variants] = field(default_factory=dict)
    mixed: dict[tuple[Form, Dtype, Dtype, Dtype], Variants] = field(default_factory=dict)

    def add(self, need: Need) -> None:
        arithmetic = need.arithmetic
        left, right = (cast.working for cast in arithmetic.casts)
        value = BOOL if arithmetic.operation in COMPARISONS else left
        for cast, stored in zip(arithmetic.casts, need.dtypes, strict=True):
            for dtype in stored:
                self._add_load(dtype, cast)
        self._add_store(value, arithmetic.result)
        for dtype in (*need.dtypes[0], *need.dtypes[1], left, right, value, arithmetic.result):
            self._add_moves(dtype)
        if need.expression != "unary":
            self._add_maps(arithmetic.operation, left, right)
        if need.sums and need.expression != "matmul":
            self._add_sums(forms.SUMS, left)
        if need.sums and need.expression != "unary":
            self._add_sums(forms.PRODUCTS, left)
        if need.expression == "matmul":
            self._add_mixed(need.dtypes[0][0], need.dtypes[1][0], arithmetic.casts[0])

    def add_truth(self) -> None:
        """For the results that the rules give without a look at the inputs."""
        self._add_moves(BOOL)

    def _kernel(
        self, form: Form, name: str, inputs: tuple[Dtype, ...], how: Arithmetic, add: bool = False
    ) -> Kernel:
        if name not in self.kernels:
            self.kernels[name] = form.kernel(name, inputs, how, add), form
        return self.kernels[name][0]

    def _add_moves(self, dtype: Dtype) -> None:
        if (dtype, forms.COPY) in self.moves:
            return
        bits = dtype if dtype.kind == "complex" else unsigned(dtype.size)
        how = Arithmetic((bits,), "mul", "add", bits, bits)
        for form in forms.MOVES:
            self.moves[dtype, form] = self._kernel(form, f"{form.name}_{bits}", (bits,), how)

    def _conversion(self, source: Dtype, cast: Dtype, result: Dtype) -> Kernel:
        narrows = result == BOOL or (result.is_integer and result.size < source.size)
        source = U8 if source == BOOL else _signless(source) if narrows else source
        cast, result = _signless(cast), _signless(result)
        name = f"convert_{source}_{cast}" + (f"_{result}" if result != cast else "")
        how = Arithmetic((cast,), "mul", "add", cast.working, result)
        return self._kernel(forms.CONVERT, name, (source,), how)

    def _add_load(self, dtype: Dtype, cast: Dtype) -> None:
        by_way_of = cast.working if dtype == cast or dtype.size == 1 else cast
        if (dtype, cast) not in self.loads and not same_bits(dtype, by_way_of):
            self.loads[dtype, cast] = self._conversion(dtype, by_way_of, cast.working)

    def _add_store(self, value: Dtype, result: Dtype) -> None:
        if not same_bits(value, result):
            self.stores[value, result] = self._conversion(value, result.working, result)

    def _add_maps(self, operation: str, left: Dtype, right: Dtype) -> None:
        key = operation, left, right
        if (*key, forms.MAP) in self.maps:
            return
        swapped = operation in MIRRORED
        if swapped:
            operation, left, right = MIRRORED[operation], right, left
        if left == BOOL:
            operation, left, right = ON_BOOL.get(operation, operation), U8, U8
        if left == right and operation in SIGNLESS:
            left = right = _signless(left)
        result = BOOL if operation in COMPARISONS else left
        how = Arithmetic((left, right), operation, "add", result, result)
        name = f"{operation}_{left}" + (f"_{right}" if left != right else "")
        self.maps[*key, forms.MAP] = self._kernel(forms.MAP, name, (left, right), how), swapped
        if left in COMMON or (left.is_integer and operation in ("mul", "add", "sub")):
            for form in (forms.SCALAR_LEFT, forms.SCALAR_RIGHT):
                used = forms.SCALAR_RIGHT if operation in SYMMETRIC else form
                kernel = self._kernel(used, f"{name}_{used.name}", (left, right), how)
                asked = OTHER_SIDE[form] if swapped else form
                self.maps[*key, asked] = kernel, swapped != (used != form)

    def _variants(self, form: Form, inputs: tuple[Dtype, ...], work: Dtype) -> Variants:
        plain = set(inputs) == {work}
        name = "_".join(map(str, [form.name, *(() if plain else inputs), work]))
        how = Arithmetic((work,) * len(inputs), "mul", "add", work, work)
        overwrites = form == forms.MATMUL or (plain and work in COMMON)
        return (
            self._kernel(form, name, inputs, how) if overwrites else None,
            self._kernel(form, f"{name}_accumulate", inputs, how, add=True),
        )

    def _add_sums(self, wanted: tuple[Form, ...], work: Dtype) -> None:
        bits = _signless(work)
        for form in wanted:
            if (form, work) not in self.sums and (work in COMMON or form in GENERAL):
                self.sums[form, work] = self._variants(form, (bits,) * len(form.inputs), bits)

    def _add_mixed(self, a: Dtype, b: Dtype, cast: Dtype) -> None:
        work = cast.working
        if a == b == work or not all(
            x in MIXED.get(work, ()) and cast in (x, work) for x in (a, b)
        ):
            return
        if work.kind == "float" and a != b and work not in (a, b):
            return
        self.mixed[forms.MATMUL, a, b, work] = self._variants(forms.MATMUL, (a, b), work)
        if a != work:  # to convert just the vector costs little
            self.mixed[forms.MATVEC, a, b, work] = self._variants(forms.MATVEC, (a, b), work)


def catalogue(library: Library) -> Catalogue:
    """Empty for a library without [dispatch]."""
    found = Catalogue()
    if library.dispatch:
        found.add_truth()
        for need in needs(library.rules, library.dispatch):
            found.add(need)
    return found


def _signless(dtype: Dtype) -> Dtype:
    return unsigned(dtype.size) if dtype.is_integer else dtype
