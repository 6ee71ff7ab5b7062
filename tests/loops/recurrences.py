"""Rows with loops, each beside the plain Python that does the same to NumPy arrays.

A function's docstring is its formula. It takes operands by name, and sizes as `n_t` and so on, and
returns the name of the error that the kernel must give, if any.
"""

from collections import namedtuple

import numpy as np

Row = namedtuple("Row", "function keys definite")
ROWS = {}


def row(sizes, types="f64", definite="", **keys):
    """`sizes` is as in `t=? i=4`. `definite` has the one-letter names of the operands that must be
    positive definite. Each of `keys` is TOML."""

    def add(function):
        pairs = (x.split("=") for x in sizes.split())
        given = ", ".join(f"{x} = {n if n.isdigit() else repr(n)}" for x, n in pairs)
        lines = [f"formula = '''{function.__doc__}'''", f'types = "{types}"']
        lines += [f"sizes = {{ {given} }}", *(f"{key} = {text}" for key, text in keys.items())]
        ROWS[function.__name__] = Row(function, "\n".join(lines), definite)
        return function

    return add


def padded(x, t):
    return x[t] if 0 <= t < len(x) else 0


# One item


@row("t=? i=5 j=5 T=t+1", shapes='{ x = ["T", 5] }')
def trajectory(A, x, n_t):
    "for t { x[t+1,i] = A[i,j] * x[t,j] }"
    for t in range(n_t):
        x[t + 1] = A @ x[t]


@row("t=? i=4 j=4")
def a_jacobian_for_each_turn(d, x, y):
    "for t { let F[i,j] = delta(i,j); F[0,1] = d[t]; y[t,i] = F[i,j] * x[t,j] }"
    y[:] = x
    y[:, 0] += d * x[:, 1]


@row("t=? i=? j=i")
def power_iteration(A, x, n_t):
    "for t { let y[i] = A[i,j] * x[j]; x[i] = y[i] / sqrt(add(j: y[j] * y[j]) + 1) }"
    for _ in range(n_t):
        y = A @ x
        x[:] = y / np.sqrt(y @ y + 1)


@row("t=?", "f32", fill="{ x = 0, y = 0 }")
def biquad(b, a, x, y, n_t):
    "for t { y[t] = b[0]*x[t] + b[1]*x[t-1] + b[2]*x[t-2] - a[0]*y[t-1] - a[1]*y[t-2] }"
    for t in range(n_t):
        fed = sum(b[k] * padded(x, t - k) for k in range(3))
        y[t] = fed - a[0] * padded(y, t - 1) - a[1] * padded(y, t - 2)


@row("t=?")
def horner(c, z, p):
    "p[] = 0; for t reversed { p[] = p[] * z + c[t] }"
    p[...] = np.polyval(c[::-1], z)


@row("t=?", "i32", fill="{ x = 0 }")
def sums_in_place(x):
    "for t { x[t] += x[t-1] }"
    x[:] = np.cumsum(x)


@row("t=?", fill="{ g = 0, x = 0 }")
def thomas(a, b, c, d, x, n_t):
    """let g[t] = 0
    for t {
        let pivot[] = 3 + b[t] - a[t] * g[t-1]
        g[t] = c[t] / pivot[]
        x[t] = (d[t] - a[t] * x[t-1]) / pivot[]
    }
    for t reversed { x[t] -= g[t] * x[t+1] }"""
    if n_t:
        x[:] = np.linalg.solve(np.diag(3 + b) + np.diag(a[1:], -1) + np.diag(c[:-1], 1), d)


@row("t=? o=24 p=24 i=10", "f32")
def rnn(W, U, b, x, h, y, n_t):
    """for t {
        h[o] = tanh(add(i: W[o,i] * x[t,i]) + add(p: U[o,p] * h[p]) + b[o])
        y[t,o] = h[o]
    }"""
    for t in range(n_t):
        y[t] = h[:] = np.tanh(W @ x[t] + U @ h + b)


@row("t=? o=9 p=9 i=9")
def layers_backwards(V, W, U, x, h, y, n_t):
    """for t reversed {
        let z[i] = max(add(p: V[i,p] * x[t,p]), 0)
        h[o] = W[o,i] * z[i] + U[o,p] * h[p]
        y[t] = h[o]
    }"""
    for t in reversed(range(n_t)):
        h[:] = W @ np.maximum(V @ x[t], 0) + U @ h
        y[t] = h.sum()


@row("t=? i=4 j=4 k=4")
def invariant_parts(A, B, c, dt, x, y, n_t):
    """for t {
        let d[i] = exp(c[i] * dt)
        y[i] = 2 * d[i]
        x[i] = A[i,j] * B[j,k] * x[k] + (1 - dt) * d[i] + B[i,j] * c[j]
    }"""
    for _ in range(n_t):
        y[:] = 2 * np.exp(c * dt)
        x[:] = A @ B @ x + (1 - dt) * np.exp(c * dt) + B @ c


