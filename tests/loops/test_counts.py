"""Operations are counted over all the turns of a loop."""

import pytest

from einsmith.plan.lower.summary import summary
from einsmith.read.table import read_table


@pytest.mark.parametrize(
    ("formula", "sizes", "terms"),
    [
        ("x[r] += add(k in ptr[r]..ptr[r+1]: v[k] * x[col[k]])", "r = 100, k = 800", 800),
        ("x[r] -= add(k in 0..r: L[r,k] * x[k])", "r = 101, k = 101", 101 * 50),
    ],
)
def test_a_range_that_moves_with_the_loop(tmp_path, formula, sizes, terms):
    table = tmp_path / "nav.toml"
    row = f'formula = "for r {{ {formula} }}"\ntypes = "f32"\nsizes = {{ {sizes} }}'
    table.write_text(f'[library]\nname = "nav"\n[kernel.sweep]\n{row}\n')
    (kernel,) = read_table(table).kernels
    assert summary(kernel).needed.multiplications == terms
