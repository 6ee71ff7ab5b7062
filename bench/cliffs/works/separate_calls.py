"""Long products and attention as one row, beside the same work in separate calls."""

import pickle
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import batches
import timing
from prepared import ROW, STEPS
from row import Row

from einsmith.targets import Target
from works import Outcome

_TRANSFORM = Row(
    "M[i,j,k,l] = A[p,i] * B[q,j] * G[p,q,r,s] * C[r,k] * D[s,l]",
    {"p": 40} | dict.fromkeys("qrsijkl", "p"),
    "f64",
    stepwise=(
        "let T[q,r,s,i] = G[p,q,r,s] * A[p,i]; let U[r,s,i,j] = T[q,r,s,i] * B[q,j]; "
        "let V[s,i,j,k] = U[r,s,i,j] * C[r,k]; M[i,j,k,l] = V[s,i,j,k] * D[s,l]",
        "let T[p,q,r,l] = G[p,q,r,s] * D[s,l]; let U[p,q,k,l] = C[r,k] * T[p,q,r,l]; "
        "let V[p,j,k,l] = B[q,j] * U[p,q,k,l]; M[i,j,k,l] = A[p,i] * V[p,j,k,l]",
    ),
)
_CHAIN = Row(
    "Y[i,n] = A[i,j] * B[j,k] * C[k,l] * D[l,m] * E[m,n]",
    {"i": 1024} | dict.fromkeys("jklmn", "i"),
    "f32",
    stepwise=(
        "let T[i,k] = A[i,j] * B[j,k]; let U[i,l] = T[i,k] * C[k,l]; "
        "let V[i,m] = U[i,l] * D[l,m]; Y[i,n] = V[i,m] * E[m,n]",
    ),
)
_ATTENTION = Row(
    "let s[i,j] = 0.125 * Q[i,d] * K[j,d]; let p[i,j] = softmax(j: s[i,j]); "
    "O[i,e] = p[i,j] * V[j,e]",
    {"i": 256, "j": 256, "d": 64, "e": 64},
    "f32",
)
# One new token, with groups of query heads that share a cache of keys and values.
_DECODE = Row(
    "let s[g,r,t] = 0.125 * q[g,r,d] * K[t,g,d]; let p[g,r,t] = softmax(t: s[g,r,t]); "
    "o[g,r,d] = p[g,r,t] * V[t,g,d]",
    {"g": 3, "r": 3, "t": 128, "d": 64},
    "f32",
    types={"K": "f16", "V": "f16"},
)


def _at_run_time(row: Row, **sizes: int) -> Row:
    return replace(row, sizes={**row.sizes, **sizes}, run_time=frozenset(sizes))


_ROWS = {
    "transform_fixed": _TRANSFORM,
    "transform_run_time": _at_run_time(_TRANSFORM, p=40),
    "chain_fixed": _CHAIN,
    "chain_run_time": _at_run_time(_CHAIN, i=1024),
    "chain_f64": replace(_CHAIN, dtype="f64"),
    "attention_fixed": _ATTENTION,
    "attention_run_time_200": _at_run_time(_ATTENTION, i=200, j=200),
    "attention_run_time_1024": _at_run_time(_ATTENTION, i=1024, j=1024),
    "attention_decode_128": _at_run_time(_DECODE, t=128),
    "attention_decode_8192": _at_run_time(_DECODE, t=8192),
}
NAMES = tuple(_ROWS)
BAR = 0.9


def build(names: Sequence[str], target: Target, folder: Path) -> dict[str, str]:
    built = batches.build([replace(_ROWS[x], name=x) for x in names], target, folder, loops=False)
    (folder / "rows.pickle").write_bytes(pickle.dumps(built))
    return {name: x for name, x in built.items() if isinstance(x, str)}


def measure(name: str, folder: Path, seconds: float) -> Outcome:
    prepared = pickle.loads((folder / "rows.pickle").read_bytes())[name]
    times = timing.measure(prepared, folder, seconds)
    return Outcome(times[ROW], "separate calls", times[STEPS])
