"""`ioceil compare` on results whose right answer can be worked out by hand."""

import json
import math

import pytest
from harness.results import latencies, measurement, result, save, words


@pytest.fixture
def compare(ioceil, tmp_path):
    """Compares two sides. A side is a result, a measurement, or a list with one for each file."""
    def files(name, side):
        runs = side if isinstance(side, list) else [side]
        return [save(tmp_path / f"{name}{i}.json", run if "format" in run else result(run))
                for i, run in enumerate(runs)]

    def run(old, new, *options, status=0):
        return ioceil("compare", *files("old", old), "vs", *files("new", new), *options, "-o",
                      tmp_path / "compared.json", status=status)
    return run


def in_rounds(**fields):
    made = measurement(**fields)
    return {**made, "rounds": [made["bytes_per_second"]] * 5}


def changes(run):
    return run.json["comparison"]["changes"]


def outcomes(run):
    return {change["label"]: change["outcome"] for change in changes(run)}


def differences(run):
    return {entry["what"]: (entry.get("old") or entry.get("old_names"),
                            entry.get("new") or entry.get("new_names"))
            for entry in run.json["comparison"]["differences"]}


@pytest.mark.parametrize("new, margin, options, outcome, status", [
    (90e6, 0.01, [], "worse", 1),
    (96e6, 0.01, [], "worse", 0),
    (95e6, 0.01, [], "worse", 0),
    (96e6, 0.01, ["--tolerance", "2%"], "worse", 1),
    (97e6, 0.01, ["--tolerance", "0"], "worse", 1),
    (90e6, 0.01, ["--tolerance", "15"], "worse", 0),
    (90e6, 0.15, [], "within-noise", 0),
    (100.5e6, 0.0001, [], "within-noise", 0),
    (120e6, 0.01, [], "better", 0),
    (0, 0.01, [], "worse", 1),
    (80e6, None, [], "worse", 1),
    (98e6, None, [], "within-tolerance", 0),
])
def test_a_regression_is_beyond_both_noise_and_tolerance(compare, new, margin, options, outcome,
                                                         status):
    run = compare(measurement(margin=margin), measurement(rate=new, margin=margin), *options,
                  status=status)
    [change] = changes(run)
    assert change["outcome"] == outcome
    assert change["change"] == pytest.approx(new / 100e6 - 1)
    assert ("regression" in run.finding_ids) == bool(status)
    assert ("single-run" if margin else "unknown-noise") in run.finding_ids


def test_the_table_shows_the_change_with_its_interval(compare):
    run = compare(in_rounds(margin=0.03), in_rounds(rate=80e6, margin=0.04), status=1)
    assert "seq-write 100 MB/s 80.0 MB/s -20% -24% to -16% regression" in words(run.stdout)
    assert "one run on each side" in words(run.stdout)


def test_a_bar_from_one_window_counts_for_less_than_one_from_rounds(compare):
    compare(in_rounds(margin=0.05), in_rounds(rate=90e6, margin=0.05), status=1)
    compare(measurement(margin=0.05), measurement(rate=90e6, margin=0.05), status=0)


def test_the_more_figures_are_judged_the_wider_each_interval(compare):
    def side(first_rate):
        return result(*(in_rounds(rate=100e6 if i else first_rate, margin=0.06, target=f"/{i}")
                        for i in range(10)))
    compare(in_rounds(margin=0.06), in_rounds(rate=90e6, margin=0.06), status=1)
    compare(side(100e6), side(90e6), status=0)
    compare(side(100e6), side(85e6), status=1)


@pytest.mark.parametrize("margin, status", [(0.08, 0), (0.01, 1)], ids=["by luck", "at a limit"])
def test_a_steady_figure_on_a_disk_that_wanders(compare, margin, status):
    def side(rate, others_target):
        return result(in_rounds(rate=rate, margin=margin),
                      *(in_rounds(test=test, margin=0.2, target=others_target)
                        for test in ("seq-read", "rand-read", "rand-write")))
    target = measurement()["target"]
    compare(side(100e6, target), side(80e6, target), status=status)
    compare(side(100e6, "/another"), side(80e6, "/another"), status=1)


