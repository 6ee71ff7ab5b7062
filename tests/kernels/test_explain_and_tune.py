import re
import tomllib

import pytest

from kernels.tables import row

pytestmark = pytest.mark.usefixtures("on_x86")

ROW = row("mm", "mk,kn->mn", m=7, n=12, k=6)
SSE2 = ("--target", "sse2")
DESCRIPTION = "out[m,n] = a[m,k] * b[k,n]; f32,f32->f32 in f32; m=7 k=6 n=12"


def tuning(plan, section="sse2.mm", kernel=DESCRIPTION, version=1):
    return f'format = {version}\n[{section}]\nkernel = "{kernel}"\nplan = "{plan}"\n'


def test_explain_gives_the_class_the_plan_and_the_costs(einsmith):
    text = einsmith("explain", ROW + row("other", "i->"), "t_mm", *SSE2, "--target", "neon")
    for expected in (
        "class   row_major_matmul",
        "f32, f32 -> f32",
        "flops   1,008",
        r"sse2    f32x4 along n, tiles of \dx\d",
        r"why: the cheapest of \d+ plans",
        r"stack: at most [\d,]+ bytes, measured [\d,]+; code: [1-9][\d,]+ bytes",
        r"neon    f32x4 along n",
    ):
        assert re.search(expected, text), text
    assert "t_other" not in text


def test_explain_suggests_a_kernel(einsmith):
    assert "did you mean mm?" in einsmith("explain", ROW, "mmm", status=2)


def test_tune_stores_a_plan_that_builds_use(einsmith, tmp_path):
    path = tmp_path / "t.tuning.toml"
    path.write_text(tuning("kept as it is", "neon.mm") + '[sse2.gone]\nplan = "x"\n')
    einsmith("tune", ROW, *SSE2, "--plans", "3")
    stored = tomllib.loads(path.read_text())
    assert stored["format"] == 1
    assert stored["neon"]["mm"]["plan"] == "kept as it is"
    assert list(stored["sse2"]) == ["mm"]
    entry = stored["sse2"]["mm"]
    assert entry["kernel"] == DESCRIPTION
    assert 0 < entry["ns"] <= entry["untuned_ns"]
    einsmith("generate", ROW, "-o", "out", *SSE2)
    assert entry["plan"] in (tmp_path / "out/t_sse2_0.c").read_text()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_stored_plan_replaces_the_default(einsmith, tmp_path, encoding):
    einsmith("generate", ROW, "-o", "out", *SSE2)
    default = (tmp_path / "out/t_sse2_0.c").read_text()
    plan = next(
        label
        for label in re.findall(r"not (.*): ", einsmith("explain", ROW, *SSE2))
        if label not in default
    )
    (tmp_path / "t.tuning.toml").write_text(tuning(plan), encoding=encoding, newline="\r\n")
    assert "note" not in einsmith("generate", ROW, "-o", "out", *SSE2)
    assert plan in (tmp_path / "out/t_sse2_0.c").read_text()


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (tuning("x", kernel=DESCRIPTION.replace("m=7", "m=8")), "the row has changed"),
        (tuning("x", "sse2.gone"), "no such kernel"),
        (tuning("x", "vax.mm"), "no such target"),
        (tuning("*/ m4_m4exit(1)"), "no such plan"),
        (tuning("x", version=99), "reads only format = 1"),
        ("format = ", "not valid TOML"),
    ],
)
def test_an_unusable_entry_is_ignored_with_a_note(einsmith, tmp_path, text, reason):
    einsmith("generate", ROW, "-o", "untuned", *SSE2)
    (tmp_path / "t.tuning.toml").write_text(text)
    assert re.search(f"note: .*{reason}", einsmith("generate", ROW, "-o", "out", *SSE2))
    sources = [(tmp_path / folder / "t_sse2_0.c").read_text() for folder in ("untuned", "out")]
    assert sources[0] == sources[1]
