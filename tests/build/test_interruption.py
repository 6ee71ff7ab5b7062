"""A build that fails or is stopped leaves the earlier library whole, and the next one works."""

import os
import signal
import time

import pytest

from helpers import EINSMITH, start

# Spoils the object that it was asked for. Then it fails, or waits until the file `hold` is gone.
COMPILER = """
for object; do :; done
case "$object" in *.o)
    if [ -e "$FOLDER/fail" ]; then echo rubbish > "$object"; echo "out of order" >&2; exit 1; fi
    if [ -e "$FOLDER/hold" ]; then
        echo rubbish > "$object"
        touch "$FOLDER/started"
        while [ -e "$FOLDER/hold" ]; do sleep 0.05; done
        exit 1
    fi
esac
exec cc "$@"
"""


@pytest.fixture
def earlier(einsmith, table, script, tmp_path, monkeypatch, contents):
    monkeypatch.setenv("FOLDER", str(tmp_path))
    monkeypatch.setenv("CC", str(script("moody-cc", COMPILER)))
    einsmith("build", table(), "-o", "out")
    yield contents(tmp_path / "out")
    (tmp_path / "hold").unlink(missing_ok=True)


def wait_for(path, process):
    while not path.exists():
        assert process.poll() is None, process.communicate()
        time.sleep(0.02)


def test_a_failure(einsmith, table, tmp_path, contents, earlier):
    (tmp_path / "fail").touch()
    assert "out of order" in einsmith("build", table(kernel="new"), "-o", "out", status=1).stderr
    assert contents(tmp_path / "out") == earlier
    (tmp_path / "fail").unlink()
    einsmith("build", table(), "-o", "out")
    assert contents(tmp_path / "out") == earlier


@pytest.mark.parametrize(
    ("number", "send", "status"),
    [
        (signal.SIGINT, os.killpg, 130),
        (signal.SIGKILL, os.kill, -9),
        pytest.param(signal.SIGTERM, os.kill, 143, marks=pytest.mark.full),
        pytest.param(signal.SIGKILL, os.killpg, -9, marks=pytest.mark.full),
    ],
)
def test_a_signal(einsmith, table, tmp_path, contents, earlier, number, send, status):
    (tmp_path / "hold").touch()
    build = start(
        *EINSMITH,
        *("build", table(kernel="new"), "-o", "out"),
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        cwd=tmp_path,
    )
    wait_for(tmp_path / "started", build)
    send(build.pid, number)
    said = build.communicate(timeout=60)[1]
    assert build.returncode == status
    assert "Traceback" not in said
    assert contents(tmp_path / "out") == earlier
    (tmp_path / "hold").unlink()
    einsmith("build", table(), "-o", "out")
    assert contents(tmp_path / "out") == earlier
