"""Rows that are mostly products: of matrices, of batches, of chains and of tensors."""

from math import prod, sqrt

from row import Row

from everyday.dice import Dice, Sizes, at
from everyday.pairwise import pairwise


def _types(d: Dice) -> tuple[str, dict[str, str]]:
    """For the product of A and B: the result's dtype, and at times narrower factors."""
    if d.chance(0.85):
        return d.number(), {}
    a, b, result = d.pick(
        ("i8", "i8", "i32"),
        ("u8", "i8", "i32"),
        ("i16", "i16", "i32"),
        ("bf16", "bf16", "f32"),
        ("f16", "f32", "f32"),
        ("i8", "f32", "f32"),
        ("f32", "f32", "f64"),
        ("f32", "c64", "c64"),
    )
    return result, {"A": a, "B": b}


def _update(d: Dice, target: str, term: str) -> str:
    scaled = f"{target} = alpha * {term} + beta * {target}"
    return d.pick(*[f"{target} = {term}"] * 4, f"{target} += {term}", f"{target} -= {term}", scaled)


def matmul(d: Dice) -> Row:
    sizes = d.split(d.terms, "mnk", d.pick(0, 0.7, 1.5))
    if d.chance(0.35):
        thin, *others = list(d.shuffled("mnk"))
        sizes = {thin: d.randint(2, 12), **d.split(d.elements / 2, "".join(others), 2)}
    dtype, types = _types(d)
    a, b = at("A", d.pick("mk", "mk", "km")), at("B", d.pick("kn", "nk"))
    a = f"conj({a})" if dtype[0] == "c" and d.chance(0.5) else a
    formula = _update(d, at("C", d.pick("mn", "mn", "mn", "nm")), f"{a} * {b}")
    return d.row(formula, sizes, d.pick("m", "n", "m n k"), dtype, general=True, types=types)


def matvec(d: Dice) -> Row:
    dtype, types = _types(d)
    matrix, sizes = at("A", d.pick("mk", "km")), d.split(d.elements, "mk", d.pick(0, 1, 3))
    formula = d.pick(
        *[_update(d, "y[m]", f"{matrix} * B[k]")] * 4,
        f"r[m] = y[m] - {matrix} * B[k]",
        "C[m,k] += alpha * A[m] * B[k]",
        "C[m,k] = A[m] * B[k]",
        f"y[m] = {matrix} * B[m,k]",
        f"s[] = {matrix} * B[m,k]",
    )
    return d.row(formula, sizes, d.pick("m", "m k"), dtype, general=True, types=types)


def _batched(d: Dice, sizes: dict[str, int], count: int) -> Row:
    a, b, c = d.pick(
        *[(d.pick("bik", "bki"), d.pick("bkj", "bjk"), "bij")] * 4,
        *[(d.pick("bik", "bki"), "bk", "bi")] * 2,
        ("ik", "bkj", "bij"),
        ("bik", d.pick("kj", "jk"), "bij"),
        ("bi", "bj", "bij"),
        ("ikb", "kjb", "ijb"),
        ("ibk", "jbk", "bij"),
    )
    dtype, types = _types(d)
    formula = _update(d, at("C", c), f"{at('A', a)} * {at('B', b)}")
    return d.row(formula, {"b": count, **sizes}, "b", dtype, general=d.chance(0.5), types=types)


def small_batch(d: Dice) -> Row:
    side = d.pick(2, 3, 3, 3, 4, 4, 5, 6, 6, 8, 9)
    sizes = {x: side if d.chance(0.7) else d.randint(2, 8) for x in "ijk"}
    return _batched(d, sizes, d.count(2 * sizes["i"] * sizes["k"]))


def medium_batch(d: Dice) -> Row:
    side = d.between(10, 64)
    sizes = {x: side if d.chance(0.6) else d.between(8, 80) for x in "ijk"}
    return _batched(d, sizes, d.size(d.terms / 4 / prod(sizes.values())))


