"""Build register tiles, for the strategies that lay them over a problem."""

from collections.abc import Iterator
from dataclasses import dataclass

from einsmith.plan.feeds import feed_name
from einsmith.plan.loops import nest
from einsmith.plan.numbers import ceil_div, variable
from einsmith.plan.problem import Problem
from einsmith.plan.sizing import Shape, Sizer
from einsmith.plan.steps import (
    Bind,
    Block,
    Ladder,
    Loop,
    Scope,
    Step,
    Term,
    Tile,
    output_binds,
    walk,
)


@dataclass(frozen=True)
class Tiler(Sizer):
    def build(self, problem: Problem, shape: Shape, finish: Block, start: Block = ()) -> Tile:
        """The tile that starts where `problem`, a shifted `self.problem`, does.

        Like `finish`, `start` may use the output. It comes before the first term.
        """
        fixed = isinstance(problem.extent(self.step), int)
        neutral = not fixed or bool(self._outer_sums) or not problem.inputs
        neutral = neutral or bool(start) or (self.machine.small and self._steps > 1)

        def body(here: Problem) -> Block:
            # A compiler that sees a splat of what was just stored makes shuffles of it.
            splats = {
                feed.name for feed in self.feeds if feed.form == "splat" and self.vector.width
            }
            named = ((feed_name(index), view) for index, view in enumerate(here.inputs))
            binds = tuple(
                Bind(x, view, concealed=view.scratch and x in splats) for x, view in named
            )
            return binds + tuple(self._terms(here, shape, neutral)) if binds else ()

        steps, way = nest(problem, self._outer_sums, body), self._by_lane(shape)
        along_steps = way is not None and way.along == "step"
        if way and along_steps:
            terms = sum(isinstance(step, Term) for step in walk(steps))
            way = way._replace(covered=terms - self._steps % self.vector.block)
        return Tile(
            problem.operation,
            problem.reduction,
            self._factors,
            self.machine.term_dtype(problem, self.vector.width),
            problem.accumulator,
            fused=problem.is_product and len(problem.inputs) > 1,
            rows=shape.rows,
            columns=shape.columns,
            splits=shape.splits,
            parts=self.parts,
            by_column=along_steps
            or self._room(shape, False) < shape.splits <= self._room(shape, True),
            crowded=self._registers - shape.cells * shape.splits * self.parts <= 7,
            feeds=self.feeds,
            starts_neutral=neutral,
            bias=self.bias,
            by_lane=way,
            keeps_sign=problem.ordered and problem.reduction == "add" and bool(problem.inputs),
            body=(Scope((*output_binds(problem), *start)), *steps) if start else steps,
            finish=(*output_binds(problem), *finish),
        )

    def _terms(self, problem: Problem, shape: Shape, neutral: bool) -> Iterator[Step]:
        """A turn of the loop takes one step for each split. The compiler is asked to unroll it,
        since unrolling in the source costs gcc its grip on addresses and registers."""
        extent, stride, splits = problem.extent(self.step), self._stride, shape.splits
        period = self._period(shape)
        counter, unroll = problem.fresh(f"i_{self.step}"), max(1, self._unroll(shape) // period)
        index, overrun = variable(counter), self._may_overrun(shape)
        turn = tuple(
            Term(
                index + n * stride,
                n % splits,
                overrun=overrun,
                as_written=self._strided_scalars and n == 0,
            )
            for n in range(period)
        )

        if not isinstance(extent, int):
            rungs = {splits * stride: turn, stride: turn[:1]}
            rest = (Term(index, count=extent - index, pad=self._pads),) if stride > 1 else ()
            yield Ladder(counter, extent, tuple(rungs.items()), rest, unroll=unroll)
            return

        def single(n: int) -> Term:
            left = extent - n * stride
            count = left if left < stride else None
            first = n < splits and not neutral
            pad = count is not None and self._pads
            settle = problem.accumulator.is_integer and self._written_out(shape) and not first
            flags = (overrun and left > 1, pad, settle, self._strided_scalars and n == 0)
            return Term(n * stride, n % splits, first, count, *flags)

        steps = ceil_div(extent, stride)
        head = steps if self._written_out(shape) else 0 if neutral else period
        peeled = overrun or extent % stride != 0
        end = head + max(0, steps - head - peeled) // period * period
        yield from map(single, range(head))
        if end > head:
            yield Loop(counter, head * stride, end * stride, period * stride, turn, unroll=unroll)
        yield from map(single, range(end, steps))
