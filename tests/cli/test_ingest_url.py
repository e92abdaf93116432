"""Uploads to nginx's WebDAV module, on loopback."""

import os
import signal
import threading
import time
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import rigs
from harness.ingest import await_empty, files_under, leftovers
from rigs.core import MIB
from rigs.mock_stores import Answer, Dav, serving
from rigs.nginx import free_port, webdav

SMALL = ("--objects", 8, "--object-size", "100k")
ENDLESS = ("--objects", 50_000, "--object-size", "1k")
NO_LOGIN = {"IOCEIL_HTTP_USER": None, "IOCEIL_HTTP_TOKEN": None, "NETRC": "/dev/null"}


@pytest.fixture
def nginx():
    with ExitStack() as built:
        yield lambda **options: built.enter_context(webdav(**options))


def statuses(server, method):
    return [status for verb, _, status in server.requests() if verb == method]


@pytest.mark.parametrize("methods", ["PUT DELETE MKCOL", "PUT DELETE"])
def test_objects_are_put_and_only_they_are_deleted(ioceil, nginx, methods):
    server = nginx(methods=methods)
    (server.files / "0").write_text("mine")
    run = ioceil.json("ingest", "--url", server.url.rstrip("/"), *SMALL)
    total = run.total("http-put", resource="app", ops=8, bytes=8 * 102_400)
    assert total["cpu"]["seconds"] >= 0
    assert statuses(server, "PUT") == ["201"] * 9  # with the trial object
    assert leftovers(server.files) == ["0"] and (server.files / "0").read_text() == "mine"


def test_several_urls_stand_side_by_side_even_if_one_is_dead(ioceil, nginx, tmp_path):
    urls = [nginx().url, f"http://127.0.0.1:{free_port()}/", nginx().url]
    run = ioceil("ingest", *(f"--url={url}" for url in urls), *SMALL, "-o", tmp_path / "out",
                 status=3)
    assert [total["target"] for total in run.totals()] == [urls[0], urls[2]]
    assert run.finding("upload-failed")["subject"] == urls[1]
    assert "OF BEST" in run.stdout and "OWN CPU" in run.stdout and "100%" in run.stdout


def test_only_successes_count(ioceil, nginx):
    server = nginx(directives="client_max_body_size 10k;")
    run = ioceil.json("ingest", "--url", server.url, "--sizes-from", "-",
                      stdin="4k\n20k\n4k\n20k\n4k\n", status=3)
    total = run.total(ops=3, bytes=3 * 4096, incomplete=True)
    assert total["ingest"]["failed_objects"] == 2
    assert "HTTP 413" in run.finding("upload-failed")["message"]
    assert not leftovers(server.files)


def test_credentials_come_from_the_environment_or_netrc(ioceil, nginx, tmp_path):
    server = nginx(login=("ada", "open-sesame"))
    netrc = tmp_path / "netrc"
    netrc.write_text("machine 127.0.0.1 login ada password open-sesame\n")
    for login in ({"IOCEIL_HTTP_USER": "ada", "IOCEIL_HTTP_PASSWORD": "open-sesame"},
                  {"NETRC": netrc}):
        run = ioceil.json("ingest", "--url", server.url, *SMALL, env=NO_LOGIN | login)
        assert run.total()["ops"] == 8 and "sesame" not in run.stdout
    run = ioceil.json("ingest", "--url", server.url, *SMALL, env=NO_LOGIN, status=3)
    assert "HTTP 401" in run.finding("upload-failed")["message"]
    assert "left-behind" not in run.finding_ids and not leftovers(server.files)


