"""Build a library called `t` that exports BLAS."""

from helpers import C11, einsmith, write_table


def build(folder, table, flags="-O0", targets=("portable",)):
    """The path of the shared library. The archive lies beside it."""
    chosen = [f"--target={target}" for target in targets]
    options = (write_table(folder, table), "-o", folder, "--shared", *chosen)
    einsmith("build", *options, CFLAGS=" ".join([*C11, flags]))
    return folder / "libt.so"
