"""Which kernel a call reaches."""

import re
import sys

from blas.harness import HERE
from helpers import run

# In a Fortran call, m and n change places, and so do the operands.
CASES = {
    "gemm('d', 101, 'NN', 5, 3, 9)": "t_family_i5_l3",
    "gemm('d', None, 'NN', 3, 2, 9)": "t_family_i2_l3",
    "gemm('d', None, 'NN', 3, 2, 9, -1, 1)": "t_family_i2_l3",
    "gemm('d', 101, 'NN', 5, 3, 9, pads=(0, 1, 0))": "padded_family_i5_l3",
    "gemm('d', 101, 'NN', 5, 3, 9, -1)": "scaled_family_i5_l3",
    "gemm('d', 101, 'NN', 4, 7, 9)": "t_family",
    "gemm('d', 101, 'NN', 5, 3, 8)": "d_matmul",
    "gemm('d', 101, 'NT', 5, 3, 9, 1, 1)": "d_matmul_accumulate",
    "gemm('d', 101, 'NN', 3, 5, 2, 1, 1)": "t_turned",
    "gemm('d', 101, 'NN', 3, 5, 2, 2, 0)": "t_turned",
    "gemm('d', 102, 'NN', 5, 3, 2, -1, 1, (2, 2, 2))": "scaled_turned",
    "gemm('d', 102, 'NN', 5, 3, 2, 1, 3, (2, 2, 2))": "padded_turned",
    "gemm('c', 101, 'TC', 2, 3, 5)": "t_both",
    "gemm('d', 101, 'TT', 2, 3, 5)": "d_matmul",
    "gemv('d', 101, 'N', 7, 5, incx=-2)": "t_tall",
    "gemv('d', None, 'T', 5, 7, pad=1)": "padded_tall",
    "gemm('d', 101, 'NN', 7, 1, 5)": "t_tall",
    "gemv('d', None, 'N', 5, 7)": "d_vecmat",
    "gemv('c', 101, 'C', 2, 3, 1, 1)": "t_column",
    "gemm('d', 101, 'TN', 3, 2, 1)": "t_outer",
    "gemv('d', None, 'N', 1, 3)": "t_dot",
    "gemm('d', 101, 'NN', 2, 2, 2)": "d_matmul",
    "gemm('d', 101, 'NN', 3, 3, 3)": "d_matmul",
}
HIDDEN = "es_t_portable_any_blas_"


def test_calls_reach_the_most_specialised_kernel(plain, tmp_path):
    run("cc", "-shared", "-fPIC", HERE / "watch.c", "-o", tmp_path / "watch.so", "-ldl")
    script = f"from harness import Blas; blas = Blas({str(plain)!r})\n"
    script += "".join(f"print('call', flush=True); blas.{case}\n" for case in CASES)
    watched = {"LD_PRELOAD": tmp_path / "watch.so"}
    traces = run(sys.executable, "-c", script, cwd=HERE, **watched).stdout.split("call")[1:]
    symbols = [line.split() for line in run("nm", "--defined-only", plain).stdout.splitlines()]
    kernels = {
        address: name.removeprefix(HIDDEN)
        for address, _, name in symbols
        if name.startswith(("t_", HIDDEN)) and not re.search("_[dc]_scale", name)
    }
    reached = [next(kernels[x] for x in trace.split() if x in kernels) for trace in traces]
    assert dict(zip(CASES, reached, strict=True)) == CASES