def test_rounds_on_a_busy_machine_may_all_be_low(compare):
    calm, busy = ({"cpu": {"steal_share": share}, "margin": 0.1} for share in (0.01, 0.2))
    compare(in_rounds(**calm), in_rounds(rate=82e6, **calm), status=1)
    compare(in_rounds(**calm), in_rounds(rate=82e6, **busy), status=0)
    compare(in_rounds(**busy), in_rounds(rate=82e6, **calm), status=1)


@pytest.mark.parametrize("rate, margin, reference, model, status", [
    (60e6, 0.1, 1.6, "EPYC", 0),
    (40e6, 0.1, 1.6, "EPYC", 1),
    (60e6, 0.1, 1.0, "EPYC", 1),
    (60e6, 0.1, 1.6, "Atom", 1),
    (90e6, 0.005, 1.6, "EPYC", 1),
], ids=["with the CPU", "beyond it", "alone", "on another CPU", "at a limit"])
def test_a_loss_when_the_cpus_were_slower(compare, rate, margin, reference, model, status):
    def side(rate, reference, model):
        return result(in_rounds(rate=rate, margin=margin, cpu={"reference_ns": reference}),
                      machines=[{"cpu_model": model}])
    run = compare(side(100e6, 1.0, "EPYC"), side(rate, reference, model), status=status)
    assert ("slower-cpu" in run.finding_ids) == (status == 0)


def test_several_runs_give_students_interval(compare):
    old, new = [100e6, 120e6, 85e6], [90e6, 105e6, 75e6]
    run = compare([measurement(rate=r) for r in old], [measurement(rate=r) for r in new])
    logs = [[math.log(rate) for rate in side] for side in (old, new)]
    means = [sum(side) / 3 for side in logs]
    variance = sum((x - mean) ** 2 for side, mean in zip(logs, means) for x in side) / 4
    half = 2.7764451 * math.sqrt(variance * 2 / 3)
    [change] = changes(run)
    assert change["low"] == pytest.approx(math.expm1(means[1] - means[0] - half))
    assert change["high"] == pytest.approx(math.expm1(means[1] - means[0] + half))
    assert (change["noise"], change["outcome"]) == ("between-runs", "within-noise")
    assert "single-run" not in run.finding_ids


def test_one_run_is_held_against_the_spread_of_several(compare):
    baseline = [measurement(rate=rate) for rate in (100e6, 110e6, 92e6, 104e6)]
    compare(baseline, measurement(rate=88e6), status=0)
    compare(baseline, measurement(rate=60e6), status=1)


def test_matching_is_by_what_was_measured_and_not_by_order(compare):
    old = result(measurement(target="/a"), measurement(target="/b", rate=10e6),
                 measurement("rand-read", target="/a"),
                 measurement(target="/a", rate=1, scope="step", stage="search"))
    new = result(measurement(target="/c"), measurement(target="/b", rate=10e6),
                 measurement(target="/a"))
    run = compare(old, new)
    assert outcomes(run) == {"/a, seq-write": "within-noise", "/b, seq-write": "within-noise",
                             "/a, rand-read": "only-old", "/c, seq-write": "only-new"}
    assert "On one side only" in run.stdout


def test_searched_parameters_do_not_stop_a_match(compare):
    searched = ["depth", "block_bytes"]
    run = compare(measurement(searched=searched),
                  measurement(depth=32, block_bytes=1 << 18, searched=searched))
    assert outcomes(run) == {"seq-write": "within-noise"}
    assert differences(run) == {"block size": (["1 MiB"], ["256 KiB"]), "depth": (["8"], ["32"])}


def test_a_sweep_matches_value_by_value(compare):
    old = result(*(measurement(depth=depth, rate=depth * 1e6) for depth in (1, 4)))
    new = result(*(measurement(depth=depth, rate=depth * 1e6) for depth in (2, 1)))
    assert outcomes(compare(old, new)) == {"seq-write, depth 1": "within-noise",
                                           "seq-write, depth 4": "only-old",
                                           "seq-write, depth 2": "only-new"}


@pytest.mark.parametrize("other", [{"block_bytes": 4096}, {"disk": {"buffered": True}},
                                   {"offered_ops_per_second": 10}, {"test": "seq-read"}])
