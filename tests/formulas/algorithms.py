"""Random formulas with all the syntax: those of drawing.py, amid the nodes of forms.py."""

import re
from itertools import count

import numpy as np

from einsmith.read.table import read_table
from formulas.drawing import BATCH, TURNS, Drawing, kind_of
from formulas.expressions import Assignment, Loop, Number, Op, Product, uses, walk
from formulas.forms import (
    MATRIX_FUNCTIONS,
    Form,
    Indexed,
    OfMatrix,
    Ranged,
    Require,
    Scatter,
    Subscript,
)
from formulas.rows import SMALL, Row
from helpers import HEAD

GENERAL = ["inv", "inv", "det", "pinv", "qr_r"]  # the functions that need no positive diagonal
SHIFTS = ["@-1", "@+1"]
DIVISIONS = ["@/2", "@/3", "@%2", "@%4", "(@+1)/2", "(@-2)%3", "(@-3)/2", "@ - @%2", "@/4*2 + @%2"]
OF_TWO = ["(@+#)/2", "(@+#)%3", "@/2 + #", "2*@ + #%2"]


def plain(letter):
    return Subscript(letter, letter)


def position(subscript):
    return Form("index({})", (subscript,), np.asarray)


def delta(*subscripts):
    return Form("delta({}, {})", subscripts, np.equal, lambda a, _: a * 0 + 1)


