"""`ioceil net` on links of known speed, against its own server and other people's."""

import time

import pytest

import rigs
from harness.net import NO_TOKEN, WITH_TOKEN, serve
from rigs.network import Port

SLOW = 80e6
UDP_PAYLOAD_SHARE = 1472 / 1514
ONE_SECOND = ("--time", "1s")


def payload(bits_per_second, tolerance=0.1, share=rigs.TCP_PAYLOAD_SHARE):
    return pytest.approx(bits_per_second / 8 * share, rel=tolerance)


class Link:
    def __init__(self, ioceil, lab, bits_per_second, own_server=True):
        self.ioceil = ioceil
        self.near, self.far = lab(rigs.link(bits_per_second))
        if own_server:
            self.server = serve(ioceil, listen="::", prefix=self.far.prefix)

    def start(self, *arguments, address=None, prefix=()):
        return self.ioceil.start("net", address or self.far.address, "--json", *arguments,
                                 prefix=[*prefix, *self.near.prefix], env=WITH_TOKEN)

    def measure(self, *arguments, **options):
        run = self.start(*arguments, **options).wait()
        assert run.status == 0, run
        return run


def test_a_shaped_link_is_recovered_and_named(ioceil, lab):
    run = Link(ioceil, lab, SLOW).measure(*ONE_SECOND, "--congestion", "cubic")
    total = run.total("stream")
    assert total["bytes_per_second"] == payload(SLOW)
    assert (total["limit"], total["trust"]) == ("network", "verified")
    assert total["net"]["local"]["interface"] == "eth0" and "loopback" not in total["net"]
    assert total["net"]["loaded_rtt_ns"]["p50"] > 2e6 > total["net"]["idle_rtt_ns"]["p50"]


@pytest.mark.long
@pytest.mark.parametrize("speed", [80e6, 1e9, 4e9])
def test_links_are_recovered_within_two_percent(ioceil, lab, speed):
    total = Link(ioceil, lab, speed).measure("--time", "3s").total()
    assert total["bytes_per_second"] == payload(speed, 0.02) and total["limit"] == "network"


def test_each_direction_has_its_own_figure_over_ipv6(ioceil, lab):
    link = Link(ioceil, lab, SLOW)
    link.near.shape(SLOW / 2, send=False)
    run = link.measure("--bidir", "--streams", 1, "--time", "1500ms", address=link.far.address6)
    assert run.total(direction="send")["bytes_per_second"] == payload(SLOW, 0.2)
    assert run.total(direction="receive")["bytes_per_second"] == payload(SLOW / 2, 0.2)
    assert run.total(direction="send")["net"]["family"] == "IPv6"


def test_a_cap_on_each_flow_is_outgrown(ioceil, lab):
    link = Link(ioceil, lab, 0)
    # Flows take consecutive even or odd ports, and share 4 classes of 20 Mbit/s by a hash.
    link.near.run("tc", "-batch", "-", stdin="\n".join([
        "qdisc add dev eth0 root handle 1: htb",
        *(f"class add dev eth0 parent 1: classid 1:{n} htb rate 20mbit quantum 1514 burst 64k "
          "cburst 64k" for n in range(1, 5)),
        *(f"filter add dev eth0 parent 1: protocol ip u32 match ip sport {n * 2} 6 flowid 1:{n + 1}"
          for n in range(4))]))
    run = link.measure(*ONE_SECOND)
    [one_flow] = run.measurements(stage="one-flow")
    assert one_flow["bytes_per_second"] == payload(20e6, 0.3) and one_flow["limit"] == "concurrency"
    assert run.total()["bytes_per_second"] > 1.4 * one_flow["bytes_per_second"]
    assert "flow-limit" in run.finding_ids


def test_a_cpu_quota_is_named(ioceil, lab):
    quota = lab(rigs.cpu_quota(0.1))
    run = Link(ioceil, lab, 0).measure("--streams", 1, *ONE_SECOND, prefix=quota.prefix)
    assert run.total()["limit"] == "throttle" and "throttled" in run.finding_ids


def test_large_responses_fill_a_link(ioceil, lab):
    total = Link(ioceil, lab, SLOW).measure("--response", "20k", *ONE_SECOND).total("rr")
    assert total["ops_per_second"] * 20480 == payload(SLOW) and total["limit"] == "network"


def test_udp_finds_the_rate_that_a_dropping_link_carries(ioceil, lab):
    near, far = lab(rigs.bridge(2))
    far.shape(SLOW, send=False)  # past a switch, so the sender feels nothing
    serve(ioceil, listen=far.address, prefix=far.prefix)
    run = ioceil.json("net", far.address, "--test", "udp", "--batch", 1, *ONE_SECOND,
                      prefix=near.prefix, env=WITH_TOKEN)
    total = run.total("udp")
    assert total["bytes_per_second"] == payload(SLOW, 0.25, UDP_PAYLOAD_SHARE)
    assert total["net"]["udp"]["loss_share"] <= 0.001 and total["block_bytes"] == 1472
    assert total["limit"] == "network"


