"""Replays each fuzz target's seeds, among them every input that once made it fail."""

import subprocess

import pytest

from harness import BUILD, PROJECT

TESTS = PROJECT / "tests"
TARGETS = sorted(file.stem.removeprefix("fuzz_") for file in TESTS.glob("fuzz/fuzz_*.c"))


@pytest.mark.parametrize("target", TARGETS)
def test_seeds_replay(target):
    seeds = [*TESTS.glob(f"fuzz/seeds/{target}/*"), *TESTS.glob(f"fixtures/import/{target}/*")]
    assert seeds, f"tests/fuzz/seeds/{target} is empty"
    replay = subprocess.run([BUILD / "replay" / target, *seeds], capture_output=True, timeout=60)
    assert replay.returncode == 0, replay.stderr.decode(errors="replace")[-3000:]