def symmetric(d: Dice) -> Row:
    side = min(d.between(3, 200), d.size(sqrt(d.terms / 8)))
    count = d.size(min(d.terms / side**2, d.elements / side))
    sizes: Sizes = {"n": count, "i": side, "j": "i"}
    x = d.pick("X[n,{}]", "X[n,{}]", "X[{},n]")
    left, right = x.format("i"), x.format("j")
    if d.chance(0.25):
        small = d.pick(3, 4, 6, 9)
        sizes = {"n": d.count(2 * small**2), "i": small, "j": "i", "k": d.pick(2, 3, small)}
        return d.row("C[n,i,j] = J[n,k,i] * J[n,k,j]", sizes, "n", d.full(), symmetric=["C"])
    formula, steps = d.pick(
        (f"C[i,j] = {left} * {right}", ""),
        (f"C[i,j] += alpha * {left} * {right}", ""),
        (f"C[i,j] = {left} * Y[n,j] + Y[n,i] * {right}", ""),
        (f"C[i,j] = {left} * {right}; g[i] = {left} * r[n]", ""),
        (
            f"C[i,j] = {left} * w[n] * {right}",
            f"let t[n,i] = {left} * w[n]; C[i,j] = t[n,i] * {right}",
        ),
        (
            f"let m[i] = mean(n: {left}); C[i,j] = ({left} - m[i]) * ({right} - m[j])",
            f"let m[i] = mean(n: {left}); let t[n,i] = {left} - m[i]; C[i,j] = t[n,i] * t[n,j]",
        ),
    )
    if "Y" in formula:
        steps = f"let t[i,j] = {left} * Y[n,j]; C[i,j] = t[i,j] + t[j,i]"
    return d.row(formula, sizes, "n", d.full(), steps, True, symmetric=["C"] * d.chance(0.8))


def _product(d: Dice, formula: str, sizes: Sizes, long: str, dtype: str) -> Row:
    """As one term, or at times with its steps spelt out as temporaries."""
    steps = pairwise(formula, sizes)
    return d.row(steps if d.chance(0.2) else formula, sizes, long, dtype, steps, general=True)


def chain(d: Dice) -> Row:
    count = d.pick(3, 3, 3, 4, 4, 5)
    letters = "ijklmn"[: count + 1]
    side, skew = (d.terms / count) ** (1 / 3), d.pick(1, 1, 2, 5)
    if ends_in_vector := d.chance(0.2):
        side = sqrt(d.elements / count)
    sizes = {x: d.between(side / skew, side * sqrt(skew)) for x in letters}
    pairs = [letters[n : n + 2][:: d.pick(1, 1, 1, -1)] for n in range(count)]
    factors = [at(name, pair) for name, pair in zip("ABCDE", pairs, strict=False)]
    target = at("Y", letters[0] + letters[-1])
    if ends_in_vector:
        target, factors[-1] = at("y", letters[0]), at("x", letters[-2])
    return _product(d, f"{target} = {' * '.join(factors)}", sizes, " ".join(letters), d.inexact())


def quadratic_form(d: Dice) -> Row:
    side = d.pick(2, 3, 3, 4, 6, 8, 12, 16, 30, 64)
    formula, each = d.pick(
        ("s[n] = x[n,i] * A[i,j] * x[n,j]", side * max(1, side / 8)),
        ("s[n] = x[n,i] * A[n,i,j] * y[n,j]", side**2),
        ("C[n,i,l] = R[n,i,j] * S[n,j,k] * R[n,l,k]", side**2 * max(2, side / 4)),
        ("C[n,i,l] = R[i,j] * S[n,j,k] * R[l,k]", side**2 * max(2, side / 4)),
        ("K[i,l] = B[n,j,i] * D[j,k] * B[n,k,l]", side**2 * max(2, side / 4)),
        ("s[] = x[i] * A[i,j] * x[j]", 0),
        ("Y[i,l] = U[i,j] * w[j] * U[l,j]", 0),
    )
    links: Sizes = dict.fromkeys("jkl", "i")
    if not each:
        side = d.size(sqrt(d.elements) if formula[0] == "s" else d.terms ** (1 / 3))
        return _product(d, formula, {"i": side, **links}, "i", d.full())
    return _product(d, formula, {"n": d.count(each), "i": side, **links}, "n", d.full())


def permuted(d: Dice) -> Row:
    """Two tensors, with their free, summed and batch indices in any order."""
    left, right, summed = (x[: d.pick(1, 2, 2)] for x in ("ab", "ij", "kl"))
    batch = "n" * (d.chance(0.3) or len(left + right + summed) == 3)
    letters = batch + left + right + summed
    sizes = d.split(d.terms / (4 if len(letters) < 6 else 1), letters, 0.6)
    a, b = d.shuffled(batch + left + summed), d.shuffled(batch + summed + right)
    c = d.pick(batch + left + right, d.shuffled(batch + left + right))
    formula = f"{at('C', c)} {d.pick('=', '=', '+=')} {at('A', a)} * {at('B', b)}"
    return d.row(formula, sizes, " ".join(letters), d.pick(d.inexact(), "f64"))


