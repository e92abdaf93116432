"""Default figures behind caches and burst credit. They take long, so several run at once."""

import os

import pytest
import rigs

MIB = 1 << 20
RATE, IOPS = 20e6, 200
NEVER = 1e12  # a cache that no scratch file overflows


@pytest.fixture
def medium(lab):
    def make(size=4096 * MIB, old_data=0):
        channel = lab(rigs.channel())
        disk = lab(rigs.hidden_disk(channel, size=size))
        if old_data:
            rigs.step("dd", "if=/dev/urandom", f"of={disk.path}/old", "bs=1M", "oflag=direct",
                      f"count={old_data // MIB}", "conv=fsync")
        channel.limit(RATE, IOPS)
        return channel, disk
    return make


def finished(run, status=0):
    run = run.wait(timeout=150)
    assert run.status == status, run
    return run


def assert_medium(total):
    truth = IOPS * 4096 if total["test"].startswith("rand") else RATE
    assert total["bytes_per_second"] == pytest.approx(truth, rel=0.15), total["test"]
    assert total["trust"] == "verified"


def test_defaults_measure_the_medium_or_say_that_they_cannot(ioceil, medium, tmp_path):
    (reads, cached), (writes, absorbing), (credit, bursting), (host, hidden), (_, plain) = (
        medium(size) for size in (4096 * MIB, 4096 * MIB, 4096 * MIB, 256 * MIB, 256 * MIB))
    reads.read_cache(64 * MIB)
    writes.write_cache(100e6)
    credit.burst(4 * RATE * 3, 4 * RATE, 4 * IOPS)
    host.read_cache(NEVER)
    requirement = ("--require", "rand-read >= 3000 IOPS")
    runs = [ioceil.start(*words, "--json") for words in (
        ("check", cached, *requirement, "--html", tmp_path / "cache.html"),
        ("disk", absorbing, "--test", "seq-write"),
        ("survey", bursting, "--test", "seq-write,seq-read"),
        ("check", hidden, *requirement),
        ("disk", plain, "--test", "seq-read"))]
    behind, absorbed, outlasted, unpassed, unfronted = map(finished, runs, (1, 0, 0, 3, 0))

    total = behind.total("rand-read")
    assert_medium(total)
    cache = total["disk"]["cache"]
    assert cache["passed"] and cache["least_bytes"] / 1.5 <= 64 * MIB <= cache["most_bytes"]
    assert behind.finding("cache-below")["severity"] == "info"
    assert "against working set" in (tmp_path / "cache.html").read_text()

    total = absorbed.total()
    assert_medium(total)
    assert total["disk"]["cache"]["most_bytes"] == pytest.approx(100e6, rel=0.4)

    for total in outlasted.totals():
        assert_medium(total)
    total = outlasted.total("seq-write")
    assert 2 < total["step_down"]["at_seconds"] < 5 < total["held_seconds"]
    assert "cache-below" not in outlasted.finding_ids

    total = unpassed.total("rand-read")
    assert total["trust"] == "suspect" and total["limit"] != "disk"
    assert unpassed.finding("cache-below")["severity"] == "warning"

    total = unfronted.total()
    assert_medium(total)
    assert "cache-below" not in unfronted.finding_ids and len(total["rounds"]) >= 5
    assert total["disk"]["cache"]["checked_bytes"] > 24 * MIB  # of a file of 33 MiB


@pytest.mark.long
def test_a_survey_gets_behind_each_kind(ioceil, medium):
    media = [medium() for _ in range(4)]
    media[0][0].read_cache(560e6, hits_age=True)
    media[1][0].read_cache(NEVER, caches_writes=False)
    media[2][0].write_cache(20e6)
    media[3][0].burst_requests(4 * IOPS * 8, 4 * IOPS)
    tests = "seq-write,seq-read,rand-read,rand-write"
    runs = [ioceil.start("survey", disk, "--test", tests, "--json") for _, disk in media]
    runs = [finished(run) for run in runs]
    for run in runs:
        for total in run.totals() + run.measurements(scope="core"):
            assert_medium(total)
    cache = runs[0].total("seq-read")["disk"]["cache"]
    assert cache["least_bytes"] <= 560e6 <= cache["most_bytes"]
    assert max(runs[1].total("seq-read")["rounds"]) < 1.5 * RATE


@pytest.mark.long
def test_the_devices_other_blocks_show_a_cache_that_holds_a_whole_file(ioceil, medium):
    channel, disk = medium(512 * MIB, old_data=256 * MIB)
    channel.read_cache(NEVER)
    file = disk.path / "new"
    file.write_bytes(os.urandom(16 * MIB))
    total = ioceil.json("disk", file, "--test", "rand-read", timeout=60).total()
    assert (total["trust"], total["disk"]["cache"]["sign"]) == ("suspect", "device-blocks")


