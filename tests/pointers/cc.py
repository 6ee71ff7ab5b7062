"""A C compiler whose programs stop when they form a pointer outside an array, even an unused one.

No sanitizer does that. But clang's check for pointer overflow has the old and the new address of
every pointer addition at hand, and calls a handler if the sum wraps. This edits the LLVM IR so that
it always calls the one in bounds.c, which asks AddressSanitizer where the array ends.
"""

import re
import subprocess
import sys
from pathlib import Path

HANDLER = Path(__file__).with_name("bounds.c")
CHECKS = ("-fsanitize=address,pointer-overflow", "-fno-discard-value-names")
BRANCH = re.compile(r"br i1 [^,]+(, label %cont\d*, label %handler\.pointer_overflow)")


def clang(*arguments):
    if status := subprocess.run(["clang", *arguments]).returncode:
        sys.exit(status)


def compile_checked(arguments):
    output = Path(arguments[arguments.index("-o") + 1])
    clang(*arguments, *CHECKS, "-O0", "-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes")
    code = BRANCH.sub(r"br i1 false\1", output.read_text())
    edited = output.with_suffix(".ll")
    edited.write_text(code.replace("@__ubsan_handle_pointer_overflow", "@check_bounds"))
    clang("-fsanitize=address", "-fPIC", "-c", edited, "-o", output)


def main(arguments):
    if "-o" not in arguments or "-E" in arguments:
        clang(*arguments)
    elif "-c" not in arguments:
        clang(*arguments, "-O2", "-fPIC", "-fsanitize=address", HANDLER)
    elif Path.cwd().name == "core":  # the reference of `einsmith test`, which is no kernel
        clang(*arguments)
    else:
        compile_checked(arguments)


if __name__ == "__main__":
    main(sys.argv[1:])
