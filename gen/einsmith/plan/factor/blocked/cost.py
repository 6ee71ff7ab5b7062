"""The cycles that the general method takes: a part for each step, each element and each term."""

from einsmith.model.matrices import MATRIX_FUNCTIONS
from einsmith.plan.factor.blocked.layout import Layout
from einsmith.plan.ir.numbers import ceil_div
from einsmith.plan.ir.steps import Vector
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.cpu import Cpu

_ALGORITHMS = {
    "inv": "lu", "det": "lu", "inv_spd": "cholesky", "chol": "cholesky", "pinv": "qr", "qr_r": "qr",
}  # fmt: skip


def algorithm(function: str) -> str:
    return _ALGORITHMS.get(function, "triangle")


def _term_cycles(vector: Vector, cpu: Cpu) -> float:
    """For one multiply-add of vectors."""
    real_ones = 1 if vector.dtype.kind != "complex" else 2 if vector.width else 4
    return heuristics.FACTOR_TILE_SLACK * real_ones / cpu.at(vector.width).arithmetic_ports


def factorising(layout: Layout, cpu: Cpu, m: int, n: int) -> float:
    name, vector = algorithm(layout.task.function), layout.vector
    step, element = heuristics.FACTOR_CYCLES[name]
    terms = {"lu": n**3 / 3, "cholesky": n**3 / 6, "qr": m * n * n - n**3 / 3}.get(name, 0)
    parts = 2 if vector.dtype.kind == "complex" else 1
    overhead = step * n + element * (m * n - n * n / 2)
    return parts * overhead + terms / vector.lanes * _term_cycles(vector, cpu)


def using(layout: Layout, cpu: Cpu, m: int, n: int, sides: int | None) -> float:
    """With no `sides`, for the function's own value."""
    function, vector = layout.task.function, layout.side_vector
    name = algorithm(function)
    steps = heuristics.SOLVE_STEP_CYCLES[name] * n
    if not MATRIX_FUNCTIONS[function].is_inverse:
        return steps if function == "det" else n * n / 4
    vectors = ceil_div(n if sides is None else sides, vector.lanes)
    terms = {"triangle": n * n / 2, "qr": 2 * m * n - n * n / 2}.get(name, n * n)
    # One vector has few sums to hide their latency.
    return steps + terms * (vectors + 0.25) * _term_cycles(vector, cpu) + 2 * (m + n) * vectors
