"""Range tracking removes only code that can never run, and all of the repeated tests."""

import operator
import random
from itertools import product
from math import prod

import pytest

from einsmith.plan.ir import steps as ir
from einsmith.plan.ir.numbers import terms, variable
from einsmith.plan.ir.simplify import simplified

M, N = variable("m"), variable("n")
RELATIONS = {"at_least": operator.ge, "equal": operator.eq}
FUNCTIONS = {"smaller": min, "larger": max, "quotient": lambda x, y: int(x / y)}


def call(*numbers):
    """A step with an effect: the run records its numbers."""
    return ir.Invoke(None, (), numbers)


def at_most(number, most):
    return ir.Test("at_least", most, number)


def run(block, names, calls):
    """True if it returns."""
    names = dict(names)

    def value(number):
        return sum(n * prod(names[x] for x in variables) for variables, n in terms(number))

    def turn(body, counter, index):
        return run(body, names | {counter: index}, calls)

    for step in block:
        returned = isinstance(step, ir.Return)
        match step:
            case ir.Invoke():
                calls.append(tuple(map(value, step.numbers)))
            case ir.Let():
                names[step.name] = FUNCTIONS[step.function](value(step.left), value(step.right))
            case ir.Scope():
                returned = run(step.body, names, calls)
            case ir.Branch():
                holds = all(
                    RELATIONS[x.relation](value(x.left), value(x.right)) for x in step.tests
                )
                returned = run(step.body if holds else step.otherwise, names, calls)
            case ir.Loop():
                indices = range(*map(value, (step.start, step.stop, step.step)))
                returned = any(turn(step.body, step.counter, i) for i in indices)
            case ir.SplitLoop():
                at, stop = 0, value(step.stop)
                for n, (size, body) in enumerate(step.bodies):
                    least = max(size, step.reserves[n] if step.reserves else 0)
                    while at + least <= stop or at + size == stop:
                        if turn(body, step.counter, at):
                            return True
                        at += size
                returned = at < stop and turn(step.rest, step.counter, at)
        if returned:
            return True
    return False


def drawn(draw, names, depth):
    """A block whose variables often hide outer ones, and whose tests often repeat."""

    def number(among):
        x, y = (variable(draw.choice(among)) for _ in "xy")
        small = draw.randint(-1, 5)
        return draw.choice([small, x, x, x + small, x - y, x * y, small - x, 2 * x])

    block = []
    for _ in range(draw.randint(1, 3)):
        new = draw.choice(["i", "j", "k"])
        others = [x for x in names if x != new]
        inner = [*others, new]
        kind = draw.choice("bbbblstcr" if depth else "ccccr")
        if kind == "b":
            relations = draw.choices(list(RELATIONS), [3, 1], k=draw.choice([1, 1, 2, 3]))
            tests = tuple(
                dict.fromkeys(ir.Test(x, number(names), number(names)) for x in relations)
            )
            otherwise = drawn(draw, names, depth - 1) * draw.randint(0, 1)
            block.append(ir.Branch(tests, drawn(draw, names, depth - 1), otherwise))
        elif kind == "l":
            span = (draw.choice([0, 1, variable("m")]), number(["m", "n"]), draw.randint(1, 3))
            block.append(ir.Loop(new, *span, drawn(draw, inner, depth - 1)))
        elif kind == "s":
            bodies = tuple((size, drawn(draw, inner, depth - 1)) for size in (4, 2))
            rest, reserves = drawn(draw, inner, depth - 1), draw.choice([(), (6, 3)])
            block.append(ir.SplitLoop(new, number(["m", "n"]), bodies, rest, reserves))
        elif kind == "t":
            function = draw.choice(list(FUNCTIONS))
            right = draw.randint(1, 3) if function == "quotient" else number(others)
            let = ir.Let(new, function, number(others), right)
            block.append(ir.Scope((let, *drawn(draw, inner, depth - 1))))
        else:
            block.append(call(draw.getrandbits(20), *map(variable, names)))
            block += [ir.Return()] * (kind == "r" and draw.random() < 0.3)
    return tuple(block)


@pytest.mark.parametrize("seed", range(4))
def test_a_simplified_block_does_the_same(seed):
    draw, before, after = random.Random(seed), 0, 0
    for _ in range(50):
        block = drawn(draw, ["m", "n"], 3)
        shorter = simplified(block)
        before, after = before + len([*ir.walk(block)]), after + len([*ir.walk(shorter)])
        for m, n in product([-1, 0, 1, 2, 4, 5], repeat=2):
            calls = [], []
            ends = [
                run(x, {"m": m, "n": n}, made)
                for x, made in zip((block, shorter), calls, strict=True)
            ]
            assert calls[0] == calls[1] and ends[0] == ends[1], (m, n, block)
    assert after < 0.8 * before


def test_a_guard_is_made_once():
    guard = ir.Branch((at_most(N, 0),), (ir.Return(),))
    assert simplified((guard, guard, guard, call(1))) == (guard, call(1))


def test_tests_that_contradict_each_other_leave_the_else():
    tests = (ir.Test("equal", N, 1), ir.Test("at_least", N, 32))
    assert simplified((ir.Branch(tests, (call(1),), (call(2),)),)) == (call(2),)


def test_a_test_that_another_implies_is_dropped():
    both = ir.Branch((at_most(N, 8), at_most(N, 24), at_most(M, 24)), (call(1),))
    assert simplified((both,))[0].tests == (at_most(N, 8), at_most(M, 24))


def test_an_else_knows_that_the_test_failed():
    inner = ir.Branch((at_most(N, 63),), (call(2),), (call(3),))
    [outer] = simplified((ir.Branch((at_most(N, 256),), (call(1),), (inner,)),))
    assert outer.otherwise == (call(3),)


def test_the_heading_of_a_stage_goes_with_it():
    empty = ir.Loop("i", 1, 1, 1, (call(2),))
    assert simplified((call(1), ir.Comment("mirror"), empty)) == (call(1),)
