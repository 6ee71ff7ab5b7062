"""Choose a method for each matrix function, and lower its factorisation and solves to jobs."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from einsmith.model.dtypes import I32
from einsmith.model.formula import Access, Element, MatrixStatement, Statement
from einsmith.model.matrices import MATRIX_FUNCTIONS
from einsmith.model.operand import Operand
from einsmith.model.sizes import Size
from einsmith.plan.factor import methods
from einsmith.plan.factor.job import Job, Matrix, Method, RightSides, Task
from einsmith.plan.ir.numbers import Number
from einsmith.plan.ir.passes import Pass
from einsmith.plan.ir.schedule import Schedule
from einsmith.plan.ir.steps import Block, Mark, Return, Scratch, WhenZero
from einsmith.plan.lower import trees
from einsmith.plan.lower.assignment import Assigner
from einsmith.plan.lower.facts import Facts
from einsmith.plan.lower.frame import Frame, Storage, extent_of
from einsmith.plan.lower.solves import Solve
from einsmith.plan.lower.stages import Stage
from einsmith.plan.lower.temporaries import Blocking
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.machine import Machine

# Set once any matrix of a batch is singular. No name in a table begins with a digit.
SINGULAR = Access("0singular", (), I32)


@dataclass(frozen=True)
class MatrixJob(trees.Opaque):
    """A Job for each matrix of a batch. Its value only lists the arrays that it reads."""

    made: MatrixStatement = field(kw_only=True)
    method: Method = field(kw_only=True)
    shape: tuple[Size, Size] = field(kw_only=True)
    batch: tuple[str, ...] = field(kw_only=True)
    matrix: Element | None = field(default=None, kw_only=True)
    workspace: Access | None = field(default=None, kw_only=True)
    solve: Solve | None = field(default=None, kw_only=True)
    # Whether its solve also uses the workspace as scratch, so that threads cannot share one.
    writes_workspace: bool = field(default=False, kw_only=True)
    # The step by which a survey for tuning finds the choice of its method, if this is one.
    mark: Block = field(default=(), kw_only=True, compare=False)

    @property
    def loop_letters(self) -> tuple[str, ...]:
        """The batch's, and those of the right sides but the last."""
        return (*self.batch, *(self.solve.side_letters[:-1] if self.solve else ()))

    @property
    def whole_letters(self) -> tuple[str, ...]:
        cut = self.batch
        if self.solve and not (self.matrix or self.writes_workspace):
            cut += self.solve.side_letters
        return tuple(x for e in trees.elements_of(self) for x in e.indices if x not in cut)

    @property
    def scratch(self) -> tuple[str, ...]:
        return (self.workspace.operand,) if self.workspace and self.writes_workspace else ()

    @property
    def counted(self) -> tuple[Statement, ...]:
        return tuple(x for x in (self.matrix and self.made, self.solve) if x)

    @property
    def stops(self) -> bool:
        can_fail = MATRIX_FUNCTIONS[self.made.function].can_fail
        return bool(self.matrix) and can_fail and not self.batch


def with_jobs(statements: Sequence[Statement], facts: Facts, machine: Machine) -> list[Statement]:
    """The statements with a MatrixJob for each factorisation and each Solve, or one for both."""
    done = _with_results_in_place(statements, facts)
    for made in (s for s in statements if isinstance(s, MatrixStatement)):
        done = _with_method(done, made, facts, machine)
    return done


def _with_results_in_place(statements: Sequence[Statement], facts: Facts) -> list[Statement]:
    """A Solve that is only copied to another operand writes that operand instead."""
    done = list(statements)
    for solve in (s for s in statements if isinstance(s, Solve)):
        name = solve.target.operand
        copy, *others = (s for s in done if name in trees.names_in(s.value))
        target, read = copy.target, copy.value.arguments[0]
        if others or type(copy) is not Statement or copy is not done[done.index(solve) + 1]:
            continue
        if not (isinstance(target, Access) and isinstance(read, Access)) or copy.accumulate:
            continue
        plain = copy.value == trees.as_fold(read) and sorted(read.indices) == sorted(target.indices)
        if plain and target.operand not in trees.names_in(solve.value):
            letters = dict(zip(read.indices, solve.target.indices, strict=True))
            own = replace(target, indices=tuple(letters[x] for x in target.indices))
            if not _is_mirrored(solve) or own.indices[-2:] == solve.axes:
                done[done.index(solve)] = replace(solve, target=own)
                done.remove(copy)
    return done


