"""Mixed loads: the share of reads, and the two sides' own figures."""

import pytest

MIXED = ("--test", "rand-mixed", "--time", "200ms", "--size", "4M", "--depth", 2, "--workers", 1)


@pytest.mark.parametrize("words, share", [((), 0.7), (("--reads", "20%"), 0.2),
                                          (("--reads", 90, "--engine", "sync"), 0.9)])
def test_reads_and_writes_are_reported_apart(ioceil, tmp_path, words, share):
    total = ioceil.json("disk", tmp_path, *MIXED, *words).total("rand-mixed")
    reads, writes = total["disk"]["reads"], total["disk"]["writes"]
    assert reads["ops_per_second"] + writes["ops_per_second"] == pytest.approx(
        total["ops_per_second"], rel=1e-3)
    assert reads["ops_per_second"] / total["ops_per_second"] == pytest.approx(
        share, abs=2.5 / total["ops"] ** 0.5)
    assert max(reads["latency_ns"]["max"], writes["latency_ns"]["max"]) == pytest.approx(
        total["latency_ns"]["max"])


@pytest.mark.parametrize("words", [(*MIXED, "--reads", 100), (*MIXED, "--reads", "12.5%"),
                                   ("--reads", 50)])
def test_a_mix_that_would_not_be_obeyed_is_refused(ioceil, tmp_path, words):
    assert "--reads" in ioceil("disk", tmp_path, *words, status=2).stderr