def test_different_work_is_not_compared(compare, other):
    run = compare(measurement(), measurement(rate=1e6, **other), status=3)
    assert "no measurement in common" in run.finding("undecided")["message"]


def test_what_else_differed_is_listed(compare):
    def side(host, kernel, options, scheduler, **fields):
        machine = {"host": host, "kernel": kernel,
                   "mounts": [{"path": "/", "type": "xfs"},
                              {"path": "/mnt", "type": "ext4", "options": options,
                               "disks": ["vdb"]}],
                   "devices": [{"name": "vdb", "scheduler": scheduler}]}
        return result(measurement(host=host, **fields), machines=[machine])

    run = compare(side("a", "6.1.0", "rw,relatime", "none", target="/mnt/x"),
                  side("b", "6.8.0", "rw,noatime", "bfq", target="/mnt/y", engine="sync"))
    assert differences(run) == {
        "host": (["a"], ["b"]), "kernel": (["6.1.0"], ["6.8.0"]),
        "target": (["/mnt/x"], ["/mnt/y"]), "engine": (["io_uring"], ["sync"]),
        "mount options": (["relatime"], ["noatime"]), "scheduler": (["none"], ["bfq"])}
    assert "scheduler none bfq" in words(run.stdout)


def test_a_worse_tail_is_a_regression_where_latency_is_the_point(compare):
    quick = latencies((100_000, 9700), (200_000, 300))
    slow = latencies((100_000, 9700), (5_000_000, 300))
    run = compare(measurement("commit", **quick), measurement("commit", **slow), status=1)
    assert outcomes(run) == {"commit": "within-noise", "commit, p50": "within-noise",
                             "commit, p99": "worse"}
    compare(measurement("rand-read", **quick), measurement("rand-read", **slow), status=0)


def test_a_tail_that_wandered_between_rounds_is_given_room(compare):
    def commits(p99, *rounds):
        return in_rounds(test="commit", rounds_p99_ns=rounds,
                         **latencies((100_000, 9700), (p99, 300)))
    old = commits(400_000, *[400_000] * 5)
    compare(old, commits(700_000, *[700_000] * 5), status=1)
    compare(old, commits(700_000, 350_000, 400_000, 1_200_000, 380_000, 900_000), status=0)


def test_a_tail_that_rests_on_a_few_operations_is_within_noise(compare):
    run = compare(measurement("commit", **latencies((100_000, 9910), (5_000_000, 90))),
                  measurement("commit", **latencies((100_000, 9890), (5_000_000, 110))))
    assert outcomes(run)["commit, p99"] == "within-noise"


def test_a_new_run_that_broke_off_does_not_pass(compare):
    both = [measurement(), measurement("seq-read")]
    broken = result(both[0], {**both[1], "incomplete": True}, complete=False)
    undecided = compare(result(*both), broken, status=3).finding("undecided")
    assert "did not finish" in undecided["message"]
    assert "incomplete-baseline" in compare(broken, result(*both)).finding_ids


def test_a_suspect_figure_is_compared_with_a_warning(compare):
    sound = result(measurement())
    assert "suspect-figure" in compare(sound, result(measurement(trust="suspect"))).finding_ids
    assert "suspect-figure" not in compare(sound, sound).finding_ids


def test_directories_and_standard_input_are_sides(ioceil, tmp_path):
    for i, rate in enumerate((100e6, 101e6, 99e6)):
        save(tmp_path / f"{i}.json", result(measurement(rate=rate)))
    (tmp_path / "report.html").write_text("<html>")
    run = ioceil.json("compare", tmp_path, "-", stdin=json.dumps(result(measurement(rate=50e6))),
                      status=1)
    assert changes(run)[0]["old_runs"] == [100e6, 101e6, 99e6]


def test_imported_files_are_compared(ioceil, tmp_path):
    for name, seconds in (("old", (10.0, 10.2, 9.9)), ("new", (20.1, 19.8, 20.0))):
        (tmp_path / name).write_text("".join(
            "$ dd if=/dev/zero of=/mnt/x bs=1M count=1000 oflag=direct\n"
            "1000+0 records in\n1000+0 records out\n"
            f"1048576000 bytes (1.0 GB, 1000 MiB) copied, {s} s, {1048.576 / s:.3g} MB/s\n"
            for s in seconds))
    [change] = changes(ioceil.json("compare", tmp_path / "old", tmp_path / "new", status=1))
    assert change["change"] == pytest.approx(-0.5, abs=0.01)
    assert change["noise"] == "between-runs"


