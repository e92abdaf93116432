"""`ioceil fio` on ordinary files: fio's syntax, what is refused, and what is left alone."""

import os
import re
import signal
import subprocess

import pytest
import rigs
from harness import PROJECT
from harness.hosts import launcher

JOBS = PROJECT / "tests/fixtures/fio-jobs"
PAGE = os.sysconf("SC_PAGESIZE")


@pytest.fixture
def data(tmp_path, monkeypatch):
    (tmp_path / "data").mkdir()
    monkeypatch.setenv("DIR", str(tmp_path / "data"))
    monkeypatch.setenv("CPU", str(max(os.sched_getaffinity(0))))
    yield tmp_path / "data"
    assert not list((tmp_path / "data").iterdir())


@pytest.fixture
def job(tmp_path, data):
    """A job file with these lines, on scratch files in `data`."""
    def write(*lines, name="job.fio"):
        (tmp_path / name).write_text("\n".join(["[global]", "directory=${DIR}", *lines, ""]))
        return tmp_path / name
    return write


def figure(run, name, **fields):
    [found] = [entry for entry in run.measurements(name=name, **fields) if "ops" in entry
               and "counters" in entry["disk"]]
    return found


def overridden(run):
    return {finding["subject"] for finding in run.json.get("findings", [])
            if finding["id"] == "option-overridden"}


def test_the_projects_jobs_cover_every_option():
    source = (PROJECT / "src/jobs/fio/options.c").read_text()
    table = source[source.index("options[] = {"):source.index("fio_job_new")]
    rows = re.findall(r'^    \{((?:"[^"]+"\s*)+)', table, re.M)
    known = {name for row in rows for name in re.findall(r"[\w-]+", row)}
    used = {name for file in JOBS.iterdir()
            for name in re.findall(r"^[\w-]+", file.read_text(), re.M)}
    assert len(known) > 90 and not known - used


def test_each_option_is_followed(ioceil, data):
    run = ioceil.json("fio", JOBS / "honoured.fio")
    reads, writes = (figure(run, "renamed", direction=side) for side in ("read", "write"))
    assert (reads["test"], reads["block_bytes"], reads["depth"], reads["workers"]) == (
        "rand-mixed", 8192, 2, 2)
    assert reads["ops"] + writes["ops"] == 2 * 20 and reads["ops"] > writes["ops"]
    shared = figure(run, "shared-file")
    assert (shared["ops"], shared["disk"]["span_bytes"]) == (2 * 8, 768 << 10)
    assert shared["disk"]["sync_seconds"] > 0 and "buffered" not in shared["disk"]
    strided = figure(run, "strided")
    assert strided["ops"] == 3 * 16 and strided["disk"]["buffered"]
    assert strided["started_at"] > shared["started_at"] + shared["seconds"]
    timed, beside = figure(run, "timed"), figure(run, "beside")
    assert (timed["offered_ops_per_second"], beside["offered_ops_per_second"]) == (100, 50)
    assert timed["ops"] <= 100 * (timed["seconds"] + 0.05) + 5 and timed["seconds"] >= 0.29
    assert timed["disk"]["syncs"]["ops_per_second"] * timed["seconds"] == pytest.approx(
        timed["ops"] / 4, abs=2)
    assert beside["cpus"] == [int(os.environ["CPU"])]
    assert beside["started_at"] < timed["started_at"] + timed["seconds"]
    decimal = figure(run, "decimal")
    assert (decimal["test"], decimal["block_bytes"], decimal["ops"]) == ("commit", 2000, 20)
    assert decimal["latency_ns"] == decimal["disk"]["syncs"]["latency_ns"]
    assert figure(run, "each-write")["bytes"] == 4 * PAGE
    assert not run.measurements(name="only-laid-out")
    assert overridden(run) == {"ioengine=libaio", "create_only"}


