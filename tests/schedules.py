"""Plan rows in this process, and look for strategies in their schedules."""

from einsmith import targets
from einsmith.plan.planner import Planner
from einsmith.read.table import read_table
from helpers import write_table


def planner_for(library, target):
    return Planner.of(targets.known()[target], library)


def planned(folder, table, target):
    """The function of each kernel in a table's text."""
    library = read_table(write_table(folder, table))
    return list(map(planner_for(library, target).function, library.kernels))


class Choice:
    """A strategy as a test expects to find it in a schedule.

    Each of the `children` must be found below it, in its children or theirs. A parameter is given
    as its value, or as a function that accepts the value. One that is absent has the value None.
    """

    def __init__(self, strategy, *children, **parameters):
        self.strategy, self.children, self.parameters = strategy, children, parameters

    def matches(self, schedule):
        def has(name, wanted):
            value = schedule.parameters.get(name)
            return wanted(value) if callable(wanted) else value == wanted

        return (
            schedule.strategy == self.strategy
            and all(has(name, wanted) for name, wanted in self.parameters.items())
            and all(any(map(child.is_in, schedule.children)) for child in self.children)
        )

    def is_in(self, schedule):
        return any(map(self.matches, schedule.tree()))

    def __repr__(self):
        return f"Choice({self.strategy!r}, {self.parameters}, {self.children})"


def given(value):
    """For a parameter of a Choice that may have any value, but must have one."""
    return value is not None
