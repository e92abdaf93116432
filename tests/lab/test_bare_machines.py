"""Machines that lack or hide something, in a mount namespace of the test's own."""

import os
import re

import pytest
from harness import PROJECT


def after(command):
    return ["unshare", "--mount", "--propagation=slave",
            "sh", "-c", f'{command} && exec "$@"', "sh"]


def test_a_sparkline_stays_whole_without_locales(ioceil, lab):
    saved = PROJECT / "tests/fixtures/format-1/contention.json"
    assert "▁" in ioceil("report", saved, status=0).stdout
    bare = ioceil("report", saved, prefix=after("mount -t tmpfs tmpfs /usr/lib/locale"), status=0)
    assert bare.stdout.isascii() and "\\x" not in bare.stdout
    assert re.search(r"ms  [_.:=+*#-]{6}\n", bare.stdout)


@pytest.mark.parametrize("command", ["watch", "explain", "contention"])
def test_a_process_that_proc_hides_is_not_called_gone(ioceil, lab, nobody, command):
    operands = [nobody.home] if command == "contention" else []
    run = ioceil(command, *operands, "--pid", os.getpid(), "--time", "1s", user=nobody, status=2,
                 prefix=after("mount -t proc -o hidepid=2 proc /proc"))
    assert "hidepid" in run.stderr
