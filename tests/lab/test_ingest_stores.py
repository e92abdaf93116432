"""Uploads to real S3 stores of two makes."""

import os
import signal
from contextlib import ExitStack

import pytest

import rigs
from harness.ingest import s3_environment
from rigs.mock_stores import BUCKET
from rigs.s3_stores import PROGRAMS, s3_store

pytestmark = pytest.mark.long

LINK = 10e6
URL = f"s3://{BUCKET}/a b+c&d=e/<é>%20?#~'"
SMALL = ("--objects", 200, "--object-size", "256k", "--workers", 8)
IN_PARTS = ("--objects", 8, "--object-size", "17M")
FEW = ("--objects", 8, "--object-size", "10k")


@pytest.fixture(scope="module", params=PROGRAMS)
def site(request):
    with ExitStack() as built:
        near, far = built.enter_context(rigs.link(LINK * 8 / rigs.TCP_PAYLOAD_SHARE))
        yield near, built.enter_context(s3_store(request.param, far))


def ingest(ioceil, site, *arguments, url=URL, status=0, prefix=(), **variables):
    near, store = site
    return ioceil.json("ingest", "--url", url, *arguments, status=status,
                       prefix=[*near.prefix, *prefix], env=s3_environment(store.url, **variables))


def is_as_it_was(store):
    return (store.keys() == ["theirs"] and not store.keys("uploads")
            and not list(store.data.rglob("multipart/*/*/*")))


@pytest.mark.parametrize("workload", [SMALL, IN_PARTS], ids=["small", "in parts"])
def test_a_shaped_link_is_recovered(ioceil, site, workload):
    run = ingest(ioceil, site, *workload, "--read-back")
    assert [total["bytes_per_second"] for total in run.totals()] == pytest.approx([LINK] * 2,
                                                                                  rel=0.05)
    assert is_as_it_was(site[1])


@pytest.mark.parametrize("fault, remedy", [
    ({"AWS_SECRET_ACCESS_KEY": "wrong"}, "AWS_SECRET_ACCESS_KEY"),
    ({"AWS_ACCESS_KEY_ID": "wrong"}, "AWS_ACCESS_KEY_ID"),
    ({"url": "s3://missing"}, "Create the bucket"),
    ({"prefix": ["faketime", "--exclude-monotonic", "-f", "-2h"]}, "Set the clock"),
])
def test_each_mistake_gets_its_remedy(ioceil, site, fault, remedy):
    rigs.need("faketime")
    run = ingest(ioceil, site, *FEW, status=3, **fault)
    assert remedy in run.finding("upload-failed")["message"]
    assert "left-behind" not in run.finding_ids


def test_versions_are_removed(ioceil, site):
    site[1].keep_versions()
    assert "left-behind" not in ingest(ioceil, site, *FEW).finding_ids
    assert is_as_it_was(site[1])


def test_a_killed_run_leaves_no_version_or_upload(ioceil, site):
    near, store = site
    store.keep_versions()
    running = ioceil.start("ingest", "--url", URL, "--objects", 8, "--object-size", "17M",
                           "--workers", 2, prefix=near.prefix, env=s3_environment(store.url))
    rigs.wait_until(lambda: sum(key[-1].isdigit() for key in store.keys()) >= 2, "objects", 30)
    os.killpg(running.pid, signal.SIGKILL)
    running.wait()
    rigs.wait_until(lambda: is_as_it_was(store), "the clean-up", 30)
