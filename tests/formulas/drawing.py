"""Random formulas. An axis has a kind, and the letters of a kind have one size."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field

from formulas.expressions import Assignment, Call, Number, Op, Product, Reduction, Use, uses

KINDS = ["ijk", "mnp", "tuv", "xyz"]
BATCH = "e"
TURNS = "abc"  # the kind that loops run over
WORKING = ["f32"] * 6 + ["f64"] * 4 + ["c64", "c128", "i32", "i32", "i64", "i16"]
# What may be stored where a statement computes in each of those.
NARROWER = {
    "f32": ["f16", "bf16", "i8", "u8", "f64"],
    "f64": ["f32", "i16", "i32", "f16"],
    "c64": ["f32", "c128"],
    "c128": ["f64", "c64"],
    "i16": ["i8", "u8"],
    "i32": ["i8", "i8", "u8", "i16"],
    "i64": ["i32", "u16"],
}


def kind_of(letter):
    return next(kind for kind in (*KINDS, BATCH, TURNS) if letter in kind)


@dataclass
class Operand:
    name: str
    kinds: list
    dtype: str
    role: str  # input, scalar, output, temporary or constant
    symmetric: bool = False
    structured: bool = False
    strides: dict = field(default_factory=dict)  # by axis: a number, or "?"
    functions: Sequence[str] = ()  # the matrix functions that its values must suit
    holds: tuple = ()  # of an index operand: "indices", "offsets" or "counts", and into what kind


class Drawing:
    def __init__(self, rng: random.Random, functions=False):
        self.functions = functions
        self.rng, self.working = rng, rng.choice(WORKING)
        self.kinds = rng.sample(KINDS, rng.choice([1, 2, 2, 3, 3, 4]))
        self.run_time = {kind for kind in self.kinds if rng.random() < 0.25} | {BATCH}
        self.batch = BATCH * (rng.random() < 0.25)  # leads whatever is written
        self.mixed = rng.random() < 0.3
        self.operands = {}
        self.statements = []
        self._draw()

    def _draw(self):
        count = self.rng.choice([1, 1, 1, 1, 2, 2, 3])
        for number in range(count):
            self.statements.append(self._statement(number == count - 1))

    def chance(self, share):
        return self.rng.random() < share

    def is_fixed(self, letters):
        return not any(kind_of(x) in self.run_time for x in letters)

    def _may_read(self, operand):
        return operand.role != "temporary" or any(
            s.target.name == operand.name for s in self.statements
        )

    def _pool_of(self, letters):
        """The letters that a statement with these on its left does not sum."""
        return letters

    def _new(self, stem, letters, role):
        is_stored = role == "input" and self.mixed and self.chance(0.6)
        dtype = self.rng.choice(NARROWER[self.working]) if is_stored else self.working
        name = f"{stem}{len(self.operands)}"
        operand = self.operands[name] = Operand(name, list(map(kind_of, letters)), dtype, role)
        if role == "input" and letters and self.is_fixed(letters) and self.chance(0.3):
            operand.structured = self.chance(0.4)
            operand.role = "input" if operand.structured else "constant"
        elif role != "temporary" and letters[1:] and operand.kinds[-1] == operand.kinds[-2]:
            operand.symmetric = self.chance(0.4)
        return Use(name, letters, role == "scalar")

    def _letters(self, pool, count):
        return "".join(self.rng.sample(pool, min(count, len(pool))))

    def _again(self, operand, pool):
        """Another use of an operand, with letters from `pool` where it has them."""
        letters = ""
        for kind in operand.kinds:
            unused = [x for x in kind if x not in letters] or kind
            letters += self.rng.choice([x for x in unused if x in pool] or unused)
        return Use(operand.name, letters, operand.role == "scalar")

    def _statement(self, is_last):
        declares = not is_last and self.chance(0.6)
        pool = [x for kind in self.kinds for x in kind[:2] if not declares or self.is_fixed(x)]
        outputs = [x for x in self.operands.values() if x.role == "output"]
        if outputs and not declares and self.chance(0.3):
            target = self._again(self.rng.choice(outputs), pool)
        else:
            letters = self.batch + self._letters(pool, self.rng.choice([0, 1, 1, 2, 2, 2, 2, 3]))
            target = self._new(
                "T" if declares else "R", letters, "temporary" if declares else "output"
            )
        count = self.rng.choice([1, 1, 1, 1, 2, 2, 3])
        terms = [(self.rng.choice([1, 1, 1, -1]), self._term(target)) for _ in range(count)]
        read = {x.name for s in self.statements for x in uses(s)} | {target.name}
        for operand in list(self.operands.values()):
            is_waiting = operand.role == "temporary" and operand.name not in read
            if (
                is_waiting
                and self._may_read(operand)
                and not operand.functions
                and self.chance(0.9)
            ):
                term = self.rng.choice(terms)[1]
                term.parts += (self._again(operand, target.letters + term.letters),)
        sign = "=" if declares else self.rng.choice(["=", "=", "=", "+=", "+=", "-="])
        if sign == "=" and not declares and self.chance(0.25):
            terms.append((1, Product((self._new("beta", "", "scalar"), target))))
        return Assignment(target, sign, terms, declares)

    def _term(self, target):
        given = self._pool_of(target.letters)
        others = [x for kind in self.kinds for x in kind if x not in given]
        pool = given + self._letters(others, self.rng.choice([0, 1, 1, 1, 2, 2, 3]))
        count = self.rng.choice([1, 1, 2, 2, 2, 2, 3, 3, 4])
        factors = [self._factor(pool, target, 2) for _ in range(count)]
        if self.chance(0.25):
            factors.insert(0, self._coefficient())
        return Product(tuple(factors))

    def _coefficient(self):
        if self.chance(0.5):
            return self._new("alpha", "", "scalar")
        return Number(self.rng.choice([2, 3, 1] + [0.5, 0.125] * (self.working[0] != "i")))

    def _factor(self, pool, target, depth):
        if self.functions and depth and self.chance(0.4):
            return self._call(pool, target, depth)
        if not depth or self.chance(0.8):
            return self._use(pool, target)
        ordered = self.working[0] != "c"
        fixed = [x for kind in self.kinds for x in kind if self.is_fixed(x)]
        if fixed and self.chance(0.35):
            letter = self.rng.choice(fixed)
            own = self._new("A", self._letters(pool.replace(letter, ""), 1) + letter, "input")
            parts = (own, self._factor(letter + pool.replace(letter, ""), target, depth - 1))
            body = self.rng.choice([own, Product(parts), Op("add", parts)])
            choices = ["add"] + ["max", "min"] * ordered + ["mean"] * (self.working[0] != "i")
            return Reduction(self.rng.choice(choices), letter, (body,))
        ops = ["add", "sub", *(["max", "min", "lt", "ge"] if ordered else ["conj"] * 4)]
        op = self.rng.choice(ops + ["and", "or"] * (self.working[0] == "i"))
        if op in ("lt", "ge"):  # of what is not rounded
            letters = (self._letters(pool, 2) for _ in range(2))
            return Op(op, tuple(self._new("A", x, "input") for x in letters))
        parts = [self._factor(pool, target, depth - 1) for _ in range(1 if op == "conj" else 2)]
        return Op(op, (parts[0], Number(0)) if op == "max" and self.chance(0.5) else tuple(parts))

    def _call(self, pool, target, depth):
        """A function, on arguments where its slope is at most 1 or that have no rounding error."""
        names = ["abs", "real", "imag"]
        names += ["sign", "floor", "ceil", "round"] * (self.working[0] != "c")
        names += ["sin", "cos", "tanh", "sigmoid", "erf", "exp"] * (self.working[0] == "f")
        names += ["sqrt", "rsqrt", "log", "log1p", "pow", "atan2"] * (self.working[0] == "f")
        name = self.rng.choice(names)
        if name in ("sign", "floor", "ceil", "round"):
            stored = self._new("A", self._letters(pool, 2), "input")
            halved = Product((Number(0.5), stored)) if self.working[0] == "f" else stored
            return Call(name, (halved,))
        x = self._factor(pool, target, depth - 1)
        past_1 = Op("add", (Number(1), Call("abs", (x,))))
        if name == "pow":
            return Call(name, (past_1, Number(self.rng.choice([0.75, -1.5]))))
        if name == "atan2":
            return Call(name, (self._use(pool, target), past_1))
        if name == "exp":
            return Call(name, (Op("min", (x, Number(0))),))
        return Call(name, (past_1 if name in ("sqrt", "rsqrt", "log", "log1p") else x,))

    def _use(self, pool, target):
        known = list(filter(self._may_read, self.operands.values()))
        if known and self.chance(0.3):
            use = self._again(self.rng.choice(known), pool)
            # An update in place may be refused where it needs scratch of a run-time size.
            if use.name != target.name or self.is_fixed(use.letters.replace(BATCH, "")):
                return use
        letters = self._letters(
            pool.replace(BATCH, ""), self.rng.choice([0, 1, 1, 2, 2, 2, 2, 2, 3])
        )
        if letters and self.chance(0.04):
            letters += letters[0]
        return self._new("A", self.batch * self.chance(0.5) + letters, "input")
