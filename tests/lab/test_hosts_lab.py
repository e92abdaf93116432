"""--hosts over real sshd servers, against links and disks of known speed."""

import os
import signal
import time

import pytest
import rigs
from harness.hosts import pairs, rounds, states, subjects
from rigs.processes import wait_until
from rigs.sshd import cluster

LINK = 60e6
TCP = LINK / 8 * rigs.TCP_PAYLOAD_SHARE


def start(ioceil, hosts, *words, names=()):
    return ioceil.start(*words, "--json", *hosts.options(ioceil.binary, names), prefix=hosts.prefix)


def finish(running, status=0):
    run = running.wait()
    assert run.status == status, run
    return run


def wait_for_files(hosts):
    wait_until(lambda: all(any(path.is_file() for path in store.rglob("*"))
                           for store in hosts.stores), "objects on every host", 30)


def wait_for_nothing_left(hosts, seconds):
    wait_until(lambda: not any(hosts.ioceil_pids(number) or list(store.iterdir())
                               for number, store in enumerate(hosts.stores)),
               "the hosts to clean up", seconds)


def long_ingest(ioceil, hosts):
    return start(ioceil, hosts, "ingest", hosts.data, "--objects", 30, "--object-size", "1M",
                 "--time", "0.1s")


def test_a_host_at_a_sixth_of_the_speed_is_named(ioceil, lab):
    hosts = lab(cluster(4, LINK))
    hosts.hosts[2].shape(LINK / 6)
    run = finish(start(ioceil, hosts, "net", "--time", "0.4s", "--streams", 1))
    assert subjects(run, "slow-host") == ["node3"] and not subjects(run, "slow-link")
    assert len(pairs(run)) == 12
    for (client, server), pair in pairs(run).items():
        if server == "node3":  # its queue overflows, and one timeout is half of so short a window
            assert pair["bytes_per_second"] < TCP / 4
        else:
            truth = TCP / 6 if client == "node3" else TCP
            assert pair["bytes_per_second"] == pytest.approx(truth, rel=0.3)
    assert run.total()["bytes_per_second"] == pytest.approx(2 * TCP + 2 * TCP / 6, rel=0.25)
    [fan_in] = rounds(run, "many-to-one")
    assert fan_in["total"]["bytes_per_second"] == pytest.approx(TCP, rel=0.25)
    wait_for_nothing_left(hosts, 1)


@pytest.mark.long
def test_a_slow_link_is_not_blamed_on_a_host(ioceil, lab):
    hosts = lab(cluster(3, LINK))
    hosts.hosts[1].drop(f"ip saddr {hosts.hosts[0].address} meta length > 500 "
                        "limit rate over 1 mbytes/second burst 64 kbytes")
    run = finish(start(ioceil, hosts, "net", "--time", "0.5s", "--streams", 1,
                       "--skip", "many-to-one"))
    assert subjects(run, "slow-link") == ["node1 -> node2"] and not subjects(run, "slow-host")


def test_hosts_on_one_hidden_queue_are_grouped(ioceil, lab):
    channels = [lab(rigs.channel()) for _ in range(2)]
    disks = [lab(rigs.hidden_disk(channels[number])) for number in (0, 1, 0)]
    for channel in channels:
        channel.limit(iops=600)
    hosts = lab(cluster(3, stores=[disk.path for disk in disks]))
    run = finish(start(ioceil, hosts, "disk", hosts.data, "--test", "rand-read", "--depth", 8,
                       "--workers", 1, "--size", "4M", "--time", "0.5s"))
    assert [group["hosts"] for group in run.json["cluster"]["groups"]] == [["node1", "node3"]]
    assert subjects(run, "shared-channel") == ["node1, node3"] and not subjects(run, "slow-host")
    assert [entry["efficiency"] for entry in run.json["cluster"]["rounds"]] == pytest.approx(
        [1, 1, 2 / 3], abs=0.15)
    assert run.total()["ops_per_second"] == pytest.approx(1200, rel=0.2)


def test_the_floor_of_a_replicated_cluster_is_a_ceiling_for_explain(ioceil, lab, tmp_path):
    channels = [lab(rigs.channel()) for _ in range(3)]
    disks = [lab(rigs.hidden_disk(channel)) for channel in channels]
    for channel in channels:
        channel.limit(bytes_per_second=6e6)
    hosts = lab(cluster(3, stores=[disk.path for disk in disks]))
    saved = tmp_path / "floor.json"
    run = finish(start(ioceil, hosts, "ingest", hosts.data, "--replicas", 2, "--objects", 24,
                       "--object-size", "512k", "--time", "0.3s", "--workers", 2, "-o", saved))
    total = run.total("ingest")
    assert (total["nodes"], total["replicas"]) == (3, 2)
    assert total["bytes_per_second"] == pytest.approx(3 * 6e6 / 2, rel=0.25)
    assert run.measurements(stage="disk")[0]["bytes_per_second"] == pytest.approx(18e6, rel=0.25)
    verdict = ioceil.json("explain", saved, "--app-rate", "2MB/s").verdict
    assert verdict["ceiling_bytes_per_second"] == pytest.approx(total["bytes_per_second"], rel=0.01)


