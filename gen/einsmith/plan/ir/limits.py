"""What the planner refuses, since it would exhaust memory. docs/formulas.md states the figures."""

from einsmith.errors import InputError

MAX_TERMS = 1 << 24  # of one sparse product, each of which the planner holds in a table
MAX_MADE_TERMS = 1 << 22  # of those, if they are more than the entries that its files list


class Refusal(InputError):
    """A formula that cannot be planned. The message lacks its place."""


class ScratchRefusal(Refusal):
    """A formula that cannot be planned with temporaries on the stack alone."""


def check_terms(count: int, listed: int, what: str) -> None:
    """Call it before the terms are made. `what` is the subject of the message."""
    limit = MAX_TERMS if count <= listed else MAX_MADE_TERMS
    if count > limit:
        raise Refusal(
            f"{what} has {count:,} terms or more, which is over the limit of {limit:,}; "
            "take an operand out of constants or structure, or use smaller sizes"
        )
