"""Write a table's C sources, for another build system to compile.

`cc -O2 -c DIR/*.c` compiles them, with no other flag. Every target that is asked for is
written, and those of another architecture compile to nothing.

Only m4 is needed. If no target is named, CC says which architecture is meant.
"""

import argparse
from dataclasses import replace

from einsmith.build.budgets import foresee
from einsmith.build.choice import by_name, default_sources, named_targets
from einsmith.cli import hosted, vendoring
from einsmith.cli.options import add_table_and_output, summary, vet
from einsmith.plan.extensions import worthwhile
from einsmith.read.table import read_table
from einsmith.targets import for_cpu


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_table_and_output(parser)
    vendoring.add_arguments(parser)
    vendoring.add_bindings(parser)
    hosted.add_arguments(parser)


def run(options: argparse.Namespace) -> int:
    vendoring.refuse_conflicts(options)
    library = vendoring.with_bindings(read_table(options.table), options)
    targets, pointer_bits = named_targets(library, options.target), 64
    if not targets and options.all_targets:
        targets = for_cpu(options.cpu)
    if not targets:
        targets, pointer_bits = default_sources()
    targets = worthwhile(library, targets, by_name(library, options.target))
    library = replace(library, targets=tuple(t.name for t in by_name(library, options.target)))
    if hosted.describe(options, library, targets):
        return 0
    vet(library, pointer_bits)
    foresee(library, targets)
    if options.check:
        return vendoring.check(options, library, targets)
    hosted.write(options, library, targets)
    print(f"{options.output / library.name}.h: {summary(library, targets)}")
    return 0