def _with_method(
    statements: list[Statement], made: MatrixStatement, facts: Facts, machine: Machine
) -> list[Statement]:
    solves = [s for s in statements if isinstance(s, Solve) and s.made == made]
    rows, columns = (facts.sizes[x] for x in made.axes)
    uses = tuple(_count(s, facts) for s in solves)
    task = Task(made.function, made.target.dtype, rows, columns, uses)
    offered = methods.ranked(task, _may_fuse(statements, made, solves, facts), machine)
    names = [x.name for x in offered]
    taken = machine.pins.applied(f"the method for {made.target.operand}", names, lambda _: names)[0]
    method = next(x for x in offered if x.name.key == taken.key)
    matrix, copies = made.matrix, []
    if not _is_in_memory(matrix, made, facts):
        copies = [facts.let(f"copy_{matrix.operand}", made.value, (*made.batch, *made.axes))]
        matrix = copies[0].target

    def job(
        target: Element, matrix: Element | None, workspace: Access | None, solve: Solve | None
    ) -> MatrixJob:
        batch = solve.batch if solve else made.batch
        read = [x for x in (matrix or workspace, solve and solve.sides) if x]
        if matrix and batch and MATRIX_FUNCTIONS[made.function].can_fail:
            read.append(SINGULAR)
        summed = dict.fromkeys(x for e in read for x in e.indices if x not in target.indices)
        value = trees.fold("mul", target.dtype, read, summed)
        whole = MatrixJob(
            target, value, made=made, method=method, shape=(rows, columns), batch=batch
        )
        return replace(whole, matrix=matrix, workspace=workspace, solve=solve, mark=taken.body)

    changed: dict[Statement, list[Statement]] = {made: [*copies]}
    if method.workspace is None:
        renamed = trees.renamed(matrix, dict(zip(made.batch, solves[0].batch, strict=True)))
        assert isinstance(renamed, Element)
        changed[solves[0]] = [job(solves[0].target, renamed, None, solves[0])]
    else:
        axes = [facts.fresh_letter(size, "factor") for size in method.workspace]
        name = facts.let(f"factors_{made.matrix.operand}", made.target, (*made.batch, *axes)).target
        assert isinstance(name, Access)
        changed[made].append(job(name, matrix, name, None))
        for solve in solves:
            workspace = replace(name, indices=(*solve.batch, *axes))
            using = job(solve.target, None, workspace, solve)
            changed[solve] = [replace(using, writes_workspace=methods.solves_write_workspace(task))]
    for solve in filter(_is_mirrored, solves):
        changed[solve].append(_mirror(solve))
    return [x for statement in statements for x in changed.get(statement, [statement])]


def _is_mirrored(solve: Solve) -> bool:
    """Whether its result must be Hermitian to the last bit, which no method promises."""
    return solve.made.function == "inv_spd" and not solve.sides


def _mirror(solve: Solve) -> Statement:
    target = solve.target
    assert isinstance(target, Access)
    *batch, row, column = target.indices
    source = trees.as_fold(replace(target, indices=(*batch, column, row)))
    return trees.Mirror(target, source, conjugates=target.dtype.kind == "complex")


def _count(solve: Solve, facts: Facts) -> Size | None:
    if not solve.sides:
        return None
    return facts.sizes[solve.side_letters[-1]] if solve.side_letters else Size(1)


def _may_fuse(
    statements: list[Statement], made: MatrixStatement, solves: list[Solve], facts: Facts
) -> bool:
    """Whether the factorisation may wait for its one use, and be done with that."""
    if len(solves) != 1 or solves[0].side_letters[1:] or _needs_blocks(solves[0], facts):
        return False
    between = statements[statements.index(made) + 1 : statements.index(solves[0])]
    sources = trees.names_in(made.value)
    return solves[0].target.operand not in sources and all(
        facts.is_temporary(s.target.operand)
        and s.target.operand not in sources
        and not isinstance(s, trees.Stop)
        for s in between
    )


def _needs_blocks(solve: Solve, facts: Facts) -> bool:
    """Whether its right sides, or their solutions, are a temporary that may outgrow the factors."""
    own = (x for x in (solve.sides, solve.target) if x and facts.is_temporary(x.operand))
    if not (solve.side_letters and any(own)) or facts.run_time_rank(solve.made.axes):
        return False
    rows, count = facts.typical(solve.made.axes[:1]), facts.typical(solve.side_letters)
    large = count > rows and rows * count * solve.target.dtype.size > heuristics.FUSED_SIDES_BYTES
    return large or facts.run_time_rank(solve.side_letters) > 0