def test_what_is_overridden_is_listed(ioceil, data):
    text = (JOBS / "accepted.fio").read_text()
    listed = set(re.findall(r"^[\w-]+", text[text.index("zero_buffers"):], re.M))
    run = ioceil.json("fio", JOBS / "accepted.fio", "--dry-run")
    assert overridden(run) == listed
    line = text.splitlines().index("zero_buffers") + 1
    assert f"accepted.fio, line {line}" in run.finding("option-overridden")["message"]


@pytest.mark.parametrize("size, expected", [
    ("1m", 1 << 20), ("1MB", 1 << 20), ("0x100000", 1 << 20), ("4096KiB", 4096000),
    ("(2^10 * 3k % (2m) + 4k)", (1 << 20) + 4096), ("(1.5m)", 3 << 19),
    ("16*$pagesize", 16 * PAGE), ("${UNSET}8${KILO}", 8192)])
def test_sizes_are_read_as_fio_reads_them(ioceil, job, size, expected):
    run = ioceil.json("fio", job("[a]", f"size={size}"), "--dry-run", env={"KILO": "k"})
    assert run.json["plans"][0]["space_bytes"] == expected


@pytest.mark.parametrize("encode", [
    lambda text: text.replace("\n", "\r\n").encode(), lambda text: text.encode("utf-8-sig"),
    lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    lambda text: text.replace("=", " = ").replace("\n", " \t\n\t").encode()])
def test_job_files_read_the_same_however_they_are_saved(ioceil, tmp_path, data, encode):
    for file in JOBS.iterdir():
        (tmp_path / file.name).write_bytes(encode(file.read_text()))
    plans = [ioceil.json("fio", folder / "honoured.fio", "--dry-run").json["plans"]
             for folder in (JOBS, tmp_path)]
    assert plans[0] == plans[1]


def test_the_command_line_gives_jobs_and_defaults(ioceil, job, data):
    run = ioceil.json("fio", "-size=64k", "--bs", "8k", f"--directory={data}", "-output=x",
                      "--name", "a", "--group_reporting", "--name=b", "--bs=16k", "--stonewall")
    assert [(entry["name"], entry["ops"]) for entry in run.totals()] == [("a", 8), ("b", 4)]
    first, second = job("[a]", "bs=32k", "[b]"), job("[c]", name="second.fio")
    run = ioceil.json("fio", first, second, "--size=64k", "--bs=8k", "--section=a", "--section=c")
    assert [(entry["name"], entry["ops"]) for entry in run.totals()] == [("a", 2), ("c", 8)]


@pytest.mark.parametrize("line, message", [
    ("thinktime=10", "line 4: thinktime=10: ioceil does not support"),
    ("iodeth=4", "did you mean iodepth?"),
    ("verify=md5", "line 4: verify=md5"),
    ("rw=randtrim", "line 4: rw=randtrim"),
    ("rw=write:4k", "line 4: rw=write:4k"),
    ("ioengine=rbd", "line 4: ioengine=rbd"),
    ("size=1.5g", "not a number as fio reads them"),
    ("size=4*1024", "not a number as fio reads them"),
    ("size=(1/0)", "not a number as fio reads them"),
    ("filesize=1m-2m", "not a number as fio reads them"),
    ("iodepth=0", "from 1 to 4096"),
    ("direct=yes", "0 or 1"),
    ("filename=${UNSET}", "set the variable"),
    ("filename=a:b", "one path"),
    ("time_based", "needs a runtime"),
    ("rw=rw\nbs=4k,8k", "one bs"),
    ("bs=4k", "needs a size"),
    ("size=1k", "no room for a block"),
    ("size=1m\ndirectory=/no/such/place", "not a directory"),
    ("size=1m\nbs=1g\niodepth=4096\nioengine=io_uring\nfilesize=1g", "cannot run the job a"),
    ("include job.fio", "cannot have sections"),
    ("include absent", "line 4: cannot"),
    ("[unclosed", "line 4: write a section"),
])
def test_what_cannot_be_followed_is_refused_with_its_line(ioceil, job, line, message):
    assert message in " ".join(ioceil("fio", job("[a]", line), status=2).stderr.split())