def test_nothing_is_sent_that_could_not_be_deleted(ioceil, nginx):
    server = nginx(methods="PUT MKCOL")
    run = ioceil.json("ingest", "--url", server.url, *SMALL, status=3)
    assert [file.name for file in files_under(server.files)] == ["probe"]
    assert leftovers(server.files)[0] in run.finding("left-behind")["message"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_ended_run_still_deletes(ioceil, nginx, number):
    server = nginx()
    running = ioceil.start("ingest", "--url", server.url, *ENDLESS)
    rigs.wait_until(lambda: len(files_under(server.files)) > 10, "uploads")
    os.killpg(running.pid, number)
    assert running.wait().status in (130, -signal.SIGKILL)
    await_empty(server.files)


@pytest.mark.parametrize("arguments, complaint", [
    (("--url", "http://ada:sesame@127.0.0.1/"), "netrc"),
    (("--url", "http://127.0.0.1/?key=sesame"), "collection"),
    (("--url", "ftp://127.0.0.1/"), "not an HTTP URL"),
    (("--url", "http://127.0.0.1/", "--stage", "md5"), "--stage is for the ladder"),
])
def test_bad_urls_are_refused_without_showing_secrets(ioceil, arguments, complaint):
    run = ioceil("ingest", *arguments, "--dry-run", status=2)
    assert complaint in run.stderr and "sesame" not in run.stderr + run.stdout


@pytest.mark.parametrize("status, most_puts", [(507, 5), (500, 12), (503, 50)])
def test_a_full_server_is_sent_no_more_and_emptied(ioceil, status, most_puts):
    store = Dav(capacity=5 * MIB + 1024, when_full=status)
    with serving(store) as url:
        run = ioceil.json("ingest", "--url", url, "--object-size", "1M", "--workers", 4, status=3)
    assert f"HTTP {status}" in run.finding("upload-failed")["message"]
    assert store.count("PUT") - 6 <= most_puts and not store.sizes


@pytest.mark.parametrize("size", [(), ("--object-size", "256k")])
def test_a_stated_quota_is_respected_and_deleting_is_not_timed(ioceil, size):
    store = Dav(capacity=8 * MIB, states_quota=True)
    store.meddle = lambda request: time.sleep(0.1) if request.method == "MKCOL" else None
    with serving(store) as url:
        run = ioceil.json("ingest", "--url", url, *size)
    total = run.total(ops=100)
    assert store.peak <= 4 * MIB and not store.sizes
    assert total["seconds"] < run.seconds - 0.1 * total["ingest"]["batches"]
    assert sum(total["histogram"]["count"]) == 100
    assert ("smaller-objects" in run.finding_ids) == (not size)


def test_no_more_than_512_mib_is_kept_on_a_server(ioceil):
    store = Dav()
    with serving(store) as url:
        run = ioceil.json("ingest", "--url", url, "--sizes-from", "-", stdin="8M\n" * 66)
    assert run.total(ops=66)["ingest"]["batches"] == 2
    assert store.peak <= 512 * MIB and not store.sizes


def test_workers_that_do_not_fit_shrink_the_usual_size_and_no_other(ioceil):
    plan = ("ingest", "--url", f"http://127.0.0.1:{free_port()}/", "--workers", "1,64", "--dry-run")
    assert ioceil.json(*plan).json["plans"][0]["space_bytes"] <= 512 * MIB
    assert "--objects" in ioceil(*plan, "--object-size", "50M", status=2).stderr
    ioceil(*plan, "--object-size", "50M", "--objects", 64, status=0)


def test_the_knee_is_where_the_server_has_no_more_hands(ioceil, tmp_path):
    store, hands = Dav(), threading.Semaphore(4)

    def work(request):
        with hands:
            time.sleep(0.04 if request.method == "PUT" else 0)

    store.meddle = work
    with serving(store) as url:
        run = ioceil("ingest", "--url", url, "--objects", 24, "--object-size", "1k",
                     "--workers", "2,8,24", "-o", tmp_path / "out", status=0)
    few, enough, many = run.totals()
    assert [total["workers"] for total in run.totals()] == [2, 8, 24]
    assert few["ops_per_second"] < 0.8 * enough["ops_per_second"]
    assert many["latency_ns"]["p50"] > few["latency_ns"]["p50"]
    assert [total["knee"]["workers"] for total in run.totals() if "knee" in total] in ([8], [24])
    assert "WORKERS" in run.stdout


@pytest.mark.parametrize("content", [(), ("--compressibility", "60%")])
def test_objects_are_read_back(ioceil, nginx, content):
    server = nginx()
    run = ioceil.json("ingest", "--url", server.url, "--read-back", "--sizes-from", "-", *content,
                      stdin="0\n5\n4099\n65535\n65536\n3000001\n")
    assert run.total("http-get", direction="read", ops=6)["bytes"] == run.total("http-put")["bytes"]
    assert not leftovers(server.files)


@pytest.mark.parametrize("spoil", [
    lambda bodies, path: bodies[path][:-1] + bytes([bodies[path][-1] ^ 1]),
    lambda bodies, path: bodies[path][:-1],
    lambda bodies, path: bodies[path] + b"\0",
    lambda bodies, path: bodies[path[:-1] + "2"],
], ids=["flipped", "short", "long", "another"])
def test_an_object_that_comes_back_wrong_is_found(ioceil, spoil):
    store, bodies = Dav(), {}

    def remember(request):
        if request.method != "GET":
            bodies.setdefault(request.path, request.body)
            return None
        wrong = request.path.endswith("-3")
        return Answer(200, spoil(bodies, request.path) if wrong else bodies[request.path])

    store.meddle = remember
    with serving(store) as url:
        run = ioceil.json("ingest", "--url", url, *SMALL, "--read-back", status=3)
    assert run.total("http-get", ops=7)["ingest"]["corrupt_objects"] == 1
    assert "data-mismatch" in run.finding_ids


def test_a_process_that_is_not_the_server_explains_nothing(ioceil, nginx):
    with rigs.background("sleep", 60) as bystander:
        run = ioceil.json("ingest", "--url", nginx().url, *SMALL, "--pid", bystander.pid, status=3)
    assert run.total("http-put")["ops"] == 8 and "--pid" in run.finding("unfinished")["message"]
    assert not run.json.get("verdicts") and not run.measurements(resource="ingest")


class LinkedDataStore(BaseHTTPRequestHandler):
    """Like Fedora, it has no MKCOL and leaves tombstones. It also wants Digest, unchecked."""

    protocol_version = "HTTP/1.1"

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        held, status = self.server.held, 204
        if not self.headers.get("Authorization", "").startswith("Digest"):
            status = 401
        elif self.command == "MKCOL":
            status = 405
        elif self.command == "PUT":
            held.add(self.path)
            self.server.bodies.append(body)
        elif self.path.endswith("/fcr:tombstone"):
            held.remove(self.path.removesuffix("/fcr:tombstone"))
        self.send_response(status)
        self.send_header("WWW-Authenticate", 'Digest realm="store", nonce="1"')
        self.send_header("Link", '<http://www.w3.org/ns/ldp#NonRDFSource>;rel="type"')
        self.send_header("Content-Length", "0")
        self.end_headers()

    do_MKCOL = do_PUT = do_DELETE = answer


def test_a_linked_data_store_is_left_without_tombstones(ioceil):
    with ThreadingHTTPServer(("127.0.0.1", 0), LinkedDataStore) as server:
        server.held, server.bodies = set(), []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        ioceil.json("ingest", "--url", f"http://127.0.0.1:{server.server_port}/rest", *SMALL,
                    env=NO_LOGIN | {"IOCEIL_HTTP_USER": "ada", "IOCEIL_HTTP_PASSWORD": "x"})
        server.shutdown()
    assert [len(body) for body in set(server.bodies[1:])] == [102_400] * 8
    assert not server.held
