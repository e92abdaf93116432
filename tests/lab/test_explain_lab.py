"""`watch` and `explain` on real programs whose bottleneck was planted."""

import pytest
import rigs
from rigs import planted
from rigs.nginx import webdav
from rigs.processes import wait_until

CASES = [*planted.MAIN, *(pytest.param(name, marks=pytest.mark.long) for name in planted.FURTHER)]
LINK_PAYLOAD = planted.LINK_BITS_PER_SECOND / 8 * rigs.TCP_PAYLOAD_SHARE


@pytest.mark.parametrize("name", CASES)
def test_the_planted_cause_is_named(ioceil, lab, name):
    case = lab((planted.MAIN | planted.FURTHER)[name]())
    run = ioceil.json("explain", "--", *case.command)
    verdict = run.verdict
    # Only the tracer sees that a timer, and not a socket, ends curl's waits.
    unseen = name == "paced-upload" and "tracing" not in run.json["recordings"][0]
    assert verdict["cause"] == ("unknown" if unseen else case.cause), verdict["summary"]
    if case.suspect:
        assert [suspect["command"] for suspect in verdict["suspects"]] == [case.suspect]
        assert "ns for each byte: md5" in " ".join(verdict["evidence"])
        assert verdict["gap"]["commands"][0].startswith("perf record")


def test_watch_agrees_with_the_limit_and_the_device(ioceil, lab):
    seen = ioceil.json("watch", "--", *lab(planted.limited_writes()).command).json["recordings"][0]
    assert seen["write_bytes"] == pytest.approx(16 << 20, rel=0.01)
    assert seen["dirty_bytes"] < 1e6
    # Its standard output is a file on another disk, whose traffic must stay out of the rates.
    assert seen["overall"]["device_write_bytes_per_second"] in [
        device["write_bytes_per_second"] for device in seen["devices"]]
    for rate in "write_bytes_per_second", "device_write_bytes_per_second":
        assert seen["overall"][rate] == pytest.approx(planted.LIMIT_BYTES_PER_SECOND, rel=0.25)
    assert planted.LIMIT_BYTES_PER_SECOND in [limit["value"] for limit in seen["limits"]]


def test_an_upload_that_stays_dirty(ioceil, lab, tmp_path):
    rigs.need("curl")
    client, server = lab(rigs.link(planted.LINK_BITS_PER_SECOND))
    mount = lab(rigs.disk())
    store = lab(webdav(host=server, directory=mount.path))
    (tmp_path / "object").write_bytes(bytes(2_000_000))
    lab(rigs.background(*client.prefix, "curl", "--noproxy", "*", "-T", tmp_path / "object",
                        store.url + "object[1-20]"))
    wait_until(store.requests, "the first upload")
    run = ioceil.json("explain", "--pid", store.pid, "--time", "2s", "--net", f"{LINK_PAYLOAD}B/s")
    assert run.verdict["cause"] == "network"
    assert run.total("watch")["target"] == str(mount.path)  # and not where its logs are
    assert "still dirty at the end" in run.finding("still-dirty")["message"]


def test_data_that_was_synced_is_not_called_dirty(ioceil, lab):
    writing = ["dd", "if=/dev/zero", f"of={lab(rigs.disk()).path}/out", "bs=1M", "count=20"]
    assert "still-dirty" not in ioceil.json("watch", "--", *writing, "conv=fsync").finding_ids


def test_measure_finds_the_disk_that_was_used(ioceil, lab):
    run = ioceil.json("explain", "--measure", "--", *lab(planted.slow_disk()).command)
    ceiling = run.total("seq-write")
    assert ceiling["target"] == run.total("watch")["target"]
    assert ceiling["bytes_per_second"] == pytest.approx(planted.LIMIT_BYTES_PER_SECOND, rel=0.2)
    assert (run.verdict["cause"], run.verdict["gap"]["bounds"][0]["measurement"]) == (
        "disk", ceiling["id"])


def test_a_ceiling_applies_through_a_bind_mount(ioceil, lab):
    mount = lab(rigs.disk())
    (mount.path / "volume").mkdir()
    bound = lab(rigs.mount(mount.path / "volume", "none", "bind"))
    group = lab(rigs.throttle(mount, bytes_per_second=planted.LIMIT_BYTES_PER_SECOND))
    run = ioceil.json("explain", "--measure", "--", *planted.direct_writes(bound, "1M", 8),
                      prefix=group.prefix)
    assert run.total("seq-write")["id"] in [bound.get("measurement")
                                            for bound in run.verdict["gap"]["bounds"]]


