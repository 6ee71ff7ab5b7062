"""List what a generated header offers to the programs that include it."""

import re
import subprocess

from einsmith.cli.main import main
from einsmith.read.table import read_table

# Macros that the headers need for their own declarations, and that no program is told to use.
INTERNAL = ("ES_DIRECT", "ES_INLINE", "ES_ALIGNED")


def of_table(table, out):
    """The lines of each public file of a table's library, by the file's name."""
    library = read_table(table)
    bindings = ["--dlpack", *["--fortran"] * bool(library.rows)]
    arguments = ["generate", str(table), "-o", str(out), "--target", "portable", *bindings]
    assert main(arguments) == 0
    headers = ("einsmith.h", f"{library.name}.h", f"{library.name}_dlpack.h")
    found = {name: of_header((out / name).read_text()) for name in headers}
    for module in out.glob("*.f90"):
        found[module.name] = of_fortran(module.read_text())
    return found


def of_header(text):
    """A line for each macro, constant, type and prototype, as a plain C compiler sees them."""
    text = re.sub(r"(?m)^#\s*include.*$", "", text)
    command = ["cc", "-E", "-P", "-dD", "-undef", "-nostdinc", "-x", "c", "-"]
    code = subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout
    defined = re.findall(r"(?m)^#define ([A-Z]\w*)", code)
    switches = re.findall(r"(?m)^#ifdef ([A-Z]\w*_INLINE)$", text)  # a program defines these
    lines = [f"macro {name}" for name in defined + switches if name not in INTERNAL]
    for declaration in _declarations(re.sub(r"(?m)^#.*$", "", code)):
        if declaration.startswith("enum"):
            lines += _constants(declaration)
        elif declaration.startswith("typedef"):
            lines.append(re.sub(r"\[\d+\]", "[]", declaration))  # a limit may be raised
        else:
            lines.append(declaration)
    return list(dict.fromkeys(lines))


def of_fortran(text):
    """A line for each procedure, with the names of its arguments."""
    joined = " ".join(re.sub(r"!.*", "", text).replace("&", " ").split())
    procedures = re.findall(r"(subroutine|function) (\w+)\( ?(.*?)\)", joined)
    return [f"{kind} {name}({arguments})" for kind, name, arguments in procedures]


def _declarations(code):
    """Each top-level declaration on one line. A function that has a body comes without it."""
    code = re.sub(r'"(\\.|[^"\\])*"', '""', code)
    depth, start, body = 0, 0, None
    for mark in re.finditer(r"[{};]", code):
        if mark[0] == "{" and depth == 0 and code[: mark.start()].rstrip().endswith(")"):
            body = mark.start()
        depth += {"{": 1, "}": -1, ";": 0}[mark[0]]
        if depth == 0 and (mark[0] == ";" or body is not None):
            yield " ".join(code[start : body or mark.start()].split())
            start, body = mark.end(), None


def _constants(enum):
    """Those without a value of their own are listed with their place."""
    members = enum[enum.index("{") + 1 : enum.rindex("}")].strip(" ,").split(",")
    return [
        f"constant {member.strip()}" + f" = {place}" * ("=" not in member)
        for place, member in enumerate(members)
    ]