def test_a_loop_of_includes_is_refused(ioceil, job, tmp_path):
    (tmp_path / "loop").write_text("include loop\n")
    assert "loop" in ioceil("fio", job("[a]", "include loop"), status=2, timeout=5).stderr


def test_a_size_beyond_the_budget_is_refused_with_one_that_fits(ioceil, job):
    refusal = ioceil("fio", job("[a]", "numjobs=4", "size=1p", "[b]", "size=1m"), status=2).stderr
    assert "line 5" in refusal and re.search(r"size=\d+[km] would fit", refusal)


def test_an_existing_file_is_read_and_never_written(ioceil, tmp_path):
    precious, content = tmp_path / "precious", os.urandom(256 << 10)
    precious.write_bytes(content)
    before = precious.stat().st_mtime_ns
    run = ioceil.json("fio", "--name=a", f"--filename={precious}", "--rw=randwrite", "--fsync=8")
    assert (run.total("rand-write")["bytes"], run.total("rand-write")["target"]) == (
        len(content), str(tmp_path))
    assert run.finding("file-spared")["subject"] == str(precious)
    # fio would lay the file out afresh at the larger size.
    run = ioceil.json("fio", "--name=a", f"--filename={precious}", "--size=1m")
    assert "file-spared" in run.finding_ids
    run = ioceil.json("fio", "--name=a", f"--filename={precious}", "--size=50%", "--readonly")
    assert (run.total("seq-read")["bytes"], run.total("seq-read")["target"]) == (
        len(content) // 2, str(precious))
    ioceil("fio", "--name=a", f"--filename={precious}", "--rw=write", "--readonly", status=2)
    assert (precious.read_bytes(), precious.stat().st_mtime_ns) == (content, before)


def test_scratch_lies_where_a_link_leads(ioceil, tmp_path):
    (tmp_path / "volume").mkdir()
    (tmp_path / "link").symlink_to("volume/file")
    words = ["fio", "--name=a", "--filename=link", "--rw=write", "--size=64k"]
    assert "link" in ioceil(*words, cwd=tmp_path, status=2).stderr
    (tmp_path / "volume/file").write_text("kept")
    run = ioceil.json(*words, cwd=tmp_path)
    assert run.total("seq-write")["target"] == str(tmp_path / "volume")
    assert (tmp_path / "volume/file").read_text() == "kept"


@pytest.mark.parametrize("name", ["/dev//missing", "devices/missing"])
def test_a_missing_device_gets_no_scratch_in_its_place(ioceil, tmp_path, name):
    (tmp_path / "devices").symlink_to("/dev")
    ioceil("fio", "--dry-run", "--name=a", f"--filename={name}", "--rw=write", "--size=64k",
           cwd=tmp_path, status=2)


@pytest.mark.parametrize("name", ["common.inc", "precious"])
def test_a_result_is_not_saved_over_a_file_of_the_job(ioceil, tmp_path, name):
    (tmp_path / "common.inc").write_text("filename=precious\n")
    (tmp_path / "precious").write_bytes(os.urandom(64 << 10))
    (tmp_path / "job.fio").write_text("[a]\ninclude common.inc\n")
    before = (tmp_path / name).read_bytes()
    ioceil("fio", "job.fio", f"--output={name}", cwd=tmp_path, status=2)
    assert (tmp_path / name).read_bytes() == before


def test_a_plan_is_redacted_of_its_jobs_names(ioceil, job, tmp_path):
    ioceil("fio", job("[payroll]", "size=64k"), "--dry-run", "-o", tmp_path / "r.json", status=0)
    assert "payroll" in ioceil("report", tmp_path / "r.json", status=0).stdout
    assert "payroll" not in ioceil("report", tmp_path / "r.json", "--redact", status=0).stdout


def test_a_job_that_measures_a_cache_is_run_and_flagged(ioceil, job):
    run = ioceil.json("fio", job("[a]", "rw=write", "size=1m", "loops=64"))
    assert run.total("seq-write")["bytes"] == 64 << 20
    assert run.total("seq-write")["trust"] == "suspect"
    assert {"cached-figure", "memory-backed"} & run.finding_ids


def test_jobs_that_run_at_once_have_their_own_figures_and_a_total(ioceil, job):
    run = ioceil.json("fio", job("size=64k", "[a]", "[b]", "rw=randread", "[c]", "rw=write"))
    assert {entry["name"] for entry in run.measurements(stage="job")} == {"a", "b"}
    assert [(entry["name"], entry["test"], entry["ops"]) for entry in run.totals()] == [
        ("c", "seq-write", 16), ("a", "read", 32)]


def test_without_io_uring_threads_stand_in_for_depth(ioceil, job):
    run = ioceil.json("fio", job("[a]", "ioengine=libaio", "direct=1", "iodepth=3", "size=128k"),
                      prefix=rigs.refusing("io_uring_setup", "EPERM"))
    assert (run.total("seq-read")["ops"], run.total("seq-read")["engine"]) == (32, "sync")


def test_ctrl_c_gives_what_was_measured(ioceil, job, tmp_path):
    long = job("size=64k", "time_based", "runtime=60", "rate_iops=200", "[a]", "[b]", "rw=write",
               "[never]", "stonewall")
    running = ioceil.start("fio", long, "--json")
    rigs.processes.wait_until(lambda: len(grandchildren(running.pid)) == 2, "both jobs")
    run = running.stop(signal.SIGINT)
    assert not run.json["complete"] and not run.measurements(name="never")
    assert all(entry["incomplete"] for entry in run.measurements())
    assert "io-error" not in run.finding_ids


def children(pid):
    found = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, check=False)
    return found.stdout.split()


