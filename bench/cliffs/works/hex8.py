"""Assemble Laplace's matrix on trilinear hexahedra as one row, beside fixed-size Eigen."""

import ctypes
import subprocess
import sys
from collections.abc import Sequence
from functools import partial
from itertools import permutations, product
from pathlib import Path

import numpy as np
from contest import Array, aligned, contest, repeated

from einsmith.paths import ROOT
from einsmith.targets import Target
from works import Outcome, refusals

NAMES = ("hex8",)
BAR = 1.5

_RACE = ROOT.parent / "shared" / "race"
_SIDE = 16  # elements along each edge of the cube
_CORNERS = np.array(list(product((0, 1), repeat=3)))
_TABLE = '''
[library]
name = "fem"

[kernel.assemble]
formula = """
let J[e,q,i,j] = X[conn[e,a],i] * dN[q,a,j]
let C[e,q,i,j] = 0.5 * E[i,k,m] * E[j,l,n] * J[e,q,k,l] * J[e,q,m,n]   # the cofactors
let det[e,q] = J[e,q,i,j] * C[e,q,i,j] / 3
let g[e,q,a,i] = C[e,q,i,j] * dN[q,a,j]
val[slot[e,a,b]] += g[e,q,a,i] * g[e,q,b,i] / det[e,q]
"""
types = "f64"
shapes = { X = ["nodes", 3], val = ["nnz"] }
constants = { dN = "gradients.npy", E = "levi_civita.npy" }
sizes = { e = "?", nodes = "?", nnz = "?", q = 8, a = 8, b = 8, i = 3, j = 3, k = 3, l = 3, m = 3, n = 3 }
'''  # noqa: E501
# Other targets get all that this CPU has.
_MARCH = {"portable": "x86-64", "sse2": "x86-64", "avx2": "x86-64-v3", "avxvnni": "x86-64-v3"}


def _gradients() -> Array:
    """Those of the shape functions, by Gauss point, node and direction."""
    signs = 2.0 * _CORNERS - 1
    factors = 1 + signs[:, None] * signs[None] / np.sqrt(3)
    return np.asarray(factors.prod(-1, keepdims=True) / factors * signs / 8)


def _levi_civita() -> Array:
    symbol = np.zeros((3, 3, 3))
    for i, j, k in permutations(range(3)):
        symbol[i, j, k] = (j - i) * (k - i) * (k - j) / 2
    return symbol


def _mesh() -> tuple[Array, Array, Array]:
    """A cube with jittered nodes: their places, each element's nodes, and its slots in CSR."""
    grid = np.indices([_SIDE + 1] * 3).reshape(3, -1).T
    places = grid + np.random.default_rng(0).uniform(-0.2, 0.2, grid.shape)
    origins = np.indices([_SIDE] * 3).reshape(3, -1).T
    nodes = (origins[:, None] + _CORNERS) @ [(_SIDE + 1) ** 2, _SIDE + 1, 1]
    entries = nodes[:, :, None] * len(grid) + nodes[:, None, :]
    slots = np.unique(entries, return_inverse=True)[1].reshape(entries.shape)
    return aligned(places), aligned(nodes.astype("i4")), aligned(slots.astype("i4"))


def _eigen() -> Path:
    sys.path.append(str(_RACE))
    toolchain = __import__("racelib.toolchain", fromlist=["Toolchain"]).Toolchain()
    return Path(toolchain.peers, "include", "eigen3")


def build(names: Sequence[str], target: Target, folder: Path) -> dict[str, str]:
    if not _RACE.is_dir():
        return dict.fromkeys(names, f"it needs the race's Eigen, from {_RACE}")
    np.save(folder / "gradients.npy", _gradients())
    np.save(folder / "levi_civita.npy", _levi_civita())
    flags = ["-std=c++17", "-O3", "-ffp-contract=fast", "-DNDEBUG", "-fPIC", "-shared"]
    flags += [f"-march={_MARCH.get(target.name, 'native')}", "-mtune=native"]
    flags += ["-fvisibility-inlines-hidden", "-fno-semantic-interposition"]
    source, peer = Path(__file__).with_suffix(".cpp"), folder / "eigen.so"
    if not _is_current(peer, source, flags):
        subprocess.run(["g++", *flags, "-isystem", _eigen(), source, "-o", peer], check=True)
        peer.with_suffix(".flags").write_text(" ".join(flags))
    return refusals(names, _TABLE, target, folder)


def _is_current(peer: Path, source: Path, flags: list[str]) -> bool:
    record = peer.with_suffix(".flags")
    is_new = record.exists() and record.stat().st_mtime > source.stat().st_mtime
    return is_new and peer.exists() and record.read_text() == " ".join(flags)


def measure(name: str, folder: Path, seconds: float) -> Outcome:
    places, nodes, slots = _mesh()
    values, gradients = aligned(np.zeros(slots.max() + 1)), aligned(_gradients())
    arrays = [ctypes.c_void_p(x.ctypes.data) for x in (places, nodes, slots, values)]
    sizes = [ctypes.c_size_t(len(x)) for x in (nodes, places, values)]
    ours, eigen = (ctypes.CDLL(str(folder / x)) for x in ("libfem.so", "eigen.so"))
    contenders = {"row": repeated(partial(ours.fem_assemble, *arrays, *sizes))}
    for form in ("by_points", "stacked"):
        call = partial(eigen[form], ctypes.c_void_p(gradients.ctypes.data), *arrays, sizes[0])
        contenders[form] = repeated(call)
    times = contest(contenders, lambda _: [values], lambda: values.fill(0), seconds, 1e-12)
    own = times.pop("row")
    return Outcome(own, "Eigen", min(times.values()), f"{len(nodes):,} elements")