@pytest.mark.parametrize("second, warned", [("warm", True), ("cold", False)])
def test_repeats_with_different_notes_are_pointed_out(ioceil, tmp_path, second, warned):
    for name in ("old.csv", "new.csv"):
        (tmp_path / name).write_text(f"bytes,seconds,note\n1 GB,10,cold\n1 GB,2,{second}\n")
    run = ioceil.json("compare", tmp_path / "old.csv", tmp_path / "new.csv", status=0)
    assert ("unlike-repeats" in [each["id"] for each in run.json.get("findings", [])]) == warned


def test_runs_without_names_match_by_their_workload(ioceil, tmp_path):
    for name, slow in (("old.csv", 10), ("new.csv", 20)):
        (tmp_path / name).write_text(f"objects,object size,seconds\n100,1 MB,10\n9,1 GB,{slow}\n")
    run = ioceil.json("compare", tmp_path / "old.csv", tmp_path / "new.csv", status=1)
    assert [change["change"] for change in changes(run)] == pytest.approx([0, -0.5])


@pytest.mark.parametrize("arguments, message", [
    (["a.json"], "an old and a new file"),
    (["a.json", "vs"], "an old and a new file"),
    (["a.json", "a.json", "a.json"], "Put vs between"),
    (["a.json", "a.json", "vs", "a.json"], "named twice"),
    (["a.json", "missing.json"], "missing.json"),
    (["a.json", "empty.json"], "holds no measurements"),
    (["-", "-"], "only once"),
    (["a.json", "a.json", "--tolerance", "much"], "--tolerance"),
    (["a.json", "a.json", "-o", "./a.json"], "would overwrite"),
])
def test_bad_requests_are_refused(ioceil, tmp_path, arguments, message):
    save(tmp_path / "a.json", result(measurement()))
    save(tmp_path / "empty.json", result(command="topo"))
    assert message in ioceil("compare", *arguments, cwd=tmp_path, status=2).stderr


def test_the_new_run_does_not_count_as_an_old_one_too(ioceil, tmp_path):
    for name, rate in (("1", 100e6), ("2", 101e6), ("new", 50e6)):
        save(tmp_path / f"{name}.json", result(measurement(rate=rate)))
    run = ioceil.json("compare", tmp_path, "new.json", cwd=tmp_path, status=1)
    assert len(run.json["comparison"]["old_files"]) == 2


@pytest.mark.parametrize("words", [["compare", "runs", "b.json", "-o"],
                                   ["report", "runs", "--save"]])
def test_a_file_in_a_directory_of_inputs_is_not_overwritten(ioceil, tmp_path, words):
    (tmp_path / "runs").mkdir()
    before = save(tmp_path / "runs/a.json", result(measurement())).read_text()
    save(tmp_path / "b.json", result(measurement()))
    assert "would overwrite" in ioceil(*words, "runs/a.json", cwd=tmp_path, status=2).stderr
    assert (tmp_path / "runs/a.json").read_text() == before


def test_a_csv_report_beside_the_results_is_not_one(ioceil, tmp_path):
    old = save(tmp_path / "a.json", result(measurement()))
    ioceil("report", old, "--save", tmp_path / "a.csv", status=0)
    assert len(ioceil.json("compare", tmp_path, old).json["comparison"]["old_files"]) == 1


def test_ingests_of_unlike_data_say_so(ioceil, tmp_path):
    files = [save(tmp_path / f"{share}.json", result(
        measurement(resource="ingest", test="ingest", ingest={"compressibility": share})))
        for share in (0.1, 0.897)]
    assert "gzip can remove" in ioceil("compare", *files, status=0).stdout


def test_counts_that_differ_are_whole_numbers(ioceil, tmp_path):
    files = [save(tmp_path / f"{count}.json", result(measurement(), machines=[{"threads": count}]))
             for count in (2, 4)]
    [difference] = ioceil.json("compare", *files).json["comparison"]["differences"]
    assert (difference["old"], difference["new"]) == (["2"], ["4"])
