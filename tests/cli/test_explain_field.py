"""The rules on saved recordings of the real programs in tests/lab/rigs/field."""

import json
import re

import pytest
from harness import PROJECT
from rigs.field.situations import SITUATIONS

SAVED = PROJECT / "tests/fixtures/recordings"
RULES = {
    "etcd-sampled": "commits", "postgres-traced": "commits", "java-journal-traced": "commits",
    "redis-sampled": "commits", "tar-sync-mount-traced": "commits", "hot-row-traced": "lock",
    "idle-traced": "awaits-requests", "idle-sampled": "awaits-requests",
    "pgbench-far-traced": "round-trips", "postgres-far-sampled": "round-trips",
    "rclone-far-traced": "round-trips", "nagle-sampled": "nagle",
    "index-memory-traced": "evicted", "mapped-memory-sampled": "evicted",
    "git-clone-traced": "names", "rsync-scan-sampled": "names", "read-ahead-traced": "read-ahead",
    "one-request-sampled": "too-few-in-flight", "restic-sampled": "disk-full",
    "io-uring-traced": "disk-waits", "nginx-link-traced": "path-full",
    "throttled-read-sampled": "limit-reached", "phases-sampled": "link-full",
    "xz-sampled": "cpu-full",
}


@pytest.mark.parametrize("name", RULES)
def test_cause_rule_and_budget(ioceil, name):
    situation = SITUATIONS[name.rpartition("-")[0]]
    verdict = ioceil.json("explain", SAVED / f"{name}.json", *situation.given).verdict
    assert (verdict["cause"], verdict["gap"]["rule"]) == (situation.cause, RULES[name])
    assert sum(part["share"] for part in verdict["budget"]) == pytest.approx(1)
    assert verdict["advice"]
    if situation.names != "sync-mount":  # a finding, which watching makes
        assert situation.names in " ".join(verdict["advice"])
    if situation.phases:
        assert tuple(phase["cause"] for phase in verdict["phases"]) == situation.phases


def test_samples_do_not_take_a_hot_row_for_idleness(ioceil):
    verdict = ioceil.json("explain", SAVED / "hot-row-sampled.json").verdict
    assert (verdict["cause"], verdict["gap"]["rule"]) == ("unknown", "awaits-requests")


def test_a_pool_queues_behind_its_journal(ioceil):
    saved = SAVED / "java-journal-traced.json"
    recording = json.loads(saved.read_text())["recordings"][0]
    verdict = ioceil.json("explain", saved).verdict
    commits = verdict["budget"][0]
    assert commits["where"].endswith("/journal") and commits["waiting_threads"] == "pool-1-thread"
    assert 1 < commits["waiters"] <= 64
    assert verdict["gap"]["unit"] == "commits"
    assert verdict["gap"]["ops_per_second"] == pytest.approx(
        recording["tracing"]["commits"] / recording["seconds"])
    assert 1 < verdict["gap"]["write_amplification"] < 3


def test_the_page_draws_the_budget_over_time(ioceil, tmp_path):
    ioceil("explain", SAVED / "phases-sampled.json", "--html", tmp_path / "page.html", status=0)
    page = (tmp_path / "page.html").read_text()
    assert "Where the time goes" in page and "What a change would gain" in page
    lanes = re.findall(r'class="area s\d" d="M\d+ (\d+)[^"]*V(\d+)"', page)
    assert len(lanes) == page.count('class="area ') > 1
    assert all(start == end for start, end in lanes)