def _is_in_memory(matrix: Element, made: MatrixStatement, facts: Facts) -> bool:
    """Whether a method can read it where it lies."""
    operand = facts.operands[matrix.operand]
    terms = (x for subscript in facts.unsliced(matrix).subscripts for x, _ in subscript.terms)
    direct = all(isinstance(x, str) for x in terms) and operand.fill is None
    return direct and matrix.dtype == made.target.dtype and not operand.known


def with_flag(frame: Frame, statements: Sequence[Statement]) -> tuple[Frame, Block, Block]:
    """The frame with SINGULAR, if a batch may set that, and the steps before and after the body."""
    made = (s for s in statements if isinstance(s, MatrixStatement))
    if not any(s.batch and MATRIX_FUNCTIONS[s.function].can_fail for s in made):
        return frame, (), ()
    name, pointer = SINGULAR.operand, "singular"
    frame.facts.operands[name] = Operand(name, I32, "temporary", ())
    storage = Storage(pointer, I32, (), (), (), is_flag=True)
    frame = replace(frame, storage={**frame.storage, name: storage})
    flag = frame.view(SINGULAR)
    before = Scratch(pointer, I32, 1), Mark(flag, 0)
    return frame, before, (WhenZero((flag,), (), (Return("singular"),)),)


def stage(statement: MatrixJob, frame: Frame, assigner: Assigner) -> Stage:
    """Loops over the batch, around the code for one matrix."""
    if frame.capacity(statement.loop_letters) == 0:
        return Stage()
    for letter in statement.loop_letters:
        if frame.span(letter).length != 1:
            by = Blocking(letter, 1)
            if statement.writes_workspace and letter not in statement.batch:
                frame = replace(frame, depth=frame.depth + 1)  # only an outermost loop is parallel
            return assigner.loop([statement], frame, by, lambda x: [stage(statement, x, assigner)])
    facts, used = frame.facts, {x: frame.storage[x] for x in trees.operands_of(statement)}
    held = {name: stored.held for name, stored in used.items() if stored.held is not None}
    borrows = used[statement.target.operand].borrowed
    passes = (Pass(statement, None, held, borrows, facts.sizes, facts.operands, facts.patterns),)
    if assigner.sketching:
        return Stage.of(Schedule("statement", passes=passes), statement)
    job = replace(_job(statement, frame), threads=assigner.threads and not frame.depth)
    schedule = statement.method.schedule(job, assigner.solve)
    schedule = replace(schedule, body=(*statement.mark, *schedule.body))
    named = schedule.under("statement", target=statement.target.operand)
    return Stage.of(replace(named, title=_title(statement), passes=passes), statement)


def _job(statement: MatrixJob, frame: Frame) -> Job:
    def matrix(element: Element, axes: Sequence[str], written: bool = False) -> Matrix:
        view = frame.view(element, written)
        steps: list[Number] = [*(view.strides.get(x, 0) for x in axes), 0, 0]
        return Matrix(replace(view, strides={}, entries=None), steps[0], steps[1])

    def stored(element: Element | None) -> Matrix | None:
        return matrix(element, element.indices[-2:]) if element else None

    solve, result, sides = statement.solve, None, None
    if solve and solve.sides:
        (summed,), column = solve.value.summed, solve.side_letters[-1:]
        result = matrix(solve.target, [*(x for x in solve.axes if x != summed), *column], True)
        count = frame.span(column[0]).length if column else 1
        sides = RightSides(matrix(solve.sides, (summed, *column)), count, summed == solve.axes[0])
    elif solve:
        result = matrix(solve.target, solve.axes, True)
    in_batch = bool(statement.batch)
    on_singular: Block = (Return("singular"),) if statement.stops else ()
    if SINGULAR in statement.value.arguments:
        on_singular = (Mark(frame.view(SINGULAR), 1),)
    rows, columns = map(extent_of, statement.shape)
    arrays = stored(statement.matrix), stored(statement.workspace), result
    return Job(statement.made.function, rows, columns, *arrays, sides, on_singular, in_batch)


def _title(statement: MatrixJob) -> str:
    if statement.solve:
        return trees.statement_text(statement.solve)
    assert statement.matrix
    return f"factorise {statement.matrix.operand} for {statement.made.function}"
