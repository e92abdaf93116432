"""Uploads to a mock of S3 that checks signatures. tests/lab/test_ingest_stores.py has real ones."""

import itertools
import os
import signal
import threading
from contextlib import ExitStack

import pytest

import rigs
from harness.ingest import s3_environment
from rigs.core import MIB
from rigs.mock_stores import BUCKET, KEY_ID, REGION, S3, SECRET, Answer, document, s3_error, serving

AWKWARD = "a b+c&d=e/<é>%20?#~'"
URL = f"s3://{BUCKET}/{AWKWARD}"
SMALL = ("--objects", 20, "--object-size", "10k")
IN_PARTS = ("--objects", 2, "--object-size", 16 * MIB + 1)


@pytest.fixture
def s3():
    with ExitStack() as built:
        def start(**options):
            store = S3(**options)
            built.enter_context(serving(store))
            store.add(f"{AWKWARD}/theirs", b"kept")
            return store
        yield start


def ingest(ioceil, store, *arguments, url=URL, status=0, **variables):
    return ioceil.json("ingest", "--url", url, *arguments, status=status,
                       env=s3_environment(store.url, **variables))


def is_as_it_was(store):
    with store.lock:
        return list(store.versions.values()) == [b"kept"] and not store.uploads


def is_object(request, method="PUT"):
    return request.method == method and request.path[-1].isdigit()


@pytest.mark.parametrize("versioned", [False, True])
@pytest.mark.parametrize("workload, part_bytes", [(SMALL, None), (IN_PARTS, 16 * MIB)])
def test_objects_go_up_come_back_and_are_removed(ioceil, s3, versioned, workload, part_bytes):
    store = s3(versioned=versioned)
    run = ingest(ioceil, store, *workload, "--read-back")
    puts, gets = run.total("http-put"), run.total("http-get")
    assert puts["ops"] == gets["ops"] == workload[1] and puts["bytes"] == gets["bytes"]
    assert (puts["ingest"]["protocol"], puts["ingest"].get("part_bytes")) == ("s3", part_bytes)
    assert 0 < gets["ingest"]["first_byte_ns"]["p50"] <= 1.02 * gets["latency_ns"]["p50"]
    assert all(path.startswith(f"/{BUCKET}/{AWKWARD}/ioceil-")
               for method, path in store.requests if method == "PUT")
    assert is_as_it_was(store) and SECRET not in run.stdout + run.stderr


def test_throttling_and_retries_are_counted_and_shown(ioceil, s3, tmp_path):
    store = s3()
    answers = iter([None, s3_error(503, "SlowDown"), None, s3_error(429, "Busy"), None,
                    s3_error(500, "InternalError")])
    store.meddle = lambda request: next(answers, None) if is_object(request) else None
    run = ioceil("ingest", "--url", URL, *SMALL, "-o", tmp_path / "out", status=0,
                 env=s3_environment(store.url))
    detail = run.total(ops=20)["ingest"]
    assert (detail["throttled_requests"], detail["retries"], detail["failed_objects"]) == (2, 3, 0)
    assert "server-throttled" in run.finding_ids and "RETRIES" in run.stdout


def test_an_error_inside_a_200_is_no_success(ioceil, s3):
    store = s3()
    store.meddle = lambda request: (Answer(200, b"  <Error><Code>InternalError</Code></Error>")
                                    if request.method == "POST" and "uploadId" in request.query
                                    else None)
    run = ingest(ioceil, store, *IN_PARTS, status=3)
    assert run.total()["ingest"]["failed_objects"] == 2 and is_as_it_was(store)


@pytest.mark.parametrize("fault, remedy", [
    ({"AWS_SECRET_ACCESS_KEY": "wrong"}, "AWS_SECRET_ACCESS_KEY"),
    ({"AWS_ACCESS_KEY_ID": "wrong"}, "AWS_ACCESS_KEY_ID"),
    ({"AWS_SESSION_TOKEN": "stale"}, "AWS_SESSION_TOKEN"),
    ({"AWS_REGION": "lab-south-2"}, f"{REGION}. Set AWS_REGION"),
    ({"url": "s3://missing"}, "Create the bucket"),
    ({}, "ahead of this machine's. Set the clock"),
])
def test_each_mistake_gets_its_remedy(ioceil, s3, fault, remedy):
    store = s3()
    store.clock_offset = 0 if fault else 3600
    run = ingest(ioceil, store, *SMALL, status=3, **fault)
    assert remedy in run.finding("upload-failed")["message"]
    assert run.finding_ids == {"upload-failed"} and store.count("PUT") == ("url" not in fault)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_profile_gives_the_keys_token_and_region(ioceil, s3, tmp_path, encoding):
    token = "t" * 1200 + "=="
    store = s3(session_token=token)
    (tmp_path / "credentials").write_text(
        f"[lab]\n# mine\nAWS_ACCESS_KEY_ID={KEY_ID}\n  aws_secret_access_key = {SECRET} \n"
        f"aws_session_token = {token}\n\n[default]\naws_access_key_id = other\n",
        encoding, newline="\r\n")
    (tmp_path / "config").write_text(f"[default]\nregion = other\n[profile lab]\ns3 =\n"
                                     f"  region = nested\nregion = {REGION}\n")
    ingest(ioceil, store, *SMALL, AWS_PROFILE="lab", AWS_REGION=None, AWS_ACCESS_KEY_ID=None,
           AWS_SECRET_ACCESS_KEY=None, AWS_CONFIG_FILE=tmp_path / "config",
           AWS_SHARED_CREDENTIALS_FILE=tmp_path / "credentials")


