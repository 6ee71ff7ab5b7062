"""The straight-line methods for one small matrix."""

from itertools import product

import pytest

from einsmith.plan.factor import methods
from einsmith.plan.factor.unrolled import method as unrolled
from einsmith.plan.factor.unrolled.fallback import Fallback
from einsmith.plan.ir.steps import Return
from einsmith.plan.lower.batch import letters
from helpers import STRICT_CFLAGS, baseline_target, native_target, runs_natively
from matrices import drawing
from matrices.residuals import build_and_check
from matrices.rows import Row

GROUPS = {
    "few": [
        Row("chol", "f32", 11),
        Row("inv_spd", "f64", 5, sides=7, by_columns="BX", twice=True),
        Row("inv", "c64", 3, sides=2, transposed=True, batch=3),
        Row("pinv", "f64", 3, 7, sides=1),
    ],
    "real": [
        Row("chol", "f64", 5, strided=True),
        Row("inv_spd", "f32", 13),
        Row("inv_spd", "f32", 3, sides="?", batch=3),
        Row("inv", "f64", 1),
        Row("inv", "f32", 9, sides=3, by_columns="BX"),
        Row("inv", "f64", 6, sides=5, transposed=True, by_columns="X", twice=True),
        Row("det", "f32", 7),
        Row("det", "f64", 2, batch=5),
        Row("pinv", "f32", 5, 6),
        Row("qr_r", "f64", 6, 9),
        Row("inv_lower", "f64", 7, sides=3, transposed=True, twice=True),
        Row("inv_upper", "f32", 10),
    ],
    "complex": [
        Row("chol", "c64", 6),
        Row("chol", "c128", 5, strided=True),
        Row("inv_spd", "c128", 4, sides=3, transposed=True, by_columns="BX"),
        Row("inv_spd", "c64", 7, sides=1, twice=True, batch="?"),
        Row("inv", "c128", 5),
        Row("det", "c64", 5),
        Row("pinv", "c64", 3, 5, sides=2, twice=True),
        Row("pinv", "c128", 2, 4),
        Row("qr_r", "c64", 5, 5, batch=2),
        Row("inv_lower", "c64", 4, sides=9),
        Row("inv_upper", "c128", 3, sides=1, transposed=True),
    ],
    "long": [  # with panels, loops over columns, and loops over strips of right sides
        Row("chol", "f64", 21),
        Row("inv_spd", "f32", 19, sides=43, by_columns="B"),
        Row("inv", "f64", 19),
        Row("inv", "f32", 18, sides=1, batch=2),
        Row("pinv", "f32", 10, 17, sides=1),
    ],
}


def cases(default):
    targets = dict.fromkeys((native_target(), "avx512", baseline_target(), "portable"))
    for group, target in product(GROUPS, targets):
        tier = pytest.mark.full
        if target == native_target() and group in ("few", "real"):
            tier = () if group == "few" and default else pytest.mark.ci
        if target in (native_target(), "avx512") or group != "long":
            yield pytest.param(group, target, marks=tier)


@pytest.fixture
def offers(monkeypatch):
    """Makes these methods win wherever they are offered, and lists those functions."""
    functions, usual = set(), methods.ranked

    def ranked(task, may_fuse, machine):
        own = list(unrolled.methods(task, may_fuse, machine))
        functions.update(task.function for _ in own)
        return sorted(own, key=lambda x: x.cycles) or usual(task, may_fuse, machine)

    monkeypatch.setattr(methods, "ranked", ranked)
    monkeypatch.setattr(letters, "can_unroll", lambda _: False)
    return functions


def run(group, target, folder, offers):
    if not runs_natively(target):
        pytest.skip(f"this CPU does not run {target}")
    build_and_check(GROUPS[group], folder, target, in_process=True, CFLAGS=STRICT_CFLAGS)
    assert offers >= {row.function for row in GROUPS[group]} or target == "portable"


@pytest.mark.parametrize(("group", "target"), list(cases(default=True)))
def test_results_have_small_residuals_or_are_refused(tmp_path, offers, group, target):
    run(group, target, tmp_path, offers)


@pytest.mark.parametrize(("group", "target"), list(cases(default=False)))
def test_ordinary_matrices_need_no_fallback(tmp_path, monkeypatch, offers, group, target):
    """The general method would hide a mistake that ends in NaN, so here it writes nothing."""
    monkeypatch.setattr(Fallback, "outline", lambda _: (Return(),))
    monkeypatch.setattr(drawing, "REGULAR", ("random", "ill-conditioned"))
    monkeypatch.setattr(drawing, "SINGULAR", ())
    run(group, target, tmp_path, offers)
