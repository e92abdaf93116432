"""How pages are drawn on a terminal: width, wide characters and colour."""

import fcntl
import os
import pty
import struct
import subprocess
import termios
import unicodedata

import pytest
from harness import BINARY
from harness.results import measurement, result, save


def on_terminal(arguments, columns, **environment):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    env = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **environment}
    with subprocess.Popen([BINARY, *arguments], stdout=theirs, env=env), open(ours, "rb") as screen:
        os.close(theirs)
        drawn = b""
        try:
            while chunk := screen.read1():
                drawn += chunk
        except OSError:
            pass  # Linux reports a closed terminal as EIO
    return drawn.decode().replace("\r\n", "\n")


def width(line):
    return sum(1 + (unicodedata.east_asian_width(character) == "W") for character in line)


@pytest.fixture
def comparing(tmp_path):
    targets = ["/mnt/データ/保存", "/mnt/plain", "/srv/" + "a-very-long-name/" * 8]
    old, new = (result(*(measurement(target=target, rate=rate) for target in targets))
                for rate in (100e6, 50e6))
    return ["compare", save(tmp_path / "old", old), save(tmp_path / "new", new)]


@pytest.mark.parametrize("columns", [72, 80, 200])
def test_output_fits_the_terminal(comparing, columns):
    for arguments in (comparing, ["--help"], ["topo"]):
        lines = on_terminal(arguments, columns, NO_COLOR="1").splitlines()
        # In a sentence a long path stays whole, so that it can be copied.
        lines = [line for line in lines if not line.startswith("x /srv/")]
        assert len(lines) > 5 and max(map(width, lines)) <= min(columns, 100), "\n".join(lines)


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
def test_wide_characters_keep_columns_straight(comparing, locale):
    drawn = on_terminal(comparing, 100, NO_COLOR="1", LC_ALL=locale)
    rows = [line for line in drawn.splitlines() if line.endswith("regression")]
    assert len(rows) == 3 and len(set(map(width, rows))) == 1 and "データ" in rows[0]


def test_colour_is_only_for_a_terminal_that_wants_it(ioceil, comparing):
    assert "\x1b[31mregression" in on_terminal(comparing, 100)
    assert "\x1b" not in on_terminal(comparing, 100, NO_COLOR="1")
    assert "\x1b" not in on_terminal(comparing, 100, TERM="dumb")
    assert "\x1b" not in ioceil(*comparing).stdout
