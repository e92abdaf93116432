"""Saving a result harms nothing that is there, and gives no secret away."""

import json
import os
import subprocess

import pytest
import rigs
from harness.results import result, save

SECRET = "hunter2"


@pytest.mark.parametrize("path", ["/dev/fd/3", "/proc/self/fd/3", "link"])
def test_a_descriptor_is_written_to(ioceil, tmp_path, path):
    log = tmp_path / "log"
    log.write_text("earlier\n")
    (tmp_path / "link").symlink_to("/dev/fd/3")
    ioceil("topo", "--quiet", "-o", path, cwd=tmp_path, status=0,
           prefix=["sh", "-c", '"$@" 3>>log && echo later >>log', "-"])
    first, *saved, last = log.read_text().splitlines()
    assert (first, last) == ("earlier", "later")
    assert json.loads("".join(saved))["command"] == "topo"


@pytest.mark.parametrize("path",
                         ["/dev/fd/9", "/dev/stdin", "/proc/result.json", "x" * 300, "loop"])
def test_a_path_that_cannot_be_saved_is_refused_before_the_run(ioceil, tmp_path, path):
    (tmp_path / "loop").symlink_to("loop")
    ioceil("watch", "-o", path, "--", "touch", "ran", cwd=tmp_path, status=2)
    assert not (tmp_path / "ran").exists()


def test_links_and_long_names_are_kept(ioceil, tmp_path):
    (tmp_path / "dangling").symlink_to("new")
    (tmp_path / "one").write_text("old")
    os.link(tmp_path / "one", tmp_path / "snapshot")
    for name in ("dangling", "one", "x" * 255):
        ioceil("topo", "-o", name, cwd=tmp_path, status=0)
    for name in ("new", "one", "x" * 255):
        assert json.loads((tmp_path / name).read_text())["command"] == "topo"
    assert (tmp_path / "snapshot").read_text() == "old" and len(list(tmp_path.iterdir())) == 5


@pytest.mark.parametrize("words", [
    [f"--password={SECRET}"], ["--token", SECRET], [f"https://ann:{SECRET}@dav.example/x"],
    [f"PGPASSWORD={SECRET}"], ["sh", "-c", f"mysql -p{SECRET} shop"],
])
@pytest.mark.parametrize("command", ["watch", "explain"])
def test_secrets_of_a_command_are_masked(ioceil, tmp_path, command, words):
    run = ioceil(command, "-o", "r.json", "--html", "r.html", "--", "true", *words, cwd=tmp_path)
    assert "***" in " ".join(run.json["command_line"])
    for text in (run.stdout, run.stderr, *(file.read_text() for file in tmp_path.glob("r.*"))):
        assert SECRET not in text


def test_secrets_of_a_running_process_are_masked(ioceil):
    with rigs.background("sh", "-c", "sleep 30; :", "--password", f"my {SECRET}") as process:
        run = ioceil.json("watch", "--pid", process.pid, "--time", "200ms")
    assert "--password ***" in run.stdout and SECRET not in run.stdout


def test_a_secret_at_which_a_long_command_line_is_cut_is_not_kept(ioceil):
    words = ["sh", "-c", "sleep 30; :"]
    kept = f"postgres://ann:{SECRET}"
    filler = "x" * (4095 - len(" ".join([*words, "", kept])))
    with rigs.background(*words, filler, f"{kept}@db/shop") as process:
        run = ioceil.json("watch", "--pid", process.pid, "--time", "200ms")
    assert filler in run.stdout and SECRET not in run.stdout


@pytest.mark.parametrize("arguments", [
    ["ingest", "--dry-run", "--json", "--url", f"http://ann:{SECRET}@127.0.0.1:1/"],
    ["disk", f"ftp://ann:{SECRET}@nowhere/"],
    ["watch", "--", f"mysql -p{SECRET}"],
])
def test_secrets_are_masked_in_plans_and_errors(ioceil, arguments):
    run = ioceil(*arguments)
    assert run.stdout + run.stderr and SECRET not in run.stdout + run.stderr


def test_secrets_are_masked_in_a_quoted_line(ioceil, tmp_path):
    (tmp_path / "job.fio").write_text(f"[job]\nexec_prerun=load --password={SECRET}\n")
    assert SECRET not in ioceil("fio", tmp_path / "job.fio", status=2).stderr


def test_secrets_of_an_earlier_result_are_masked(ioceil, tmp_path):
    old = save(tmp_path / "old.json",
               result(command_line=["ioceil", "watch", "--", "app", "--password", SECRET]))
    assert SECRET not in ioceil("report", old, "--format", "html", status=0).stdout


@pytest.mark.parametrize("closing", ["<&-", "2>&-", "<&- 2>&-", "<&- >&- 2>&-"])
def test_a_closed_standard_stream_breaks_nothing(ioceil, tmp_path, closing):
    run = ioceil("net", "--test", "stream", "--streams", "1", "--block", "64k", "--time", "100ms",
                 "--quiet", "-o", tmp_path / "r.json",
                 prefix=["sh", "-c", f'exec "$@" {closing}', "-"], status=0)
    assert run.total()["bytes"] > 0


def test_a_watched_command_is_no_likelier_to_be_killed(ioceil):
    show = ["cat", "/proc/self/oom_score_adj"]
    own = subprocess.run(show, capture_output=True, text=True, check=True).stdout
    assert ioceil("watch", "--quiet", "--", *show, status=0).stdout == own


@pytest.mark.parametrize("size", [[], ["--bytes", "1GB"]])
def test_secrets_of_an_imported_command_are_masked(ioceil, size):
    run = ioceil("import", "-", "--json", *size,
                 stdin=f"$ time mysqldump -p{SECRET} shop\n\nreal\t0m9.000s\nuser\t0m1.000s\n")
    assert "mysqldump" in run.stdout + run.stderr and SECRET not in run.stdout + run.stderr


@pytest.mark.parametrize("spelling", ["./out", "link"])
def test_two_outputs_cannot_share_a_file_by_another_name(ioceil, tmp_path, spelling):
    (tmp_path / "link").symlink_to("out")
    ioceil("topo", "-o", "out", "--html", spelling, cwd=tmp_path, status=2)
    assert not (tmp_path / "out").exists()