@row("s=? t=? i=3 j=3")
def nested(A, B, u, x, y, n_s, n_t):
    """for s {
        for t reversed { x[i] = A[i,j] * exp(B[i,j]) * x[j] + exp(u[s,i]) }
        y[s,i] = x[i]
    }"""
    for s in range(n_s):
        for _ in range(n_t):
            x[:] = (A * np.exp(B)) @ x + np.exp(u[s])
        y[s] = x


@row("s=? t=?", fill="{ S = 0 }")
def table_of_sums(a, S):
    "for s { for t { S[s,t] = a[s,t] + S[s-1,t] + S[s,t-1] - S[s-1,t-1] } }"
    S[:] = a.cumsum(0).cumsum(1)


@row("t=? i=3")
def slices_of_a_let(u, h, y, n_t):
    """for t { let g[t,i] = h[i] * u[t,i]; let w[t] = g[t,i]; h[i] = g[t,i] + w[t] }
    for t reversed { h[i] = 0.5 * h[i] + g[t,i]; y[t,i] = h[i] }"""
    g = np.zeros_like(u)
    for t in range(n_t):
        g[t] = h * u[t]
        h[:] = g[t] + g[t].sum()
    for t in reversed(range(n_t)):
        y[t] = h[:] = 0.5 * h + g[t]


@row("t=7 j=7")
def overlapping(L, x, n_t):
    "for t { x[t] = x[6-t] - L[t,j] * x[j] }"
    for t in range(n_t):
        x[t] = x[6 - t] - L[t] @ x


@row("t=? i=4 j=4", shapes="{ E = [4, 4], count = [4] }")
def gathered(E, A, ids, h, count, n_t):
    "for t { h[i] = A[i,j] * h[j] + E[ids[t],i]; count[ids[t]] += h[0] }"
    for t in range(n_t):
        h[:] = A @ h + E[ids[t]]
        count[ids[t]] += h[0]


@row("t=? i=6 j=6 k=6 l=6", symmetric='["P", "Q"]', fill="{ P = 0 }")
def covariances(F, Q, P, n_t):
    "for t { P[t,i,j] = F[i,k] * add(l: P[t-1,k,l] * F[j,l]) + Q[i,j] }"
    for t in range(n_t):
        P[t] = (F @ P[t - 1] @ F.T if t else 0) + Q


@row("t=3 i=2 j=2", constants="{ A = [[[1, 0], [2, 1]], [[0, 3], [1, 0]], [[1, 1], [0, -1]]] }")
def constant_steps(x):
    "for t { x[i] = A[t,i,j] * x[j] }"
    x[:] = np.array([[1, 1], [0, -1]]) @ np.array([[0, 3], [1, 0]]) @ np.array([[1, 0], [2, 1]]) @ x


@row("t=0 i=3")
def no_turns(a, x, y):
    "y[i] = a[i]; for t { x[i] = x[i] * exp(a[i]); y[i] = 0 }"
    y[:] = a


@row("t=? i=5 j=3")
def independent_turns(A, x, y, s):
    "for t { let z[i] = A[i,j] * x[t,j]; y[t,i] = z[i] * z[i]; s[i] += z[i] * x[t,0] }"
    y[:] = (x @ A.T) ** 2
    s += x[:, 0] @ (x @ A.T)


@row("t=? k=3", "c64", fill="{ x = 0 }")
def window(b, x, s, y, n_t):
    "for t { s[] = 0.5j * s[] + b[k] * x[t-k]; y[t] = s[] + x[t] }"
    for t in range(n_t):
        s[...] = 0.5j * s + sum(b[k] * padded(x, t - k) for k in range(3))
        y[t] = s + x[t]


@row("t=? i=3")
def until_too_large(u, x, y, n_t):
    "for t { x[i] += abs(u[t,i]); require lt(x[i], 4); y[t,i] = x[i] }; x[i] = -x[i]"
    for t in range(n_t):
        x += abs(u[t])
        if not (x < 4).all():
            return "REQUIRE"
        y[t] = x
    x *= -1
    return None


@row("t=?")
def invariant_requirement(a, x, y, n_t):
    "for t { y[t] = x[]; require gt(a, 9); x[] = 1 }"
    y[:1] = x
    return "REQUIRE" if n_t else None


# Batches


