"""Spot the problems whose tiles would walk across a large operand, and say how to block them."""

from einsmith.plan.ir.problem import Problem
from einsmith.plan.ir.roles import roles
from einsmith.plan.machine.machine import Machine
from einsmith.plan.transform.blocking import BLOCK

STREAMS = 8  # rows of a matrix that the prefetcher follows at once
PANEL_ROWS = 96  # a multiple of most tiles' heights

Cut = tuple[str, int]  # a letter, and the extent of a block along it


def cut(problem: Problem, machine: Machine) -> Cut | None:
    lane = problem.innermost
    if lane is None or not machine.vectors(problem):
        return None
    l1 = machine.target.l1_bytes // problem.work.size
    return _squares(problem, lane, l1) or _panels(problem, lane, l1) or _streams(problem, lane, l1)


def _squares(problem: Problem, lane: str, l1: int) -> Cut | None:
    """A transpose goes by squares, so that both sides use whole cache lines."""
    for view in problem.inputs:
        along = next((x for x in problem.free if view.runs_along(x) and x != lane), None)
        if along and lane in view.strides and problem.capacity([along, lane]) > l1:
            for letter in (along, lane):
                if problem.capacity([letter]) > BLOCK:
                    return letter, BLOCK
    return None


def _panels(problem: Problem, lane: str, l1: int) -> Cut | None:
    """A tall product goes by panels of rows, which stay in the cache from one strip to the next."""
    found = roles(problem)
    strips = 12 * 8 < problem.capacity([lane]) * problem.work.size < float("inf")
    if found and strips and problem.capacity([found.m]) > 2 * PANEL_ROWS:
        rows = problem.capacity([found.m]) * (problem.typical([lane]) + problem.typical([found.k]))
        if rows > 8 * l1:
            return found.m, PANEL_ROWS
    return None


def _streams(problem: Problem, lane: str, l1: int) -> Cut | None:
    """A sum down the columns of a wide matrix goes by a few whole rows at a time."""
    wide = problem.capacity([lane]) * problem.work.size > 1024
    if not (wide and problem.resumable) or roles(problem):
        return None
    for view in problem.inputs:
        for letter in reversed(problem.summed):
            walks_down = view.runs_along(lane) and letter in view.strides
            deep = problem.capacity([letter]) > 2 * STREAMS
            if walks_down and deep and problem.capacity([letter, lane]) > 4 * l1:
                return letter, STREAMS
    return None