def tensor_network(d: Dice) -> Row:
    side, rank, nodes = d.size(d.elements ** (1 / 3)), d.between(4, 32), d.randint(3, 9)
    cube: Sizes = {"i": side, "j": side, "k": d.between(side / 2, side)}
    element: Sizes = {"i": nodes, "j": "i", "k": "i", "a": nodes + d.pick(0, 1), "b": "a", "c": "a"}
    bond, orbitals = d.size((d.terms / 8) ** (1 / 3)), d.size((d.terms / 8) ** (1 / 5))
    options: tuple[tuple[str, Sizes, str], ...] = (
        ("M[i,r] = X[i,j,k] * B[j,r] * C[k,r]", {**cube, "r": rank}, "i j k"),
        ("X[i,j,k] = A[i,r] * B[j,r] * C[k,r]", {**cube, "r": rank}, "i j k"),
        (
            "G[a,b,c] = X[i,j,k] * U[i,a] * V[j,b] * W[k,c]",
            {**cube, **dict.fromkeys("abc", min(rank, side))},
            "i j k",
        ),
        (
            "v[e,a,b,c] = B[a,i] * B[b,j] * B[c,k] * u[e,i,j,k]",
            {"e": d.count(2 * nodes**3), **element},
            "e",
        ),
        ("v[e,a,b] = B[a,i] * u[e,i,j] * B[b,j]", {"e": d.count(2 * nodes**2), **element}, "e"),
        (
            "F[c,d] = E[a,b] * A[a,s,c] * B[b,s,d]",
            {"a": bond, **dict.fromkeys("bcd", "a"), "s": d.pick(2, 3, 4)},
            "a",
        ),
        (
            "M[i,j,k,l] = C[p,i] * C[q,j] * G[p,q,r,s] * C[r,k] * C[s,l]",
            {"p": orbitals, **dict.fromkeys("qrsijkl", "p")},
            "p",
        ),
    )
    formula, sizes, long = d.pick(*options)
    return _product(d, formula, sizes, long, d.full())


def kalman(d: Dice) -> Row:
    """Steps of filters and controllers, for one system or a bank of them."""
    side = d.pick(4, 6, 9, 12, 15, 18, 24, 40)
    sizes: Sizes = {
        "i": side,
        **dict.fromkeys("jkl", "i"),
        "u": d.randint(2, min(side, 6)),
        "v": "u",
    }
    formula, steps = d.pick(
        (
            "P[#i,l] = F[#i,j] * P[#j,k] * F[#l,k] + Q[i,l]",
            "let T[#i,k] = F[#i,j] * P[#j,k]; P[#i,l] = T[#i,k] * F[#l,k] + Q[i,l]",
        ),
        ("let T[#i,u] = P[#i,j] * H[u,j]; S[#u,v] = H[u,i] * T[#i,v] + R[u,v]", ""),
        (
            "let r[#u] = z[#u] - H[u,j] * x[#j]; x[#i] += K[#i,u] * r[#u]; "
            "let T[#u,l] = H[u,j] * P[#j,l]; P[#i,l] -= K[#i,u] * T[#u,l]",
            "",
        ),
        (
            "y[#i] = A[#i,j] * x[#j] + B[#i,u] * w[#u]",
            "y[#i] = A[#i,j] * x[#j]; y[#i] += B[#i,u] * w[#u]",
        ),
    )
    is_one = side >= 15 and formula[0] != "y" and d.chance(0.7)
    formula, steps = (x.replace("#", "" if is_one else "b,") for x in (formula, steps))
    sizes = {"b": d.count(4 * side**2), **sizes}
    mirrored = ["P", "Q"] if "Q" in formula and d.chance(0.6) else []
    return d.row(formula, sizes, "b", d.full(), steps, symmetric=mirrored)


def distances(d: Dice) -> Row:
    width = d.pick(2, 3, 3, 4, 8, 16, 50, 64, 128)
    sizes = {**d.split(min(d.terms / 4 / width, d.elements), "ij", 1.5), "k": width}
    gap = "(X[i,k] - Y[j,k])"
    square = f"{gap} * {gap}"
    formula, steps = d.pick(
        (f"D[i,j] = {square}", ""),
        (f"D[i,j] = max({gap}, Y[j,k] - X[i,k])", ""),
        (f"D[i,j] = max(k: max({gap}, Y[j,k] - X[i,k]))", ""),
        (f"d[i] = min(j: add(k: {square}))", f"let D[i,j] = {square}; d[i] = min(j: D[i,j])"),
        (f"let D[i,j] = {square}; K[i,j] = exp(-0.125 * D[i,j])", ""),
        (f"let D[i,j] = {square}; y[i] = exp(-0.125 * D[i,j]) * w[j]", ""),
        ("let a[i] = X[i,k] * X[i,k]; let b[j] = Y[j,k] * Y[j,k]; "
         "D[i,j] = a[i] + b[j] - 2 * X[i,k] * Y[j,k]", ""),
        ("D[i,j] = min(k: X[i,k] + Y[k,j])", ""),
    )  # fmt: skip
    return d.row(formula, sizes, d.pick("i", "i j"), d.full(), steps, general=True)
