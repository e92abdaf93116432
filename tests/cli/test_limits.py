"""A run ends about when it was told to, or is refused at once."""

import pytest


def listed(count, form="{}", unit=1):
    return ",".join(form.format(unit * (number + 1)) for number in range(count))


@pytest.mark.parametrize("words", [["disk", ".", "--test", "rand-read", "--rate", "0.01/s"],
                                   ["disk", ".", "--test", "seq-write", "--rate", "1kB/s"],
                                   ["net", "--test", "rr", "--rate", "0.1/s"]])
def test_a_rate_too_low_for_the_window_is_refused(ioceil, tmp_path, words):
    assert "--time" in ioceil(*words, "--time", "100ms", cwd=tmp_path, status=2, timeout=5).stderr
    ioceil(*words, "--time", "5min", "--dry-run", cwd=tmp_path, status=0)


@pytest.mark.parametrize("words", [
    ["disk", ".", "--test", "rand-read", "--depth", listed(60), "--block", listed(60, unit=4096),
     "--rate", listed(60, "{}/s")],
    ["net", "--test", "rr", "--request", listed(60), "--response", listed(60),
     "--clients", listed(60)],
], ids=lambda words: words[0])
def test_an_endless_sweep_is_refused(ioceil, tmp_path, words):
    assert "combinations" in ioceil(*words, cwd=tmp_path, status=2, timeout=10).stderr