class Algorithm(Drawing):
    def _draw(self):
        self.loops, self.numbers = (), count()
        self.lets = {}  # by name, the loops around each and its letters
        self.private = set()  # the names that only their first use may read
        self.tall = tuple(self.kinds[:2]) if self._are_alike(self.kinds[:2]) else None
        self.has_loops = self.chance(0.5)
        if self.has_loops:
            self.kinds = [*self.kinds[:3], TURNS]
            self.run_time |= {TURNS} if self.chance(0.4) else set()
        self.features = self.rng.sample(
            [self._indexed, self._where, self._position, self._ranged], 2
        )
        self.features += [self._of_matrix] * 2 * (self.working[0] != "i" and self.chance(0.6))
        self._block(is_last=True)

    def _are_alike(self, kinds):
        return len(kinds) == 2 and self.is_fixed(kinds[0]) == self.is_fixed(kinds[1])

    def _block(self, is_last):
        length = self.rng.choice([1, 1, 2, 2, 3])
        for number in range(length):
            ends = is_last and number == length - 1
            if self.has_loops and len(self.loops) < 2 and self.chance(0.25 if self.loops else 0.6):
                outer = self.loops
                self.loops += (Loop(TURNS[len(outer)], self.chance(0.4), next(self.numbers)),)
                self._block(ends or self.chance(0.7))
                self.loops = outer
                continue
            if self.chance(0.12):
                self._add(Require((self._condition(self._pool_of(""), rarely_false=True),)))
            self._add(self._varied(self._statement(ends)))

    def _add(self, statement):
        statement.loops = self.loops
        if statement.target and statement.declares:
            self.lets[statement.target.name] = self.loops, statement.target.letters
        self.statements.append(statement)

    def _varied(self, statement):
        """Perhaps as a recurrence, or with divisions on its left side."""
        target, operand = statement.target, self.operands[statement.target.name]
        turns = [x.letter for x in self.loops if x.letter in target.letters]
        if TURNS in operand.kinds[-2:]:
            operand.symmetric = False
        if statement.declares or operand.symmetric or not target.letters:
            return statement
        if turns and self.chance(0.6):
            earlier = self._moved(target, turns[0], self.rng.choice(SHIFTS))
            self.rng.choice(statement.parts).parts += (earlier,)
            statement.terms.append((1, Product((self._use(target.letters, target),))))
        if self.chance(0.12):
            forms = SHIFTS + DIVISIONS * (statement.sign == "+=")
            moved = self._moved(target, self.rng.choice(target.letters), self.rng.choice(forms))
            return Scatter(moved, statement.sign.replace("-", ""), statement.terms)
        return statement

    def _moved(self, use, letter, form):
        own = Subscript(form.replace("@", letter), letter)
        return Indexed(use.name, [own if x == letter else plain(x) for x in use.letters])

    def _may_read(self, operand):
        """A let in a loop lasts for its turn, or if it has the loop's letter, is whole after it."""
        if operand.role != "temporary":
            return operand.name not in self.private
        if operand.name not in self.lets:
            return False
        loops, letters = self.lets[operand.name]
        return all((x in self.loops) != (x.letter in letters) for x in loops)

    def _pool_of(self, letters):
        return letters + "".join(x.letter for x in self.loops if x.letter not in letters)

    def _factor(self, pool, target, depth):
        if depth and pool and self.chance(0.4):
            return self.rng.choice(self.features)(pool, target, depth - 1)
        return super()._factor(pool, target, depth)

    def _private(self, stem, letters, dtypes):
        """An input that has exact values, in any of these dtypes."""
        use = self._new(stem, letters, "input")
        self.operands[use.name].dtype = self.rng.choice(dtypes)
        self.private.add(use.name)
        return use

    def _real(self, pool):
        return self._private("C", self._letters(pool, 2), ["f32", "f32", "f64", "i8", "i32"])

    def _index_operand(self, letters, holds, kind):
        use = self._private("p", letters, ["i32", "i32", "i64", "u8"])
        operand = self.operands[use.name]
        operand.role, operand.structured, operand.symmetric = "input", False, False
        operand.holds = holds, kind
        return use

    def _subscript(self, letter, pool):
        other = self.rng.choice(pool)
        form = self.rng.choice(DIVISIONS + SHIFTS + OF_TWO * (other != letter))
        return Subscript(
            form.replace("@", letter).replace("#", other), letter + other * ("#" in form)
        )

    def _indexed(self, pool, target, depth):
        use = self._new("A", self._letters(pool, self.rng.choice([1, 2, 2])), "input")
        subscripts = list(map(plain, use.letters))
        axis = self.rng.randrange(len(subscripts))
        letter = use.letters[axis]
        subscripts[axis] = self._subscript(letter, pool)
        if self.is_fixed(letter) and self.chance(0.3):
            chooser = self._index_operand(self.rng.choice(pool), "indices", kind_of(letter))
            text = f"{chooser}{self.rng.choice(['', '', '/2'])}"
            subscripts[axis] = Subscript(text, chooser.letters, (chooser,))
        return Indexed(use.name, subscripts)

    def _position(self, pool, target, depth):
        letters = self._letters(pool, 2)
        sides = [self._subscript(x, x) if self.chance(0.3) else plain(x) for x in letters]
        if self.chance(0.3):
            return position(sides[0])
        return delta(*[*sides, Subscript(str(self.rng.randrange(3)), "")][:2])

    def _condition(self, pool, rarely_false=False):
        if rarely_false:
            side = position(plain(pool[0])) if pool and self.chance(0.3) else self._real(pool[:1])
            if self.chance(0.3):
                return Op("lt", (self._real(pool + self.kinds[0][0]), Number(4)))
            return Op("lt", (side, Number(3)))
        first, second = (position(plain(self.rng.choice(pool))) for _ in range(2))
        sides = self.rng.choice(
            [(first, second), (self._real(pool), first), (self._real(pool), self._real(pool))]
        )
        compared = Op(self.rng.choice(["lt", "ge"]), sides)
        if self.chance(0.2):
            return Form("and({}, ne({}, 0))", (compared, self._real(pool)), np.logical_and)
        return self._real(pool) if self.chance(0.2) else compared

    def _where(self, pool, target, depth):
        taken = self._factor(pool, target, depth)
        other = Number(0) if self.chance(0.4) else self._factor(pool, target, depth)
        if self.working[0] == "f" and self.chance(0.3):
            text, function = self.rng.choice(
                [
                    (
                        "where(gt({0}, 0), {1} / sqrt({0}), {2})",
                        lambda c, a, b: np.where(c > 0, a / np.sqrt(c), b),
                    ),
                    (
                        "max(where({0}, {1}, -inf()), {2})",
                        lambda c, a, b: np.maximum(np.where(c, a, -np.inf), b),
                    ),
                ]
            )
            return Form(text, (self._real(pool), taken, other), function)
        return Form("where({}, {}, {})", (self._condition(pool), taken, other), np.where)

    def _ranged(self, pool, target, depth):
        outer = self.rng.choice(pool.replace(BATCH, "") or self.kinds[0])
        letter = self.rng.choice(kind_of(outer).replace(outer, ""))
        ordered, is_float = self.working[0] != "c", self.working[0] == "f"
        kinds = ["add"] * 4 + ["argmax", "argmin"] + ["max", "min"] * ordered + ["mean"] * is_float
        is_turn = any(x.letter == letter for x in self.loops)
        how = self.rng.choice(kinds + ["softmax"] * (is_float and not is_turn))
        ends = [("0", "@+1"), ("0", "@+1"), ("@/2", "@+1"), ("@", "@+1")]  # none of them empty
        may_be_empty = how == "add" or how.startswith("arg")
        ends += [("0", "@"), ("@%2", "@"), ("@/3", "@/2")] * may_be_empty
        bounds = [
            Subscript(x.replace("@", outer), outer * ("@" in x)) for x in self.rng.choice(ends)
        ]
        if may_be_empty and self.chance(0.45):
            bounds = self._stored_bounds(self.rng.choice(pool), letter) or bounds
        inner = letter + pool.replace(letter, "")
        own = self._letters(inner[1:], 1) + letter
        if how.startswith("arg"):
            body = self._private("C", own, ["f32", "f64", "i8", "i32"])
            return Ranged(how, letter, (body, *bounds * self.chance(0.5)))
        if how == "softmax":
            return Ranged(how, letter, (self._private("C", own, [self.working]), *bounds))
        body = self._new("A", own, "input")
        if self.chance(0.7):
            body = Product((body, self._factor(inner, target, depth + self.chance(0.3))))
        return Ranged(how, letter, (body, *bounds))

    def _stored_bounds(self, row, letter):
        if row == letter:
            return None
        holds = self.rng.choice(["offsets", "offsets", "counts"])
        use = self._index_operand(row, holds, kind_of(letter))
        own = Subscript(str(use), row, (use,))
        if holds == "counts":
            return [Subscript("0", ""), own]
        return [own, Subscript(f"{use.name}[{row}+1]", row, (use,))]

    def _of_matrix(self, pool, target, depth):
        known = [x for x in self.operands.values() if x.functions and self._may_read(x)]
        operand = self.rng.choice(known) if known and self.chance(0.5) else self._matrix(pool)
        function = self.rng.choice(operand.functions)
        *batch, rows, columns = operand.kinds
        result = {"det": [], "qr_r": [columns] * 2}.get(function, [columns, rows])
        letters = ""
        for kind in (*batch, *result):
            unused = [x for x in kind if x not in letters] or kind
            letters += self.rng.choice([x for x in unused if x in pool] or unused)
        if result and rows == columns and self.chance(0.4):
            letters = letters[:-2] + letters[:-3:-1]
        found = OfMatrix(operand.name, letters, function=function)
        summed = [x for x in letters[len(batch) :] if x not in pool]
        if summed:  # as in a solve
            right = self._new("A", self._letters(pool, 1) + summed[0], "input")
            return Product((found, right))
        return found

    def _matrix(self, pool):
        kind = self.rng.choice(
            [kind_of(x) for x in pool if x not in BATCH + TURNS] or self.kinds[:1]
        )
        batch = "".join(x for x in pool if x in BATCH + TURNS and self.chance(0.7))[:2]
        functions = self.rng.choice([GENERAL, [*MATRIX_FUNCTIONS, "inv_spd", "inv_spd"]])
        if self.chance(0.3):
            return self._computed_matrix(batch, kind[:2], functions)
        axes = kind[:2]
        if self.tall and self.chance(0.25):
            axes, functions = self.tall[0][0] + self.tall[1][0], ["pinv", "pinv", "qr_r"]
        operand = self.operands[self._new("M", batch + axes, "input").name]
        operand.dtype, operand.functions = self.working, functions
        operand.symmetric &= functions is not GENERAL and self.working[0] == "f"
        operand.structured = False
        return operand

    def _computed_matrix(self, batch, axes, functions):
        """A let that is near the identity."""
        own = "".join(x for x in batch if all(x != loop.letter for loop in self.loops))
        factors = (self._private("C", x, [self.working]) for x in (batch + axes, axes[1]))
        terms = [Product((delta(*map(plain, axes)),)), Product((Number(2**-12), *factors))]
        target = self._new("S", own + axes, "temporary")
        self._add(Assignment(target, "=", [(1, term) for term in terms], declares=True))
        operand = self.operands[target.name]
        operand.functions = functions if self.working[0] == "f" else GENERAL
        return operand