def grandchildren(pid):
    return [each for child in children(pid) for each in children(int(child))]


def test_the_hosts_get_the_jobs_with_their_includes_and_variables(ioceil, job, tmp_path):
    (tmp_path / "more").write_text("rate_iops=100\n")
    file = job("[a]", "size=64k", "time_based", "runtime=300ms", "include more")
    run = ioceil.json("fio", file, "--hosts", "x,y", "--remote-path", ioceil.binary,
                      "--launcher", launcher(tmp_path, 'unset DIR; cd /; exec "$@"'))
    assert {entry["host"] for entry in run.measurements(scope="host", name="a")} == {"x", "y"}
    assert run.total("seq-read", name="a")["offered_ops_per_second"] == 200


@pytest.mark.parametrize("form", ["normal", "json"])
def test_compare_pairs_a_result_with_fios_own_output(ioceil, job, tmp_path, form):
    rigs.need("fio")
    file = job("size=256k", "unlink=1", "[mixed]", "rw=randrw", "rate_iops=400", "[log]",
               "stonewall", "rw=write", "fdatasync=1", "size=128k", "filename=log", "[one]",
               "stonewall", "[other]", "rw=randread", "bs=8k")
    subprocess.run(["fio", f"--output-format={form}", f"--output={tmp_path}/theirs", file],
                   check=True)
    ioceil("fio", file, "-o", tmp_path / "ours.json", status=0)
    run = ioceil("compare", tmp_path / "theirs", tmp_path / "ours.json", "--json")
    rates = [change for change in run.json["comparison"]["changes"] if change["metric"] == "rate"]
    assert len(rates) == 4 and all("old" in change and "new" in change for change in rates)


def test_compare_says_what_differed_when_nothing_pairs(ioceil, job, tmp_path):
    for name, block in (("old", "4k"), ("new", "8k")):
        ioceil("fio", job("[a]", "size=64k", f"bs={block}"), "-o", tmp_path / name, status=0)
    run = ioceil.json("compare", tmp_path / "old", tmp_path / "new", status=3)
    assert "block size (4 KiB against 8 KiB)" in run.finding("undecided")["message"]


def test_disk_points_a_job_file_to_fio(ioceil, job):
    assert "ioceil fio" in ioceil("disk", job("[a]"), status=2).stderr