@pytest.mark.long
@pytest.mark.parametrize("cause, rule",
                         [("disk", "at-ceiling"), ("concurrency", "too-few-in-flight")])
def test_measure_uses_the_applications_shape(ioceil, lab, cause, rule):
    queue = lab(rigs.channel())
    mount = lab(rigs.hidden_disk(queue))
    if cause == "disk":
        queue.limit(iops=100)
    else:
        queue.delay(0.01, 0)
    run = ioceil.json("explain", "--measure", "--", *planted.direct_writes(mount.path, "16k", 250))
    assert run.total("seq-write")["block_bytes"] == 16384
    assert run.verdict["cause"] == cause
    assert run.verdict["gap"]["rule"] in (rule, "disk-full")


def test_a_ceiling_measured_beside_the_application_is_what_both_got(ioceil, lab):
    queue = lab(rigs.channel())
    mount = lab(rigs.hidden_disk(queue))
    queue.limit(bytes_per_second=planted.LIMIT_BYTES_PER_SECOND)
    writer = lab(rigs.background(*planted.direct_writes(mount.path, "1M", 200)))
    run = ioceil.json("explain", "--pid", writer.pid, "--time", "1.5s", "--measure")
    assert run.verdict["cause"] == "disk"
    assert run.verdict["ceiling_bytes_per_second"] == pytest.approx(
        planted.LIMIT_BYTES_PER_SECOND, rel=0.25)
    assert run.finding("beside-application")["subject"] == str(mount.path)
    assert all(finding["subject"] == "cpu" for finding in run.json["findings"]
               if finding["id"] == "busy-machine")


def test_a_file_that_was_written_before_the_first_sample_names_the_mount(ioceil, lab, tmp_path):
    mount = lab(rigs.disk())
    script = f"exec >{mount.path}/out 2>{tmp_path}/log <>{tmp_path}/log; printf %99999s; sleep 0.3"
    run = ioceil.json("watch", "--trace", "off", "--", "sh", "-c", script)
    assert run.total("watch")["target"] == str(mount.path)


def test_a_directory_that_cannot_be_written_is_not_measured(ioceil, lab, nobody):
    mount = lab(rigs.disk())
    mount.path.chmod(0o755)
    (mount.path / "out").touch(0o666)
    (mount.path / "out").chmod(0o666)
    script = f"exec >{mount.path}/out; head -c 4M /dev/zero; sleep 0.3"
    run = ioceil.json("explain", "--measure", "--", "sh", "-c", script, user=nobody,
                      cwd=nobody.home)
    assert run.finding("not-measured")["subject"] == str(mount.path)


def test_data_is_measured_on_both_mounts_at_the_applications_shape(ioceil, lab):
    mounts = []
    for flush_seconds in 0.04, 0.01:
        queue = lab(rigs.channel())
        mounts.append(lab(rigs.hidden_disk(queue)))
        queue.delay(0, sync_seconds=flush_seconds)
    opening = f"log = os.open('{mounts[0].path}/log', os.O_WRONLY | os.O_CREAT | os.O_APPEND)"
    command = planted.for_two_seconds(opening, "os.write(log, bytes(32768)); os.fsync(log)")
    run = ioceil.json("explain", "--what-if", f"data={mounts[1].path}", "--", *command)
    prediction, = run.verdict["predictions"]
    assert 2 < prediction["gain"] < 4.4 and prediction["cause"] == "sync"
    assert {(test["target"], test["block_bytes"]) for test in run.measurements(test="commit")
            if test["id"] in prediction["measurements"]} == {
        (str(mount.path), 32768) for mount in mounts}


def test_measure_finds_the_link(ioceil, lab):
    client, server = lab(rigs.link(planted.LINK_BITS_PER_SECOND))
    ioceil.start("serve", "--listen", server.address, "--no-auth", prefix=server.prefix)
    server.wait_for_port(7801)
    run = ioceil.json("explain", "--app-rate", f"{LINK_PAYLOAD * 0.9:.0f}B/s", "--measure",
                      "--peer", server.address, prefix=client.prefix)
    assert run.verdict["cause"] == "network"
    assert run.verdict["ceiling_bytes_per_second"] == pytest.approx(LINK_PAYLOAD, rel=0.15)