@row("e=? t=?", "f32", fill="{ x = 0, y = 0 }")
def filters(a, x, y, n_t):
    "for t { y[e,t] = x[e,t] + 0.5 * x[e,t-1] + a[e] * y[e,t-1] }"
    for t in range(n_t):
        y[:, t] = x[:, t] + 0.5 * padded(x.T, t - 1) + a * padded(y.T, t - 1)


@row("e=? t=?", "f32", threads="true")
def filters_side_by_side(a, x, y, n_t):
    "let s[e] = 0; for t { s[e] = x[t,e] + tanh(a[e]) * s[e]; y[t,e] = s[e] }"
    s = 0
    for t in range(n_t):
        y[t] = s = x[t] + np.tanh(a) * s


@row("e=? t=? i=2 j=2 k=2 l=2", "f32", symmetric='["P"]', threads="true")
def many_covariances(F, u, P, n_t):
    "for t { P[e,i,j] = F[e,i,k] * P[e,k,l] * F[e,j,l] + u[e,t,i] * u[e,t,j] }"
    for t in range(n_t):
        P[:] = F @ P @ F.swapaxes(1, 2) + u[:, t, :, None] * u[:, t, None, :]


@row("e=? t=?", threads="true", fill="{ g = 0, x = 0 }")
def many_sweeps(a, x, n_t):
    """let g[e,t] = 0
    for t { g[e,t] = a[e,t] * g[e,t-1] + 1 }
    for t reversed { x[e,t] -= 0.5 * g[e,t] * x[e,t+1] }"""
    g = np.zeros_like(a)
    for t in range(n_t):
        g[:, t] = a[:, t] * padded(g.T, t - 1) + 1
    for t in reversed(range(n_t)):
        x[:, t] -= 0.5 * g[:, t] * padded(x.T, t + 1)


@row("e=? t=5 o=20 p=20 i=7", "f32", threads="true")
def many_rnns(W, U, x, y, n_t):
    """let h[e,o] = 0
    for t { h[e,o] = tanh(add(i: W[o,i] * x[e,t,i]) + add(p: U[o,p] * h[e,p])) }
    y[e,o] = h[e,o]"""
    y[:] = 0
    for t in range(n_t):
        y[:] = np.tanh(x[:, t] @ W.T + y @ U.T)


@row("e=? t=6", "f32")
def polynomials(c, x, p):
    "p[e] = 0; for t { p[e] = p[e] * x[e] + c[t] }"
    p[:] = np.polyval(c, x)


@row("t=3 i=? j=i", threads="true", strides='{ x = { 0 = "?" } }', shapes='{ x = [4, "i"] }')
def threads_within_a_turn(A, x, n_t):
    "for t reversed { let z[i] = A[i,j] * x[t+1,j]; x[t,i] = z[i] * z[i] }"
    for t in reversed(range(n_t)):
        x[t] = (A @ x[t + 1]) ** 2


@row("t=? j=4 k=3", "f32", fill="{ x = 0, y = 0 }")
def any_order_filter(a, b, x, y, n_t):
    "for t { y[t] = b[k] * x[t-k] - 0.5 * a[j] * y[t-1-j] }"
    for t in range(n_t):
        y[t] = sum(b[k] * padded(x, t - k) for k in range(3))
        y[t] -= 0.5 * sum(a[j] * padded(y, t - 1 - j) for j in range(4))


# Matrix functions


def riccati_steps(A, B, Q, R, K, P):
    P[:] = Q
    for t in reversed(range(len(A))):
        F = B[t].T @ P @ A[t]
        K[t] = np.linalg.solve(R + B[t].T @ P @ B[t], F)
        P[:] = Q + A[t].T @ P @ A[t] - F.T @ K[t]


@row("t=? i=6 j=6 k=6 l=6 a=2 b=2", symmetric='["P", "Q", "R"]', definite="QR")
def riccati(A, B, Q, R, K, P):
    """P[i,j] = Q[i,j]
    for t reversed {
        let G[a,b] = R[a,b] + B[t,i,a] * P[i,j] * B[t,j,b]
        let F[a,j] = B[t,i,a] * P[i,k] * A[t,k,j]
        K[t,a,j] = inv_spd(G)[a,b] * F[b,j]
        P[i,j] = Q[i,j] + A[t,k,i] * P[k,l] * A[t,l,j] - F[a,i] * K[t,a,j]
    }"""
    riccati_steps(A, B, Q, R, K, P)


@row("e=? t=4 i=3 j=3 k=3 l=3 a=2 b=2", symmetric='["P", "Q", "R"]', definite="QR", threads="true")
def many_riccati(A, B, Q, R, K, P):
    """P[e,i,j] = Q[i,j]
    for t reversed {
        let G[e,a,b] = R[a,b] + B[e,t,i,a] * P[e,i,j] * B[e,t,j,b]
        let F[e,a,j] = B[e,t,i,a] * P[e,i,k] * A[e,t,k,j]
        K[e,t,a,j] = inv_spd(G)[e,a,b] * F[e,b,j]
        P[e,i,j] = Q[i,j] + A[e,t,k,i] * P[e,k,l] * A[e,t,l,j] - F[e,a,i] * K[e,t,a,j]
    }"""
    for e in range(len(A)):
        riccati_steps(A[e], B[e], Q, R, K[e], P[e])


