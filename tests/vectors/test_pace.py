"""A board gets fewer cases of a kernel whose operations are slow."""

from einsmith.harness.cases import cases
from einsmith.harness.pace import BOARD
from einsmith.read.table import read_table
from helpers import HEAD


def test_a_function_counts_for_many_operations(tmp_path):
    def work(value):
        row = f'[kernel.f]\nformula = "y[i] = {value}"\ntypes = "f64"'
        (table := tmp_path / "t.toml").write_text(f"{HEAD}\n{row}")
        (kernel,) = read_table(table).kernels
        return sum(case.work for case in BOARD.cases(kernel, cases(kernel)))

    assert work("abs(x[i])") == work("x[i]") > 10 * work("sin(x[i])") > 10_000
    assert work("sin(A[i,k] * x[k])") < work("sin(add(k: A[i,k] * x[k]))")