@pytest.mark.parametrize("engine", ["io_uring", "sync"])
def test_single_packets_that_fill_the_socket_keep_their_order(ioceil, lab, engine):
    run = Link(ioceil, lab, SLOW).measure("--test", "udp", "--batch", 1, "--rate", "1GB/s",
                                          "--engine", engine, *ONE_SECOND)
    udp = run.total()["net"]["udp"]
    assert run.total()["bytes_per_second"] == payload(SLOW, 0.25, UDP_PAYLOAD_SHARE)
    # The shaper itself swaps a few, when it runs on two cores in turn.
    assert udp["reordered"] <= 0.005 * run.total()["ops"] and udp["lost"] == 0


def test_udp_counts_loss_in_reverse(ioceil, lab):
    link = Link(ioceil, lab, 0)
    link.near.lose(0.05, "udp")
    run = link.measure("--test", "udp", "--reverse", "--rate", "2000/s", *ONE_SECOND)
    udp = run.total()["net"]["udp"]
    assert udp["loss_share"] == pytest.approx(0.05, abs=0.005) and udp["reordered"] == 0
    assert run.total()["limit"] == "network" and "packet-loss" in run.finding_ids


def test_dead_paths_end_every_kind_of_run_within_ten_seconds(ioceil, lab):
    """Together, because each takes its whole deadline."""
    vanishing, silent, no_udp, no_bulk = (Link(ioceil, lab, SLOW) for _ in range(4))
    running = [vanishing.start(*arguments, "--time", "60s") for arguments in (
        ("--streams", 1), ("--streams", 1, "--reverse"), ("--clients", 1, "--rate", "100/s"))]
    stalled = no_bulk.start("--streams", 1, "--time", "60s")
    silent.far.black_hole()
    no_udp.far.drop("meta l4proto udp")
    unanswered, unreached = silent.start(), no_udp.start("--test", "udp")
    time.sleep(1.5)
    vanishing.far.black_hole()
    no_bulk.far.drop("tcp flags ack meta length > 1000")
    deadline = time.monotonic() + 10

    def finish(client):
        run = client.wait(deadline - time.monotonic())
        assert run.status == 3 and not run.json["complete"], run
        return run

    for run in map(finish, running):
        assert "peer-lost" in run.finding_ids and run.total()["bytes"] > 0
    assert "no answer" in finish(unanswered).finding("unfinished")["message"]
    assert "allow UDP" in finish(unreached).finding("unfinished")["message"]
    assert "stalled" in finish(stalled).finding_ids
    rigs.wait_until(lambda: not vanishing.server.sessions(), "the server to be free", 3)


def test_only_loopback_is_served_unless_asked_and_then_with_a_token(ioceil, lab):
    near, far = lab(rigs.link())
    default = ioceil.start("serve", prefix=far.prefix, env=NO_TOKEN)
    default.wait_for("Listening on 127.0.0.1:7801")
    client = ("net", far.address, "--rate", "1MB/s", "--time", "100ms")
    assert "nothing listens" in ioceil(*client, prefix=near.prefix, env=NO_TOKEN, status=3).stdout
    default.stop()

    exposed = serve(ioceil, listen="0.0.0.0", prefix=far.prefix, env=NO_TOKEN).running
    token = exposed.wait_for(r"IOCEIL_TOKEN=([0-9a-f]{32})\n")[1]
    ioceil(*client, prefix=near.prefix, env=NO_TOKEN, status=2)
    ioceil(*client, prefix=near.prefix, env={"IOCEIL_TOKEN": token}, status=0)
    exposed.stop()

    opened = serve(ioceil, "--no-auth", listen=far.address, prefix=far.prefix, env=NO_TOKEN).running
    ioceil(*client, prefix=near.prefix, env=NO_TOKEN, status=0)
    assert "anyone" in opened.stderr


def test_a_stock_iperf3_server_is_enough(ioceil, lab):
    rigs.need("iperf3")
    link = Link(ioceil, lab, SLOW, own_server=False)
    lab(rigs.background(*link.far.prefix, "iperf3", "--server"))
    link.far.wait_for_port(5201)
    for arguments in (("--streams", "1,3"), ("--streams", 2, "--reverse")):
        for total in link.measure("--protocol", "iperf3", *ONE_SECOND, *arguments).totals():
            assert total["bytes_per_second"] == payload(SLOW, 0.15)
            assert (total["limit"], total["net"]["remote"]["engine"]) == ("network", "iperf3")
        link.far.wait_for_port(5201)


