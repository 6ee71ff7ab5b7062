"""Rows over items that are reached through indices, or written out element by element."""

import ldl
from row import Row

from everyday.dice import Dice, Sizes


def _indexed(d: Dice, formula: str, each: int, shape: list[int | str], sizes: Sizes) -> Row:
    """`ids` holds places along the first axis of T. An item costs `each` elements."""
    count = d.count(2 * each)
    index = d.pick("i32", "i32", "i32", "i32", "i64", "u16", "u8")
    places = min(d.between(max(count / 8, 16), max(count, 64)), {"u16": 65536}.get(index, 1 << 20))
    sizes = {"n": count, "places": 256 if index == "u8" else places, **sizes}
    long = "n" if index == "u8" else d.pick("n", "n places")
    shapes = {"T": ["places", *shape]}
    return d.row(formula, sizes, long, d.full(), types={"ids": index}, shapes=shapes)


def gather(d: Dice) -> Row:
    width, bag = d.pick(2, 3, 4, 16, 50, 64, 128), d.pick(3, 4, 5, 7, 8, 20, 27)
    formula, each, shape = d.pick(
        ("y[n] = T[ids[n]]", 1, []),
        ("y[n] = T[ids[n]] + f[n] * (T[ids[n]+1] - T[ids[n]])", 2, []),
        ("s[] = v[n] * T[ids[n]]", 1, []),
        ("y[n] = V[n,k] * T[ids[n,k]]", bag, []),
        ("y[n] = V[k,n] * T[ids[k,n]]", bag, []),
        ("y[n,c] = T[ids[n],c]", width, ["c"]),
        ("y[n,c] = T[ids[n],c] + p[n,c]", width, ["c"]),
        ("y[n] = T[ids[n],c] * q[c]", width, ["c"]),
        (f"y[n,c] = {d.pick('mean', 'max')}(k: T[ids[n,k],c])", width * bag // 2, ["c"]),
        ("y[n,c] = w[n,k] * T[ids[n,k],c]", width * bag // 2, ["c"]),
        ("y[n,i] = T[ids[n],i,j] * p[n,j]", 9, ["i", "j"]),
        ("let M[n,i,j] = w[n,a] * T[ids[n,a],i,j]; y[n,i] = M[n,i,j] * p[n,j]", 36, ["i", "j"]),
    )
    return _indexed(d, formula, each, [*shape], {"c": width, "k": bag, "i": 3, "j": 3, "a": 4})


def scatter(d: Dice) -> Row:
    width, nodes = d.pick(2, 3, 4, 16, 50, 64), d.pick(3, 4, 4, 8)
    formula, each, shape = d.pick(
        ("T[ids[n]] += w[n]", 2, []),
        ("T[ids[n]] += 1", 2, []),
        ("T[ids[n]] = w[n]", 2, []),
        ("T[ids[n,a]] += V[n,a] * x[n]", 2 * nodes, []),
        ("T[ids[n,a,b]] += w[n] * K[a,b]", 2 * nodes**2, []),
        ("T[ids[n,a,b]] += G[n,a,i] * G[n,b,i]", 2 * nodes**2, []),
        ("T[ids[n],c] += g[n,c]", width, ["c"]),
        ("T[ids[n],c] -= rate * w[n] * g[n,c]", width, ["c"]),
        ("T[ids[n,a],i] += N[a] * f[n,i]", 3 * nodes, ["i"]),
        ("let f[n,a] = K[n,a,b] * u[n,b]; T[ids[n,a]] += f[n,a]", nodes**2, []),
    )
    return _indexed(d, formula, each, [*shape], {"c": width, "a": nodes, "b": "a", "i": 3})


def _cross(name: str, left: str, right: str) -> str:
    return "; ".join(
        f"{name}[b,{i}] = {left}[b,{j}] * {right}[b,{k}] - {left}[b,{k}] * {right}[b,{j}]"
        for i, j, k in ((0, 1, 2), (1, 2, 0), (2, 0, 1))
    )


def _minor(i: int, j: int) -> str:
    return f"(A[b,1,{i}] * A[b,2,{j}] - A[b,1,{j}] * A[b,2,{i}])"


_QUATERNIONS = (
    "r[b,0] = p[b,0] * q[b,0] - p[b,1] * q[b,1] - p[b,2] * q[b,2] - p[b,3] * q[b,3]; "
    "r[b,1] = p[b,0] * q[b,1] + p[b,1] * q[b,0] + p[b,2] * q[b,3] - p[b,3] * q[b,2]; "
    "r[b,2] = p[b,0] * q[b,2] - p[b,1] * q[b,3] + p[b,2] * q[b,0] + p[b,3] * q[b,1]; "
    "r[b,3] = p[b,0] * q[b,3] + p[b,1] * q[b,2] - p[b,2] * q[b,1] + p[b,3] * q[b,0]"
)
# Each formula, with the shape of one item of each operand that has literal subscripts.
_WRITTEN_OUT: tuple[tuple[str, dict[str, list[int]]], ...] = (
    (_cross("r", "p", "q"), {"p": [3], "q": [3], "r": [3]}),
    (_QUATERNIONS, {"p": [4], "q": [4], "r": [4]}),
    (
        f"d[b] = A[b,0,0] * {_minor(1, 2)} - A[b,0,1] * {_minor(0, 2)} + A[b,0,2] * {_minor(0, 1)}",
        {"A": [3, 3]},
    ),
    (
        "let r[b] = 1 / (A[b,0,0] * A[b,1,1] - A[b,0,1] * A[b,1,0]); B[b,0,0] = A[b,1,1] * r[b]; "
        "B[b,0,1] = -A[b,0,1] * r[b]; B[b,1,0] = -A[b,1,0] * r[b]; B[b,1,1] = A[b,0,0] * r[b]",
        {"A": [2, 2], "B": [2, 2]},
    ),
    (
        "let J[b,i,j] = X[b,a,i] * D[a,j]; d[b] = J[b,0,0] * J[b,1,1] - J[b,0,1] * J[b,1,0]",
        {},
    ),
    (
        "let h[b,k] = M[k,a] * p[b,a]; u[b,0] = h[b,0] / h[b,2]; u[b,1] = h[b,1] / h[b,2]",
        {"u": [2]},
    ),
    (
        "y[b,0] = c[b] * x[b,0] - s[b] * x[b,1]; y[b,1] = s[b] * x[b,0] + c[b] * x[b,1]",
        {"x": [2], "y": [2]},
    ),
    ("y[b,0] = x[b,0] + x[b,1]; y[b,1] = x[b,0] - x[b,1]", {"x": [2], "y": [2]}),
    ("y[b] = x[b,0] * x[b,0] + x[b,1] * x[b,1]", {"x": [2]}),
    (
        "let y[b] = 0.299 * p[b,0] + 0.587 * p[b,1] + 0.114 * p[b,2]; q[b,0] = y[b]; "
        "q[b,1] = 0.492 * (p[b,2] - y[b]); q[b,2] = 0.877 * (p[b,0] - y[b])",
        {"p": [3], "q": [3]},
    ),
    (
        "let v[b] = U[b,1] / U[b,0]; let p[b] = 0.4 * (U[b,2] - 0.5 * U[b,1] * v[b]); "
        "F[b,0] = U[b,1]; F[b,1] = U[b,1] * v[b] + p[b]; F[b,2] = (U[b,2] + p[b]) * v[b]",
        {"U": [3], "F": [3]},
    ),
    (
        "y[b] = b0 * x[b] + z[b,0]; z[b,0] = b1 * x[b] - a1 * y[b] + z[b,1]; "
        "z[b,1] = b2 * x[b] - a2 * y[b]",
        {"z": [2]},
    ),
)


def scalar_statements(d: Dice) -> Row:
    if d.chance(0.12):
        n = d.pick(2, 3)
        solve = ldl.solve(n, d.count(2 * n * n), d.full())
        return d.row(
            solve.formula, solve.sizes, "b", solve.dtype, shapes=solve.shapes, positive=True
        )
    formula, items = d.pick(*_WRITTEN_OUT)
    sizes = {"b": d.count(8), "a": 4, "i": 2, "j": 2, "k": 3}
    shapes = {name: ["b", *shape] for name, shape in items.items()}
    return d.row(formula, sizes, "b", d.full(), shapes=shapes, positive="/" in formula)