@pytest.mark.long
def test_the_rest_finish_when_a_host_is_killed(ioceil, lab):
    hosts = lab(cluster(3, LINK))
    running = start(ioceil, hosts, "net", "--time", "0.5s", "--streams", 1, "--skip", "many-to-one",
                    names=[*hosts.names, "node9"])
    wait_until(lambda: hosts.hosts[1].run("ss", "-Htn", "state", "established", "sport = :7801"),
               "a flow into node2", 20)
    for pid in hosts.ioceil_pids(1):
        os.kill(pid, signal.SIGKILL)
    run = finish(running, 3)
    assert states(run) == {"node1": "finished", "node2": "lost", "node3": "finished",
                           "node9": "unreachable"}
    assert {("node1", "node3"), ("node3", "node1")} <= set(pairs(run))
    assert not run.json["complete"] and run.total()["nodes"] == 2
    wait_for_nothing_left(hosts, 1)


def test_a_killed_host_leaves_no_file_and_the_ingest_starts_again(ioceil, lab):
    hosts = lab(cluster(2, LINK / 6))
    running = long_ingest(ioceil, hosts)
    wait_for_files(hosts)
    os.kill(min(hosts.ioceil_pids(0), key=started), signal.SIGKILL)
    run = finish(running, 3)
    assert states(run)["node1"] == "lost" and "node1" in subjects(run, "peer-lost")
    assert [total["nodes"] for total in run.totals() if not total.get("incomplete")] == [1]
    wait_for_nothing_left(hosts, 10)


def started(pid):
    try:
        with open(f"/proc/{pid}/stat") as stat:
            return int(stat.read().rpartition(")")[2].split()[19]), pid
    except OSError:
        return float("inf"), pid


@pytest.mark.parametrize("how", ["killed", pytest.param("cut off", marks=pytest.mark.long)])
def test_hosts_clean_up_within_ten_seconds_of_losing_the_coordinator(ioceil, lab, how):
    hosts = lab(cluster(2, LINK / 6))
    running = long_ingest(ioceil, hosts)
    wait_for_files(hosts)
    began = time.monotonic()
    if how == "killed":
        running.send_signal(signal.SIGKILL)
    else:
        hosts.coordinator.black_hole()
    wait_for_nothing_left(hosts, 10 - (time.monotonic() - began))
    if how == "cut off":
        assert set(states(finish(running, 3)).values()) == {"lost"}


@pytest.mark.long
def test_a_firewall_between_two_hosts_is_named_with_the_port(ioceil, lab):
    hosts = lab(cluster(2, LINK))
    hosts.hosts[1].drop("tcp dport 7801")
    run = finish(start(ioceil, hosts, "net", "--time", "0.2s", "--streams", 1), 3)
    assert f"{hosts.hosts[1].address}:7801" in run.finding("peer-lost")["advice"]
    assert set(pairs(run)) == {("node2", "node1")}


def test_a_data_address_and_a_clock_that_is_far_off(ioceil, lab):
    try:
        rigs.core.step("unshare", "--time", "--monotonic", 86400, "--fork", "true")
        shifted = ["unshare", "--time", "--monotonic", "86400", "--fork"]
    except rigs.core.RigError:
        shifted = []
    hosts = lab(cluster(2, LINK, prefixes=[[], shifted]))
    for number, host in enumerate(hosts.hosts, 1):
        host.run("ip", "address", "add", f"198.19.0.{number}/24", "dev", "eth0")
        host.drop("ip daddr 198.18.0.0/16 tcp dport != 22")
    run = finish(start(ioceil, hosts, "net", "--time", "0.5s", "--streams", 1, "--skip", "pairs",
                       names=["node[1-2]=198.19.0.[1-2]:7900"]))
    assert [host["address"] for host in run.json["cluster"]["hosts"]] == [
        "198.19.0.1:7900", "198.19.0.2:7900"]
    assert run.total()["seconds"] > 0.25


@pytest.mark.long
def test_a_result_file_on_a_stalled_disk_does_not_hang_the_command(ioceil, lab):
    channel = lab(rigs.channel())
    disk = lab(rigs.hidden_disk(channel))
    running = ioceil.start("net", "--time", "1s", "--rate", "1MB/s", "-o", disk.path / "net.json")
    time.sleep(0.5)
    channel.stall(40)
    run = running.wait(20)
    channel.reset()
    assert run.status == 3 and "cannot save to" in run.stderr and "STREAM" in run.stdout
