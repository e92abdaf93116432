"""Machines that lack or hide something, in a mount namespace of the test's own."""

import re

from harness import PROJECT


def after(command):
    return ["unshare", "--mount", "--propagation=slave", "sh", "-c", f'{command} && exec "$@"', "sh"]


def test_a_sparkline_stays_whole_without_locales(ioceil, lab):
    saved = PROJECT / "tests/fixtures/format-1/contention.json"
    assert "▁" in ioceil("report", saved, status=0).stdout
    bare = ioceil("report", saved, prefix=after("mount -t tmpfs tmpfs /usr/lib/locale"), status=0)
    assert bare.stdout.isascii() and "\\x" not in bare.stdout
    assert re.search(r"ms  [_.:=+*#-]{6}\n", bare.stdout)
