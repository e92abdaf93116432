"""Which pasted figures `explain` takes for a ceiling, and what it says of the rest."""

import pytest

from harness.importing import fixture


def dd(operands, megabytes, seconds, prompt="$ "):
    return (f"{prompt}dd {operands}\n{megabytes * 10**6} bytes ({megabytes} MB) copied, "
            f"{seconds:.4f} s, {megabytes / seconds:.0f} MB/s\n")


@pytest.fixture
def explain(ioceil, read):
    return lambda text, *arguments: ioceil.json("explain", read.save(text), *arguments)


def ceilings(run):
    return [bound.get("ops_per_second") or bound["bytes_per_second"]
            for bound in run.verdict["gap"].get("bounds", [])]


def set_aside(run):
    lines = {figure["id"]: figure["source"]["line"] for figure in run.json["measurements"]
             if "source" in figure}
    return sorted(lines[cited] for finding in run.json["findings"]
                  if finding["id"] == "not-a-ceiling" for cited in finding["measurements"])


@pytest.mark.parametrize("text, cause", [
    (fixture("explain/small-sync-writes-as-ceiling.txt"), "sync"),
    (dd("if=/dev/zero of=/a/f bs=4k oflag=dsync", 210, 10), "sync"),
    (dd("if=/dev/zero of=/a/f bs=4k oflag=direct", 210, 10), "disk")])
def test_small_writes_that_wait_bound_operations_and_not_bytes(explain, text, cause):
    in_bytes = explain(text, "--app-rate", "20MB/s")
    assert (in_bytes.verdict["cause"], ceilings(in_bytes)) == ("unknown", [])
    assert len(set_aside(in_bytes)) == 1
    in_operations = explain(text, "--app-rate", "5000/s")
    assert in_operations.verdict["cause"] == cause
    assert ceilings(in_operations) == [pytest.approx(5120, rel=0.01)]


@pytest.mark.parametrize("flags", ["bs=1M oflag=dsync", "bs=4k conv=fdatasync"])
def test_large_or_gathered_writes_are_bandwidth(explain, flags):
    run = explain(dd(f"if=/dev/zero of=/a/f {flags}", 210, 10), "--app-rate", "20MB/s")
    assert (run.verdict["cause"], run.verdict["confidence"]) == ("disk", "clear")


@pytest.mark.parametrize("size, share", [([], 0.97), (["--object-size", "8k"], 0.97),
                                         (["--object-size", "1M"], None)])
def test_operations_are_set_against_operations(explain, size, share):
    run = explain(fixture("explain/operations-against-operations.txt"), "--reads",
                  "--app-rate", "3100/s", *size)
    assert run.verdict.get("share") == (share and pytest.approx(share, abs=0.005))
    assert set_aside(run) == ([] if share else [4])


def test_the_best_way_to_commit_is_the_ceiling(explain):
    run = explain(fixture("pg_test_fsync/all.txt"), "--app-rate", "4000/s")
    assert ceilings(run) == [pytest.approx(4372.33)]
    assert len(set_aside(run)) == 15


def test_a_short_run_through_the_cache_is_no_disk(explain):
    run = explain(dd("if=/dev/zero of=/a/f bs=1M", 500, 0.5), "--app-rate", "950MB/s")
    assert (run.verdict["cause"], set_aside(run)) == ("unknown", [2])


def test_a_figure_past_the_cache_beats_a_higher_one_through_it(explain):
    cached = dd("if=/dev/zero of=/a/f bs=1M", 8000, 20)
    run = explain(cached + dd("if=/dev/zero of=/a/f bs=1M conv=fsync", 1000, 10),
                  "--app-rate", "95MB/s")
    assert (run.verdict["cause"], ceilings(run), set_aside(run)) == ("disk", [100e6], [2])


@pytest.mark.parametrize("text, advised", [
    (fixture("explain/file-name-taken-for-a-disk.txt"), False),
    (fixture("explain/copy-out-and-back.txt"), False),
    (dd("if=/b/f of=/a/f bs=1M conv=fsync", 1000, 10)
     + dd("if=/a/f of=/b/f bs=1M conv=fsync", 1000, 2), False),
    (dd("if=/dev/zero of=/a/f bs=1M", 8000, 20)
     + dd("if=/dev/zero of=/b/f bs=1M conv=fsync", 1000, 10), False),
    (fixture("explain/directory-only-in-the-prompt.txt"), True)], ids=range(5))
def test_a_faster_mount_must_be_a_mount_that_was_measured(explain, text, advised):
    run = explain(text, "--bytes", "2GB", "--app-rate", "30MB/s")
    assert ("faster-mount" in run.finding_ids) == advised


def test_data_chooses_by_the_prompt_or_says_that_it_matched_nothing(explain):
    text = fixture("explain/directory-only-in-the-prompt.txt")
    run = explain(text, "--data", "/share", "--app-rate", "7.8MB/s")
    assert (run.verdict["cause"], ceilings(run), set_aside(run)) == ("disk", [8e6], [4])
    assert set_aside(explain(text, "--data", "/other", "--app-rate", "7.8MB/s")) == [4, 8]
    bare = explain(text.replace("ann@box:/share", "").split("$ ", 2)[2],
                   "--data", "/other", "--app-rate", "7.8MB/s").verdict
    assert bare["confidence"] == "likely" and "/other" in " ".join(bare["evidence"])


def test_fios_directory_is_the_place_itself(explain):
    text = ("$ fio --name=w --directory=/mnt --direct=1 --rw=write --bs=1m\n"
            "  write: IOPS=125, BW=125MiB/s (131MB/s)(2000MiB/16000msec)\n")
    assert set_aside(explain(text, "--data", "/home", "--app-rate", "120MB/s")) == [2]
    assert set_aside(explain(text, "--data", "/mnt/x", "--app-rate", "120MB/s")) == []


@pytest.mark.parametrize("name, line", [("iostat/extended.txt", 9), ("ioping/summary.txt", 2)])
def test_what_was_only_observed_is_named(explain, name, line):
    assert set_aside(explain(fixture(name), "--app-rate", "8MB/s")) == [line]