@pytest.mark.long
def test_an_existing_file_is_read_cold_and_never_twice(ioceil, medium):
    channel, disk = medium(old_data=512 * MIB)
    channel.read_cache(NEVER)
    run = ioceil.json("disk", disk.path / "old", "--test", "seq-read,rand-read", timeout=90)
    for total in run.totals():
        assert_medium(total)
        assert total["disk"]["cache"]["sign"] == "second-read"


@pytest.mark.long
def test_sustained_goes_on_until_the_step(ioceil, medium):
    channel, disk = medium()
    channel.burst(2 * RATE * 20, 2 * RATE, IOPS)
    run = ioceil.json("disk", disk, "--sustained", timeout=90)
    assert_medium(run.total("seq-write"))
    assert run.total()["step_down"]["at_seconds"] == pytest.approx(20, rel=0.2)


def test_a_given_time_says_what_it_did_not_rule_out(ioceil, medium):
    _, disk = medium(256 * MIB)
    run = ioceil.json("disk", disk, "--test", "commit", "--time", "200ms")
    assert "not-ruled-out" in run.finding_ids and "rounds" not in run.total()


def test_blocks_of_a_device_that_were_never_written_do_not_count(ioceil, lab):
    blank, begun = (lab(rigs.loop_device(256 * MIB)) for _ in range(2))
    with begun.image.open("r+b") as image:
        image.write(os.urandom(16 * MIB))
    run = ioceil.json("disk", blank.device, begun.device, "--test", "rand-read", "--depth", 1,
                      "--workers", 1, "--time", "100ms")
    nothing, something = run.totals()
    assert nothing["trust"] == "suspect" and "unwritten-extents" in run.finding_ids
    assert something["trust"] == "verified" and something["disk"]["span_bytes"] <= 16 * MIB


@pytest.mark.long
@pytest.mark.parametrize("depth", [1, 3])
def test_large_requests_reach_the_disk_whole(ioceil, medium, depth):
    channel, disk = medium(size=512 * MIB, old_data=32 * MIB)
    channel.limit(iops=40)
    total = ioceil.json("disk", disk.path / "old", "--test", "seq-read", "--block", "1M", "--depth",
                        depth, "--workers", "1", "--time", "1s").total()
    assert total["ops_per_second"] == pytest.approx(40, rel=0.2)


@pytest.mark.long
def test_credit_that_ends_during_the_look_is_no_cache(ioceil, medium):
    channel, disk = medium()
    channel.burst_requests(200, 10 * IOPS)
    run = ioceil.json("disk", disk, "--test", "rand-read", timeout=90)
    assert_medium(run.total())
    assert "cache-below" not in run.finding_ids


def after_the_soak(ioceil, medium, test, change, size=768 * MIB):
    """The channel changes with the read that ends the soak, so the soak has not seen it."""
    channel, disk = medium(size=size)
    written = channel.counter("written_bytes")
    run = ioceil.start("disk", disk, "--test", test, "--json")
    rigs.wait_until(lambda: channel.counter("written_bytes") > written + 5 * RATE, "the soak", 60)
    reads = channel.counter("reads")
    rigs.wait_until(lambda: channel.counter("reads") > reads, "its end", 60)
    change(channel)
    return finished(run).total()


@pytest.mark.long
def test_an_unfilled_write_cache_is_no_stall(ioceil, medium):
    assert_medium(after_the_soak(ioceil, medium, "rand-read",
                                 lambda channel: channel.write_cache(400e6)))


@pytest.mark.long
def test_overwrites_that_outrun_the_soak_are_soaked_too(ioceil, medium):
    assert_medium(after_the_soak(ioceil, medium, "seq-write",
                                 lambda channel: channel.burst(2 * RATE * 9, 2 * RATE, 2 * IOPS)))


@pytest.mark.long
@pytest.mark.parametrize("seconds_later", [0, 3])
def test_a_soak_that_was_held_back_is_made_again(ioceil, medium, seconds_later):
    def absorb(channel):
        written = channel.counter("written_bytes") + seconds_later * RATE
        rigs.wait_until(lambda: channel.counter("written_bytes") >= written, "later rounds", 60)
        channel.burst(4 * RATE * 8, 4 * RATE, 4 * IOPS)
    assert_medium(after_the_soak(ioceil, medium, "seq-write", absorb, size=8192 * MIB))
