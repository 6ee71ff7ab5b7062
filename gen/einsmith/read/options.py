"""Read the keys that stand under `[library]`, or in a row, which then overrides it."""

from collections.abc import Mapping
from dataclasses import replace

from einsmith.model.kernel import Options
from einsmith.read.entry import Entry
from einsmith.read.limits import MAX_SIZE

GOALS = ("speed", "size")


def read_options(fields: Mapping[str, Entry], options: Options) -> Options:
    """`options`, but for what `fields` set."""
    if entry := fields.get("optimize"):
        options = replace(options, small=entry.choice("goal", GOALS) == "size")
    if entry := fields.get("reproducible"):
        options = replace(options, reproducible=entry.flag())
    if entry := fields.get("max_stack"):
        if type(entry.value) is int and 0 <= entry.value <= MAX_SIZE:
            options = replace(options, max_stack=entry.value)
        else:
            entry.expected("a number of bytes such as 2048, without quotes")
    return options
