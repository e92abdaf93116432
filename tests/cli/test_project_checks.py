"""The checks that guard everything else must themselves be able to fail."""

import subprocess
import sys
from pathlib import Path

import pytest

from harness import PROJECT, runner


@pytest.mark.parametrize("file, header, allowed", [
    ("src/run/a.c", '"base/error.h"', True),
    ("src/run/a.c", '"run/a.h"', True),
    ("src/run/a.c", "<sys/mman.h>", True),
    ("src/main.c", '"cli/command.h"', True),
    ("kernels/a.c", '"stats/histogram.h"', True),
    ("src/base/a.c", '"cli/command.h"', False),
    ("src/base/a.c", "<cli/command.h>", False),
    ("src/base/a.c", '"base/../cli/command.h"', False),
    ("src/diagnose/a.c", '"run/a.h"', False),
    ("kernels/a.c", '"model/result.h"', False),
    ("src/run/a.c", '"a.h"', False),
    ("src/unplaced/a.c", '"base/error.h"', False),
])
def test_include_direction(tmp_path, file, header, allowed):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(f"#include {header}\n")
    check = subprocess.run([sys.executable, PROJECT / "scripts/check_includes.py", file],
                           cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (check.returncode, check.stderr.startswith(file)) == (int(not allowed), not allowed)


@pytest.fixture
def shell(tmp_path):
    """The harness with a shell in the binary's place."""
    harness = runner.Ioceil(Path("/bin/sh"), tmp_path)
    yield harness
    harness.end_all()


def test_a_sanitizer_log_fails_the_run(shell):
    with pytest.raises(pytest.fail.Exception, match="AddressSanitizer"):
        shell("-c", 'echo "ERROR: AddressSanitizer: overflow" >"${ASAN_OPTIONS#log_path=}.1"')


def test_a_result_outside_the_schema_fails_the_run(shell, tmp_path, monkeypatch):
    schema = tmp_path / "schema.json"
    schema.write_text('{"properties": {"format": {"const": 1}}}')
    monkeypatch.setattr(runner, "SCHEMA", schema)
    assert shell("-c", "cat", "--json", stdin='{"format": 1}').json == {"format": 1}
    with pytest.raises(pytest.fail.Exception, match="at /format"):
        shell("-c", "cat", "--json", stdin='{"format": 2}')


def test_a_run_that_hangs_is_ended(shell):
    running = shell.start("-c", "sleep 60")
    with pytest.raises(pytest.fail.Exception, match="still ran"):
        running.wait(0.05)
    assert running.process.poll() is not None
