"""Show that a change to the generator leaves its C as it was.

    .venv/bin/python tests/snapshot.py record /tmp/before     # before the change
    .venv/bin/python tests/snapshot.py compare /tmp/before    # after it

The corpus is the stock table, the examples, the tests' tables, seeded rows for every strategy, and
the workloads of ../shared if it is there, each on every target. `--only` picks from the corpus by
names such as `seeded/floats:avx2`, with wildcards.
"""

import argparse
import difflib
import hashlib
import json
import random
import sys
import tempfile
import zlib
from concurrent.futures import ProcessPoolExecutor
from fnmatch import fnmatch
from functools import cache, partial
from itertools import islice
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "gen"))

import numpy as np  # noqa: E402
import tomlkit  # noqa: E402

from einsmith import m4, targets  # noqa: E402
from einsmith.build.pipeline import units  # noqa: E402
from einsmith.read.table import read_table  # noqa: E402
from formulas.rows import Row  # noqa: E402
from kernels import tables, test_strategies  # noqa: E402
from layout import cases, test_random_rows  # noqa: E402
from quantised.layers import layers  # noqa: E402

WRITTEN = ["gen/einsmith/stock.toml", "examples/**/*.toml", "tests/*/*.toml"]
HEAD = '[library]\nname = "t"\n'
DIFF_LINES = 30


def seeded_tables(folder):
    """The text of each, by name. Their data files go into `folder`."""
    draw = random.Random(0)
    texts = {kind: tables.table(kind, "snapshot", 30) for kind in tables.KINDS}
    texts["strategies"] = HEAD + "".join((test_strategies.SMALL | test_strategies.LARGE).values())
    texts["formulas"] = HEAD + "\n".join(Row(2, number).write(folder) for number in range(40))
    texts["windows"] = HEAD + "".join(x.row(name) for name, x in (cases.QUICK | cases.MORE).items())
    texts["subscripts"] = HEAD + "".join(test_random_rows.row(draw, f"r{n}") for n in range(20))
    texts["layers"] = tomlkit.dumps({"library": {"name": "t"}, "kernel": layers(folder, 0, 12)})
    texts["sparse"] = HEAD + "".join(sparse_rows(folder))
    return texts


def sparse_rows(folder):
    draw = np.random.default_rng(0)
    patterns = ["mk,kn->mn", "mk,nk->nm", "mk,k->m", "mk,nk->mn"]
    for number in range(32):
        m, k = (int(draw.choice([5, 12, 24, 56, 130])) for _ in "mk")
        values = draw.integers(1, 4, (m, k)) * (draw.random((m, k)) < draw.choice([0.05, 0.3, 1]))
        np.save(folder / f"s{number}.npy", np.triu(values, k // 3) if number % 5 == 0 else values)
        pattern, key = patterns[number % 4], "structure" if number % 3 == 0 else "constants"
        sizes = {"m": m, "k": k} | ({"n": [9, "?", 40][number % 3]} if "n" in pattern else {})
        dtype, extra = draw.choice(["f32", "f64"]), f'{key} = {{ a = "s{number}.npy" }}'
        yield tables.row(f"s{number}", pattern, dtype, extra, **sizes)


def is_table(path):
    return "[library]" in path.read_text().splitlines()


def corpus(folder):
    """The path of each table, by name."""
    written = (path for pattern in WRITTEN for path in sorted(ROOT.glob(pattern)))
    found = {str(x.relative_to(ROOT)): x for x in written if is_table(x)}
    shared = ROOT.parent / "shared"
    found |= {str(x.relative_to(shared)): x for x in sorted(shared.glob("workloads/**/*.toml"))}
    for name, text in seeded_tables(folder).items():
        found[f"seeded/{name}"] = folder / f"{name}.toml"
        found[f"seeded/{name}"].write_text(text)
    return {name.removesuffix(".toml"): path for name, path in found.items()}


def digest(content):
    return hashlib.sha256(content).hexdigest()


@cache
def templates_digest():
    return digest(b"".join(x.read_bytes() for x in sorted(ROOT.glob("templates/**/*.*"))))


def expanded(store, source):
    """The hash of the C for these m4 calls. `store` keeps that C, so m4 sees only new ones."""
    memo = store / f"{digest((templates_digest() + source).encode())}.calls"
    if not (memo.exists() and memo.read_text()):
        text = m4.expand(source)[0].encode()
        (store / digest(text)).write_bytes(zlib.compress(text, 1))
        memo.write_text(digest(text))
    return memo.read_text()


def hashes(store, job):
    path, target = job
    made = units(read_table(path), [targets.known()[target]])
    return {unit.name: expanded(store, unit.source) for unit in made}


def difference(store, before, after):
    name = next(x for x in {**before, **after} if before.get(x) != after.get(x))
    texts = (
        zlib.decompress((store / files[name]).read_bytes()).decode() if name in files else ""
        for files in (before, after)
    )
    lines = difflib.unified_diff(*(x.splitlines() for x in texts), name, name, lineterm="", n=1)
    return "\n".join(line[:200] for line in islice(lines, DIFF_LINES))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("action", choices=["record", "compare"])
    parser.add_argument("store", type=Path)
    parser.add_argument("--only", nargs="+", default=["*"], metavar="TABLE:TARGET")
    options = parser.parse_args()
    store, index = options.store, options.store / "index.json"
    store.mkdir(parents=True, exist_ok=True)
    recorded = json.loads(index.read_text()) if index.exists() else {}
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor() as pool:
        jobs = {
            f"{name}:{target}": (path, target)
            for name, path in corpus(Path(folder)).items()
            for target in targets.known()
            if any(fnmatch(f"{name}:{target}", pattern) for pattern in options.only)
        }
        found = dict(zip(jobs, pool.map(partial(hashes, store), jobs.values()), strict=True))
    if options.action == "record":
        index.write_text(json.dumps(recorded | found))
        print(f"{len(found)} recorded")
        return 0
    changed = [name for name in found if name in recorded and found[name] != recorded[name]]
    for name in changed[:3]:
        print(name, difference(store, recorded[name], found[name]), sep="\n")
    compared = len(found.keys() & recorded.keys())
    print(f"{compared} compared, {len(found) - compared} never recorded, {len(changed)} changed")
    print(*changed, sep="\n", end="\n" * bool(changed))
    return 1 if changed or not compared else 0


if __name__ == "__main__":
    sys.exit(main())