def test_an_iperf3_server_that_takes_one_test_is_enough(ioceil, lab):
    rigs.need("iperf3")
    link = Link(ioceil, lab, SLOW, own_server=False)
    server = lab(rigs.background(*link.far.prefix, "iperf3", "--server", "--one-off"))
    link.far.wait_for_port(5201)
    total = link.measure("--protocol", "iperf3", "--time", "500ms").total()
    assert total["bytes_per_second"] == payload(SLOW, 0.2) and server.wait(5) == 0


@pytest.mark.long
def test_a_link_that_slows_down_gives_both_rates(ioceil, lab):
    link = Link(ioceil, lab, SLOW)
    client = link.start("--streams", 1, "--time", "5s")
    time.sleep(2.5)
    link.near.shape(SLOW / 4)
    run = client.wait()
    assert run.total()["bytes_per_second"] == payload(SLOW / 4) and "step-down" in run.finding_ids
    assert run.total()["step_down"]["before_bytes_per_second"] == payload(SLOW)


@pytest.mark.long
def test_twenty_kibibyte_responses_fill_a_gigabit_link(ioceil, lab):
    total = Link(ioceil, lab, 1e9).measure("--response", "20k", "--time", "3s").total()
    assert not total["net"].get("more_load_gain", 0) > 0.1, "no larger trial showed that gain"
    assert total["ops_per_second"] == pytest.approx(5800, rel=0.03) and total["limit"] == "network"


@pytest.mark.parametrize("program, arguments, streams", [
    ("iperf", ["--server"], 2), ("nc", ["-d", "-l", "5001"], 1)])
def test_raw_counts_what_was_acknowledged(ioceil, lab, program, arguments, streams):
    rigs.need(program)
    link = Link(ioceil, lab, SLOW / 8, own_server=False)
    lab(rigs.background(*link.far.prefix, program, *arguments))
    link.far.wait_for_port(5001)
    total = link.measure("--protocol", "raw", "--streams", streams, *ONE_SECOND).total()
    assert total["bytes_per_second"] == payload(SLOW / 8, 0.15)
    assert (total["net"]["counted"], total["limit"]) == ("acknowledged", "network")


@pytest.mark.parametrize("large", ["--request", "--response"])
def test_requests_that_outlast_the_window_still_give_the_rate(ioceil, lab, large):
    run = Link(ioceil, lab, SLOW).measure(large, "2M", "--clients", 8, *ONE_SECOND,
                                          "--congestion", "cubic")
    total = run.total()
    assert total["bytes_per_second"] == payload(SLOW, 0.15) and "step_down" not in total
    assert total["ops_per_second"] == pytest.approx(total["bytes_per_second"] / 2**21, rel=0.01)
    assert "peak_ops_per_second" not in total and total["latency_ns"]["p50"] > 0.1e9
    assert "few-requests" in [finding["id"] for finding in run.json["findings"]]


def test_lost_fragments_are_named(ioceil, lab):
    link = Link(ioceil, lab, SLOW)
    link.far.drop("udp length > 1000 numgen inc mod 10 == 0")
    for block, fragmented in (("8k", True), (1200, False)):
        run = link.measure("--test", "udp", "--block", block, "--rate", "10Mbit/s",
                           "--time", "300ms")
        assert ("fragments" in run.finding("packet-loss")["advice"]) == fragmented


def test_large_requests_at_a_set_rate_keep_to_it(ioceil, lab):
    total = Link(ioceil, lab, SLOW).measure("--response", "2M", "--clients", 1, "--rate", "1/s",
                                            "--time", "1500ms").total()
    assert (total["ops_per_second"], total["limit"]) == (pytest.approx(1, rel=0.1), "none")


@pytest.mark.parametrize("bind, arguments", [
    ("198.18.0.2", ["--streams", 2]), ("second", ["--test", "udp", "--rate", "10Mbit/s"])])
def test_bind_chooses_between_two_interfaces_on_one_subnet(ioceil, lab, bind, arguments):
    near, spare, far = lab(rigs.bridge(3, SLOW))
    spare.run("ip", "link", "set", "eth0", "down", "name", "second", "netns", near.name)
    near.run("sh", "-c", "ip address add 198.18.0.2/16 dev second && ip link set second up && "
             "echo 1 >/proc/sys/net/ipv4/conf/all/arp_ignore")
    Port(near.name, "second").shape(SLOW / 4)
    serve(ioceil, listen="::", prefix=far.prefix)
    total = ioceil.json("net", far.address, "--bind", bind, *arguments, *ONE_SECOND,
                        prefix=near.prefix, env=WITH_TOKEN).total()
    local = total["net"]["local"]
    assert local["interface"] == "second"
    assert local["interface_sent_bytes"] >= local["sent_bytes"] / 2
    assert total["bytes_per_second"] < SLOW / 8 / 3
