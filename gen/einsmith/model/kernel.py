"""A kernel: a formula with its operands and sizes, which together fix one C function."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

from einsmith.model.contraction import Contraction
from einsmith.model.formula import Access, Formula, Requirement
from einsmith.model.matrices import MATRIX_FUNCTIONS
from einsmith.model.operand import Operand, Role, Stride
from einsmith.model.sizes import Size


@dataclass(frozen=True)
class Options:
    """The keys that a row may set for itself, or take from `[library]`."""

    small: bool = False  # optimize = "size"
    max_stack: int | None = None
    reproducible: bool = False

    @property
    def seeks_members(self) -> bool:
        """Whether a family's entry jumps to a member, whose order of operations may be another."""
        return self.reproducible or not self.small


@dataclass(frozen=True)
class FastPath:
    """A cheaper formula that gives the same results, as long as some sums are short."""

    formula: Formula
    most_terms: tuple[tuple[tuple[str, ...], int], ...]  # the indices of each sum, and its limit


@dataclass(frozen=True)
class Kernel:
    name: str  # the C name, less the library's prefix
    formula: Formula
    operands: tuple[Operand, ...]  # those that are only read, then outputs, then temporaries
    sizes: Mapping[str, Size]  # for formula.indices, then for names that only shapes use
    threads: bool = False
    # False for those that only the run-time API calls. Their strides may be negative.
    public: bool = True
    options: Options = Options()
    fast_path: FastPath | None = None
    may_borrow: bool = False  # whether its temporaries may go in an arena
    # Whether it, or another kernel of its family, cannot do without the heap or an arena.
    needs_scratch: bool = False
    # By size argument, what its products are to be ordered for, in place of a typical size.
    expected_sizes: Mapping[str, int] | None = None
    args: tuple[str, ...] = ()  # the parameters' names, if the table gives their order

    @classmethod
    def of(
        cls,
        name: str,
        contraction: Contraction,
        sizes: Mapping[str, Size],
        strided: Collection[tuple[str, str]] = (),
        public: bool = True,
    ) -> "Kernel":
        """`strided` holds the operand and index of each stride that is an argument."""

        def operand(access: Access, role: Role) -> Operand:
            axes = enumerate(access.indices)
            strides = tuple(Stride(axis, x) for axis, x in axes if (access.operand, x) in strided)
            return Operand(access.operand, access.dtype, role, access.indices, strides)

        inputs = (operand(access, "input") for access in contraction.inputs)
        operands = (*inputs, operand(contraction.target, "output"))
        return cls(name, contraction.formula, operands, sizes, public=public)

    @cached_property
    def by_name(self) -> Mapping[str, Operand]:
        return {operand.name: operand for operand in self.operands}

    def shape(self, operand: Operand) -> tuple[Size, ...]:
        return tuple(self.sizes[x] if isinstance(x, str) else Size(x) for x in operand.axes)

    @property
    def parameters(self) -> tuple[Operand, ...]:
        """The operands that a caller passes, in order."""
        if self.args:
            return tuple(self.by_name[name] for name in self.args)
        return tuple(x for x in self.operands if x.role in ("input", "scalar", "output"))

    @property
    def size_arguments(self) -> tuple[str, ...]:
        """The indices whose sizes are arguments, in the signature's order."""
        names = dict.fromkeys((*self.formula.indices, *self.sizes))
        return tuple(x for x in names if self.sizes[x].follows == x)

    @property
    def stride_arguments(self) -> tuple[tuple[Operand, Stride], ...]:
        return tuple((x, s) for x in self.parameters for s in x.strides if s.elements is None)

    @property
    def takes_context(self) -> bool:
        """Whether it also has NAME_with_context and NAME_arena_bytes."""
        return self.may_borrow or (self.threads and self.public)

    @property
    def has_lookup(self) -> bool:
        """Whether it also has NAME_lookup and the type NAME_fn."""
        return self.public and bool(self.size_arguments)

    @property
    def returns_status(self) -> bool:
        fails = self.may_be_singular or self.has_requirement
        return fails or self.checks_indices or self.needs_scratch

    @property
    def may_be_singular(self) -> bool:
        return any(MATRIX_FUNCTIONS[s.function].can_fail for s in self.formula.matrix_statements)

    @property
    def has_requirement(self) -> bool:
        return any(isinstance(s, Requirement) for s in self.formula.statements)

    @property
    def checks_indices(self) -> bool:
        """Whether it has an index operand or a range, which may lead outside."""
        gathers = any(lookup.index_operands for lookup in self.formula.lookups)
        return gathers or any(fold.ranges for fold in self.formula.folds)

    @property
    def is_dense(self) -> bool:
        """Whether it is a contraction of which the table says nothing but dtypes and sizes."""
        plain = not any(x.strides or x.known or x.symmetry for x in self.operands)
        return plain and self.as_contraction is not None

    @cached_property
    def as_contraction(self) -> Contraction | None:
        """The formula as a pattern would say it, with one parameter for each input."""
        statement, *others = self.formula.statements
        target, value = statement.target, statement.value
        inputs = tuple(x for x in value.arguments if isinstance(x, Access))
        if others or inputs != value.arguments or not isinstance(target, Access):
            return None
        if statement.loops or value.ranges:
            return None
        roles = [*((x.operand, "input") for x in inputs), (target.operand, "output")]
        found = Contraction(inputs, target, value.arithmetic, statement.accumulate)
        plain = roles == [(x.name, x.role) for x in self.operands]
        broadcasts = not set(target.indices) <= set(found.indices)
        return found if plain and not broadcasts and found.summed == value.summed else None

    @property
    def contraction(self) -> Contraction:
        """For a kernel that is known to be one."""
        assert self.as_contraction, f"{self.name} is no plain contraction"
        return self.as_contraction


def context_names(name: str) -> tuple[str, str]:
    """The two functions of a kernel that takes a context."""
    return f"{name}_arena_bytes", f"{name}_with_context"


def lookup_names(name: str) -> tuple[str, str]:
    """The look-up of a kernel with run-time sizes, and the type of what it returns."""
    return f"{name}_lookup", f"{name}_fn"
