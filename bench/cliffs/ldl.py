"""A batch of small symmetric solves, written out as scalar statements."""

from row import Row


def solve(n: int, count: int, dtype: str) -> Row:
    """x = A⁻¹ y for `count` items of n x n, by A = L D Lᵀ. U is L D, and r is 1 / D."""
    lines = []
    for j in range(n):
        for i in range(j, n):
            done = "".join(f" - u{i}{k}[b] * l{j}{k}[b]" for k in range(j))
            lines.append(f"let u{i}{j}[b] = A[b,{i},{j}]{done}")
            pivot, below = f"let r{j}[b] = 1 / u{j}{j}[b]", f"let l{i}{j}[b] = u{i}{j}[b] * r{j}[b]"
            lines.append(pivot if i == j else below)
    for i in range(n):
        done = "".join(f" - l{i}{k}[b] * f{k}[b]" for k in range(i))
        lines.append(f"let f{i}[b] = y[b,{i}]{done}")
    for i in reversed(range(n)):
        done = "".join(f" - l{k}{i}[b] * g{k}[b]" for k in range(i + 1, n))
        lines.append(f"let g{i}[b] = f{i}[b] * r{i}[b]{done}")
    lines += [f"x[b,{i}] = g{i}[b]" for i in range(n)]
    shapes: dict[str, list[int | str]] = {"A": ["b", n, n], "y": ["b", n], "x": ["b", n]}
    return Row("; ".join(lines), {"b": count}, dtype, shapes=shapes, positive=True)
