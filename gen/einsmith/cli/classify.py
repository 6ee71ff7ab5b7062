"""Print a line for each pattern: its classes, such as row_major_matmul, or `none`.

A class is one pattern under any lettering: `ab,bc->ac` is a row_major_matmul too.
"""

import argparse

from einsmith.errors import InputError
from einsmith.rules import RuleError
from einsmith.rules.classes import classify
from einsmith.rules.pattern import DOTS, parse_maps


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("patterns", nargs="+", metavar="PATTERN", help="such as 'mk,kn->mn'")
    text = "read each pattern as the index maps of N loops (default: one loop for each letter)"
    parser.add_argument("--loops", type=int, metavar="N", help=text)


def run(options: argparse.Namespace) -> int:
    if options.loops is not None and options.loops < 0:
        raise InputError(f"--loops is {options.loops}, but a count cannot be negative")
    lines, problems = [], []
    for text in options.patterns:
        try:
            lines.append(",".join(_classes(text, options.loops)) or "none")
        except RuleError as error:
            problems.append(f"{text!r}: {error}")
    if problems:
        raise InputError("\n".join(problems))
    print("\n".join(lines))
    return 0


def _classes(text: str, loops: int | None) -> tuple[str, ...]:
    pattern = parse_maps(text)
    if DOTS in str(pattern):  # of no fixed rank
        return ()
    return classify(pattern.inputs, pattern.output, loops)
