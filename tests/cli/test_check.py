"""What `ioceil check` accepts and refuses."""

import os

import pytest
from harness import PROJECT

PROFILES = sorted((PROJECT / "profiles").glob("*.profile"))


def requirements_of(ioceil, directory, *arguments):
    """With --expect-mount on a plain directory, requirements are read and nothing is measured."""
    run = ioceil.json("check", directory, "--expect-mount", *arguments, status=1)
    assert run.finding_ids == {"not-a-mount-point"}
    return run.json["checklists"][0]["requirements"]


@pytest.mark.parametrize("text, expected", [
    ("seq-write >= 100MB/s", {"test": "seq-write", "figure": "bytes_per_second", "threshold": 1e8}),
    ("seq-read>1Gbit/s", {"threshold": 125e6}),
    ("rand-read ≥ 16k\u00a0IOPS", {"figure": "ops_per_second", "threshold": 16000}),
    ("rand-read.iops >= 3000", {"figure": "ops_per_second", "threshold": 3000}),
    ("Commit.P99.9 block=8k <= 10 ms", {"figure": "p999", "threshold": 1e7, "block_bytes": 8192}),
    ("rand-read.p95 rate=3000/s size=50G <= 2ms",
     {"figure": "p95", "offered_ops_per_second": 3000, "size_bytes": 50 << 30}),
    ("seq-write.p99 rate=80Mbit/s buffered=yes <= 1s",
     {"offered_bytes_per_second": 1e7, "buffered": True}),
    ("free >= 1.5GiB", {"figure": "free_bytes", "threshold": 1.5 * 2**30}),
    ("file-system = XFS, ext4", {"file_systems": ["xfs", "ext4"]}),
])
def test_a_requirement_is_read(ioceil, tmp_path, text, expected):
    assert requirements_of(ioceil, tmp_path, "--require", text)[0].items() >= expected.items()


def test_per_cpu_follows_the_affinity(ioceil, tmp_path):
    run = ioceil.json("check", tmp_path, "--expect-mount", "--require", "commit >= 50/s per cpu",
                      prefix=["taskset", "-c", min(os.sched_getaffinity(0))], status=1)
    assert run.json["checklists"][0]["requirements"][0]["threshold"] <= 50


@pytest.mark.parametrize("text, complaint", [
    ("", "require"),
    ("seq-write", "in quotes"),
    (">= 5", "needs a test"),
    ("seq-write >=", "cannot read"),
    ("seq-wirte >= 1MB/s", "seq-write"),
    ("seq-write >= 100", "not a rate"),
    ("rand-read >= 40k", "40k IOPS"),
    ("seq-write >= 100mb/s", "bytes or bits"),
    ("seq-write >= 50%", "wrong unit"),
    ("seq-write <= 100MB/s", "wrong way"),
    ("commit <= 10ms", "commit.p99"),
    ("commit.p98 <= 10ms", "no figure"),
    ("commit.p99 <= 10", "no unit"),
    ("commit.p99 <= 10ms per cpu", "only a rate"),
    ("commit colour=red >= 5/s", "settings are"),
    ("seq-write block=1001 >= 1MB/s", "1001"),
    ("seq-write block=1001 >= 1MB/s", "Use block="),
    ("rand-read.p95 rate=50% <= 2ms", "3000/s"),
    ("rand-read.p95 size=900T <= 2ms", "size=900"),
    ("commit buffered=maybe >= 5/s", "yes or no"),
    ("stream size=1G >= 1Gbit/s", "on a disk"),
    ("stream >= 1Gbit/s", "--peer"),
])
def test_a_bad_requirement_is_refused(ioceil, tmp_path, text, complaint):
    run = ioceil("check", tmp_path, "--require", text, status=2)
    assert complaint in run.stderr and not run.stdout


@pytest.mark.parametrize("file", PROFILES, ids=lambda file: file.stem)
def test_a_built_in_profile_is_its_file(ioceil, tmp_path, file):
    built_in, loaded = ([{**each, "profile": ""} for each in
                         requirements_of(ioceil, tmp_path, "--profile", name)]
                        for name in (file.stem, file))
    assert built_in == loaded
    assert "\nsource: " in file.read_text() and "\nassumes: " in file.read_text()
    assert file.stem in ioceil("check", "--help").stdout
    assert f"`{file.stem}`" in (PROJECT / "docs/check.md").read_text()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_profile_saved_on_windows_is_read(ioceil, tmp_path, encoding):
    file = tmp_path / "own.profile"
    file.write_bytes("Summary: café\r\n\r\n\tcommit.p99 <= 500µs # why: WAL\r\n".encode(encoding))
    assert requirements_of(ioceil, tmp_path, "--profile", file)[0]["threshold"] == 5e5


@pytest.mark.parametrize("text, complaint", [
    ("# ours\nrequires: commit >= 5/s\n", "line 2"), ("summary: empty\n", "no requirement")])
def test_a_bad_profile_is_refused(ioceil, tmp_path, text, complaint):
    (tmp_path / "own").write_text(text)
    assert complaint in ioceil("check", tmp_path, "--profile", tmp_path / "own", status=2).stderr


def test_an_unknown_profile_lists_the_known(ioceil, tmp_path):
    assert "redpanda" in ioceil("check", tmp_path, "--profile", "ectd", status=2).stderr


def test_unusable_directories_are_refused(ioceil, nobody):
    (nobody.home / "file").write_text("precious")
    (nobody.home / "closed").mkdir(0o555)
    for name, complaint in [("absent", "No such file"), ("file", "not a directory"),
                            ("closed", "permission denied")]:
        run = ioceil("check", nobody.home, nobody.home / name, user=nobody, status=2)
        assert complaint in run.stderr
    assert "needs a directory" in ioceil("check", status=2).stderr


def test_a_dry_run_writes_nothing(ioceil, tmp_path):
    directory = tmp_path / "data"
    directory.mkdir()
    before = directory.stat().st_mtime_ns
    run = ioceil.json("check", directory, "--profile", "etcd", "--dry-run")
    assert sorted(plan["test"] for plan in run.json["plans"]) == ["commit", "seq-write", "trials"]
    assert not run.measurements() and directory.stat().st_mtime_ns == before
