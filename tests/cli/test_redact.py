"""`ioceil report --redact`."""

import json
import socket

import pytest
from harness.hosts import launcher
from harness.results import measurement, result, save


@pytest.fixture
def redact(ioceil, tmp_path):
    def run(document):
        return ioceil.json("report", save(tmp_path / "r.json", document), "--redact").json
    return run


@pytest.mark.parametrize("sentence, cleaned", [
    ("/srv/acme writes at 8 MB/s.", "/path1/path2 writes at 8 MB/s."),
    ("Cannot open /srv/acme/payroll.db.", "Cannot open /path1/path2/path3."),
    ("A rule in /system.slice/acme.service binds.", "A rule in /path3/path4 binds."),
    ("db7.corp.example (db7) is slow; db77 is not.", "host1 (host2) is slow; db77 is not."),
    ("It came from 10.1.2.3:7801, then 192.168.0.9.", "It came from host3:7801, then host4."),
    ("[fe80::1ff:fe23]:22 is gone.", "[host3]:22 is gone."),
    ("PUT https://u:pw@dav.example/x?k=1 failed.", "PUT host3 failed."),
    ("Try ssh ann@gate.example.", "Try ssh host3."),
    ("backup-acme (pid 812) reads most.", "command1 (pid 812) reads most."),
    ("Cannot reach faraway.", "Cannot reach name1."),
    ("At 12:30:05 Linux 5.15.90.1-generic did 3k/s of read/write I/O on / and 127.0.0.1.", None),
    ("The CPUs were busy with each append.", None),
    ("Raise /proc/sys/net/core/rmem_max, and run seq-write.", None),
])
def test_sentences_are_cleaned(redact, sentence, cleaned):
    document = result(measurement(host="db7.corp.example", target="/srv/acme"),
                      command_line=["ioceil", "disk", "--test", "seq-write", "--peer=faraway",
                                    "--commit", "append"],
                      verdicts=[{"subject": "CPUs", "suspects": [{"command": "backup-acme"}]}],
                      findings=[{"id": "x", "message": sentence}])
    assert redact(document)["findings"][0]["message"] == (cleaned or sentence)


def test_aliases_keep_what_belongs_together_and_figures_stay(redact):
    mount = {"path": "/srv", "source": "/dev/vdb", "device": "vdb", "type": "cifs",
             "options": "rw,noatime,rsize=4096,username=ann,addr=10.0.0.9,cache=strict"}
    measured = measurement(rate=2 ** 20, target="/srv/acme")
    clean = redact(result(measured, machines=[{"mounts": [mount]}],
                          findings=[{"subject": "/srv/acme"}]))
    assert clean["measurements"][0] == {"id": "m1", **measured, "target": "/path1/path2"}
    assert clean["findings"][0]["subject"] == "/path1/path2"
    assert clean["machines"][0]["mounts"] == [{
        **mount, "path": "/path1",
        "options": "rw,noatime,rsize=4096,username=...,addr=...,cache=strict"}]


@pytest.mark.parametrize("format_name", ["text", "html", "markdown", "csv", "prometheus", "json"])
def test_nothing_private_is_left_of_real_results(ioceil, tmp_path, format_name):
    secret = tmp_path / "acme payroll"
    secret.mkdir()
    (secret / "acme-tool").symlink_to("/bin/sh")
    (secret / "runs.csv").write_text("name,objects,object size,seconds\nacme-prod,100,1 MB,10\n")
    ioceil("watch", "-o", secret / "1.json", "--", secret / "acme-tool", "-c", ": acmepassword",
           status=0)
    ioceil("compare", secret / "runs.csv", secret / "runs.csv", "-o", secret / "2.json", status=0)
    files = [secret / name for name in ("1.json", "2.json", "runs.csv")]
    host = socket.gethostname()
    files[0].write_text(files[0].read_text().replace(json.dumps(host), '"acme-host"'))
    assert "acme" in ioceil("report", *files, "--format", format_name, status=0).stdout
    clean = ioceil("report", *files, "--format", format_name, "--redact", status=0).stdout
    for private in ("acme", "payroll", tmp_path.name):
        assert private not in clean


def test_words_quoted_from_an_imported_file_are_replaced(ioceil, tmp_path):
    table = tmp_path / "runs.csv"
    table.write_text("name,bytes,seconds,status\ngood,1 GB,10,\nthe users' acme box,1 GB,,\n"
                     "bad,1 GB,10,failed at acme\nfrom 'a' on acme to 'b',1 GB,,\n")
    assert ioceil("report", table, "--format", "json").stdout.count("acme") >= 3
    clean = ioceil("report", table, "--format", "json", "--redact").stdout
    assert "acme" not in clean and "it has no duration" in clean


def test_the_words_of_a_launcher_are_replaced_whole(ioceil, tmp_path):
    script = "echo 'ssh: connect to host acme-gate port 22: Connection refused' >&2; exit 255"
    ioceil("disk", "/", "--hosts", "db", "--launcher", launcher(tmp_path, script) + " -J acme-jump",
           "-o", tmp_path / "r.json", status=3)
    assert "acme-gate" in (tmp_path / "r.json").read_text()
    clean = ioceil("report", tmp_path / "r.json", "--format", "json", "--redact", status=0).stdout
    assert "acme" not in clean and "Connection refused" in clean


def test_the_error_of_an_imported_run_is_replaced_whole(ioceil, tmp_path):
    (tmp_path / "log").write_text(json.dumps({
        "start": {"connected": [], "version": "iperf 3.12"}, "intervals": [], "end": {},
        "error": "unable to connect to acme-db: No route to host"}))
    assert "acme" in ioceil("report", tmp_path / "log", "--format", "json").stdout
    assert "acme" not in ioceil("report", tmp_path / "log", "--format", "json", "--redact").stdout


def test_the_text_of_a_profile_is_replaced_whole(ioceil, tmp_path):
    (tmp_path / "own").write_text("summary: for acme billing\nsource: the acme wiki\n"
                                  "assumes: acme is busy\nrequire: free >= 1kB # acme's rule\n")
    ioceil("check", tmp_path, "--profile", tmp_path / "own", "--time", "20ms",
           "-o", tmp_path / "r.json")
    assert "acme" in (tmp_path / "r.json").read_text()
    clean = ioceil("report", tmp_path / "r.json", "--format", "json", "--redact", status=0)
    assert "acme" not in clean.stdout


def test_only_the_usual_names_of_interfaces_stay(redact):
    names = ["eth0", "enp3s0f1np1", "bond0.12", "enx001122aabbcc", "vpn-acme"]
    clean = redact(result(machines=[{"nics": [{"name": name} for name in names]}],
                          findings=[{"message": "enx001122aabbcc and wlx00112233ddee dropped."}]))
    assert [nic["name"] for nic in clean["machines"][0]["nics"]] == [*names[:3], "name1", "name2"]
    assert clean["findings"][0]["message"] == "name1 and host1 dropped."