class AlgorithmRow(Row):
    DRAWING = Algorithm
    TOLERANCE = 256

    def __init__(self, seed, number):
        super().__init__(seed, number, functions=number % 4 == 0)
        self.in_order = self.rng.sample(super().parameters, len(super().parameters))
        self.options = self.rng.choice([{}] * 6 + [{"optimize": "size"}, {"reproducible": True}])
        self._size_arguments = None

    def _letters(self):
        """With a name for each extent in `shapes`, though the formula may have no such index."""
        written = re.findall(r"\b[a-z]\b", self.formula)
        kinds = {x for name in self._shaped for x in self.operands[name].kinds}
        others = sorted(x[0] for x in kinds - set(map(kind_of, written)))
        return [*dict.fromkeys(written), *others]

    @property
    def _padded(self):
        nodes = (x for s in self.statements for x in (s.target, *uses(s)))
        return list(dict.fromkeys(x.name for x in nodes if isinstance(x, Indexed)))

    @property
    def _shaped(self):
        matrices = [x.name for x in self.operands.values() if x.functions and x.role != "temporary"]
        return list(dict.fromkeys([*self._padded, *matrices]))

    def _link(self):
        self.follows = {}

    def _draw_size(self, kind):
        if kind == TURNS:
            return self.rng.choice([1, 2, 2, 3, 3, 4, 5, 9])
        return self.rng.choice([40, 67, 130]) if self.rng.random() < 0.1 else self.rng.choice(SMALL)

    def draw_sizes(self, zero=False):
        sizes = super().draw_sizes(zero)
        if not (self.drawing.tall and set(self.drawing.tall) <= set(self.leaders)):
            return sizes
        own = sorted((sizes[self.leaders[x]] for x in self.drawing.tall), reverse=True)
        by_kind = dict(zip(self.drawing.tall, own, strict=True))
        return {x: by_kind.get(kind_of(x), size) for x, size in sizes.items()}

    def values(self, operand, sizes):
        shape = self.shape(operand, sizes)
        if operand.functions:
            return self._conditioned(operand, shape)
        if not operand.holds:
            return super().values(operand, sizes)
        holds, kind = operand.holds
        values = self.numbers.integers(0, sizes[self.leaders[kind]] + (holds != "indices"), shape)
        return np.sort(values) if holds == "offsets" else values

    def shape(self, operand, sizes):
        longer = bool(operand.holds) and operand.holds[0] == "offsets"
        return [x + longer for x in super().shape(operand, sizes)]

    def _conditioned(self, operand, shape):
        """Near the identity, and with its rows shuffled if it may need pivots."""
        rows, columns = shape[-2:]
        noise = self.small_numbers(shape, operand.dtype) * 2.0 ** -(8 * rows).bit_length()
        values = np.where(np.eye(rows, columns), 1 + noise.real, noise)
        if "chol" not in operand.functions:
            for place in np.ndindex(*shape[:-2]):
                values[place] = self.numbers.permutation(values[place])
        return values

    def _known(self, operand):
        if operand.functions:
            return self._conditioned(operand, [self.fixed[kind] for kind in operand.kinds])
        return super()._known(operand)

    def keeps_old_outputs(self):
        nodes = (x for s in self.statements for x in walk(s))
        return any(
            getattr(x, "loops", ()) or isinstance(x, Require | Scatter) for x in nodes
        ) or bool(self._padded)

    @property
    def parameters(self):
        return self.in_order

    @property
    def size_arguments(self):
        return self._size_arguments

    def _keys(self):
        shapes = {x: [self.leaders[k] for k in self.operands[x].kinds] for x in self._shaped}
        own = {"args": [x.name for x in self.in_order], "shapes": shapes}
        return (
            super()._keys()
            | own
            | {"fill": dict.fromkeys(self._padded, Indexed.FILL)}
            | self.options
        )

    def write(self, folder):
        """The order of the sizes is the reader's, which tests/read holds to the manual."""
        text = super().write(folder)
        (table := folder / f"{self.name}.toml").write_text(f"{HEAD}\n{text}")
        self._size_arguments = read_table(table).rows[0].kernel.size_arguments
        return text