@row("t=? i=6 j=6 k=6", definite="M")
def implicit_steps(M, f, u, x, n_t):
    "for t { x[i] = inv(M)[i,j] * (x[j] + u[t,j]) + inv(M)[i,k] * f[k] }"
    for t in range(n_t):
        x[:] = np.linalg.solve(M, x + u[t] + f)


@row("s=? t=? i=5 j=5 k=5", definite="S")
def factors_kept_from_the_first_turn(S, x, y, n_s, n_t):
    """x[i] = inv_spd(S)[i,j] * x[j]
    for s { for t {
        y[s,t,i] = x[i]
        let M[i,j] = 2 * S[i,j]
        x[i] = 0.25 * chol(M)[i,j] * inv_spd(S)[j,k] * x[k] + inv(M)[i,j] * x[j]
    } }"""
    x[:] = np.linalg.solve(S, x)
    for s, t in np.ndindex(n_s, n_t):
        y[s, t] = x
        x[:] = 0.25 * np.linalg.cholesky(2 * S) @ np.linalg.solve(S, x) + np.linalg.solve(2 * S, x)


@row("t=? i=? j=i", definite="M")
def implicit_steps_of_any_size(M, x, n_t):
    "for t { x[i] = inv_spd(M)[i,j] * x[j] }"
    for _ in range(n_t):
        x[:] = np.linalg.solve(M, x)


@row("e=? t=4 i=3 j=3", definite="MN")
def many_implicit_steps(M, N, x, n_t):
    "for t { x[e,i] = inv_spd(M)[e,i,j] * x[e,j] + inv(N)[i,j] * x[e,j] }"
    for _ in range(n_t):
        x[:] = np.linalg.solve(M, x[..., None])[..., 0] + np.linalg.solve(N, x.T).T


@row("e=? t=5 i=2 j=2", definite="M")
def factors_before_and_in_a_loop(M, b, x, y, n_t):
    """y[e,i] = inv_spd(M)[e,i,j] * b[e,j] + chol(M)[e,i,j] * b[e,j]
    for t { x[e,i] = inv_spd(M)[e,i,j] * x[e,j] + add(j in 0..i+1: chol(M)[e,i,j] * y[e,j]) }"""
    y[:] = ((np.linalg.inv(M) + np.linalg.cholesky(M)) @ b[..., None])[..., 0]
    for _ in range(n_t):
        x[:] = (np.linalg.solve(M, x[..., None]) + np.linalg.cholesky(M) @ y[..., None])[..., 0]


@row("t=? i=3 j=3", definite="M")
def a_matrix_for_each_turn(M, x, y, n_t):
    "for t { y[t,i] = x[i]; x[i] = inv_spd(M)[t,i,j] * x[j] }; x[i] = -x[i]"
    for t in range(n_t):
        y[t] = x
        if not np.linalg.eigvalsh(M[t]).min() > 0:
            return "SINGULAR"
        x[:] = np.linalg.solve(M[t], x)
    x *= -1
    return None


# A loop's index in other places


@row("t=9 j=9")
def substitution(L, b, x):
    "for t { x[t] = (b[t] - add(j in 0..t: L[t,j] * x[j])) / (2 + L[t,t]) }"
    x[:] = np.linalg.solve(np.tril(L) + 2 * np.eye(9), b)


@row("t=? k=5")
def ranges_of_each_turn(which, v, s, y, n_t):
    "for t { s[] = 0.5 * s[] + add(k in 0..which[t]: v[k]); y[t] = s[] }"
    for t in range(n_t):
        y[t] = s[...] = 0.5 * s + v[: which[t]].sum()


@row("t=? i=3")
def counted(x, y, n_t):
    "for t reversed { x[i] = x[i] / (index(t) + 1) + delta(t,i); y[t] = x[i] }"
    for t in reversed(range(n_t)):
        x[:] = x / (t + 1) + (np.arange(3) == t)
        y[t] = x.sum()


@row("t=9 i=5 j=5", shapes='{ x = [2, "i"] }')
def two_buffers(A, u, x, n_t):
    "for t { x[(t+1)%2,i] = A[i,j] * x[t%2,j] + u[t/2,i] }"
    for t in range(n_t):
        x[(t + 1) % 2] = A @ x[t % 2] + u[t // 2]