@pytest.mark.parametrize("config", [
    "[default]\nendpoint_url = {}\n",
    "[default]\nservices = own\n[services own]\nsts =\n  endpoint_url = http://127.0.0.1:1\n"
    "s3 =\n  endpoint_url = {}\n",
])
def test_a_dry_run_names_the_endpoint_and_contacts_nothing(ioceil, s3, tmp_path, config):
    store = s3()
    (tmp_path / "config").write_text(config.format(store.url))
    run = ingest(ioceil, store, "--dry-run", AWS_ENDPOINT_URL=None,
                 AWS_CONFIG_FILE=tmp_path / "config")
    assert f"{store.url}{BUCKET}" in run.json["plans"][0]["action"] and not store.requests


@pytest.mark.parametrize("fault, complaint", [
    ({"AWS_SECRET_ACCESS_KEY": None}, "~/.aws/credentials"),
    ({"AWS_ACCESS_KEY_ID": "key\r\nX-Other: 1"}, "stray character"),
    ({"url": "s3://key:ses/ame@archive/"}, "s3://BUCKET/PREFIX"),
    ({"url": "s3://"}, "s3://BUCKET/PREFIX"),
    ({"url": f"s3://{BUCKET}/a/../../other"}, "prefix"),
])
def test_what_cannot_work_is_refused_before_any_request(ioceil, s3, fault, complaint):
    store = s3()
    run = ingest(ioceil, store, *SMALL, status=2, **fault)
    assert complaint in run.stderr and "ses/ame" not in run.stderr + run.stdout
    assert not store.requests


@pytest.mark.parametrize("profile, status", [("lab", 0), ("lba", 2)])
def test_a_misspelt_profile_does_not_lead_to_aws(ioceil, s3, tmp_path, profile, status):
    store = s3()
    (tmp_path / "config").write_text(f"[profile lab]\nendpoint_url = {store.url}\n")
    run = ioceil("ingest", "--url", URL, "--dry-run", status=status, env=s3_environment(
        store.url, AWS_ENDPOINT_URL=None, AWS_PROFILE=profile, AWS_CONFIG_FILE=tmp_path / "config"))
    assert "amazonaws" not in run.stdout


def test_a_stores_own_words_are_redacted(ioceil, s3, tmp_path):
    store = s3()
    store.meddle = lambda request: Answer(403, (
        b'<Error><Code>AccessDenied</Code><Message>Not on "arn:aws:s3:::x" (denied): '
        b"arn:aws:iam::210987654321:user/annika</Message></Error>"))
    saved = tmp_path / "r.json"
    ioceil("ingest", "--url", URL, *SMALL, "-o", saved, status=3, env=s3_environment(store.url))
    redacted = ioceil("report", saved, "--redact", "--json", status=0).stdout
    for private in ("210987654321", "annika"):
        assert private in saved.read_text() and private not in redacted
    assert "AccessDenied" in redacted and "Check the keys" in redacted


def test_a_store_that_deletes_one_key_at_a_time_is_emptied(ioceil, s3):
    store = s3()
    store.meddle = lambda request: None if request.method in ("PUT", "DELETE") else Answer(501)
    assert not ingest(ioceil, store, *SMALL).finding_ids - {"client-bound"}
    assert is_as_it_was(store)


@pytest.mark.parametrize("denied, workload", [("versionId", SMALL), ("uploadId", IN_PARTS)])
def test_nothing_is_sent_that_could_not_be_removed(ioceil, s3, denied, workload):
    store = s3(versioned=True)
    store.meddle = lambda request: (s3_error(403, "AccessDenied") if denied in request.query
                                    else None)
    run = ingest(ioceil, store, *workload, status=3)
    assert store.count("PUT") == 1 and "left-behind" in run.finding_ids


def test_keys_that_are_not_its_own_survive_a_listing_that_names_them(ioceil, s3):
    store = s3(versioned=True)

    def ignore_prefix(request):
        if "versions" in request.query:
            return document("ListVersionsResult", "".join(
                f"<Version><Key><![CDATA[{key}]]></Key><VersionId>{version}</VersionId></Version>"
                for key, version in store.versions))
        return None

    store.meddle = ignore_prefix
    ingest(ioceil, store, *SMALL)
    assert is_as_it_was(store)


@pytest.mark.parametrize("moment", ["uploads", "partNumber", "whole"])
def test_a_killed_run_leaves_no_object_version_or_upload(ioceil, s3, moment):
    """The store acts on the request that is in flight only after the kill."""
    store = s3(versioned=True)
    reached, killed, served = threading.Event(), threading.Event(), threading.Event()
    seen = itertools.count()

    def hold(request):
        matches = is_object(request) if moment == "whole" else moment in request.query
        if not (matches and request.path[-1].isdigit() and next(seen) == 1):
            return None
        reached.set()
        killed.wait(20)
        with store.lock:
            answer = store.serve(request)
        served.set()
        return answer

    store.meddle = hold
    running = ioceil.start("ingest", "--url", URL, *(SMALL if moment == "whole" else IN_PARTS),
                           env=s3_environment(store.url))
    assert reached.wait(20)
    os.killpg(running.pid, signal.SIGKILL)
    running.wait()
    threading.Timer(1 if moment == "whole" else 0, killed.set).start()
    assert served.wait(20)
    rigs.wait_until(lambda: is_as_it_was(store), "the clean-up")
    rigs.wait_until(lambda: store.connections == 0, "the clean-up process to end")
