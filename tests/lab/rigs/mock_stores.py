"""Repositories in a thread of the test, on loopback: S3, and WebDAV with a quota or a small disk.

The S3 store checks each signature from the specification, and keeps versions and uploads.
"""

import base64
import hashlib
import hmac
import re
import secrets
import threading
import time
from calendar import timegm
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote, unquote
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from .core import MIB, rig

KEY_ID, SECRET, REGION, BUCKET = "labkey", "lab/secret+key", "lab-north-1", "archive"
PAGE = 7  # entries in a listing, so that it takes several


@dataclass
class Request:
    method: str
    path: str  # decoded
    query: dict[str, str]
    headers: dict[str, str]
    body: bytes


@dataclass
class Answer:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)


class Store:
    """`meddle` may answer a request in the store's place, or wait before letting it through."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.requests: list[tuple[str, str]] = []
        self.meddle: Callable[[Request], Answer | None] = lambda _request: None
        self.clock_offset = 0.0
        self.connections = 0
        self.url = ""

    def serve(self, request: Request) -> Answer:
        raise NotImplementedError

    def count(self, method: str) -> int:
        return sum(verb == method for verb, _ in self.requests)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    store: Store

    def handle(self) -> None:
        with self.store.lock:
            self.store.connections += 1
        with suppress(ConnectionError):
            super().handle()
        with self.store.lock:
            self.store.connections -= 1

    def date_time_string(self, timestamp: float | None = None) -> str:
        return formatdate(time.time() + self.store.clock_offset, usegmt=True)

    def log_message(self, *_arguments: object) -> None:
        pass

    def answer(self) -> None:
        length = int(self.headers.get("Content-Length", 0))
        path, _, query = self.path.partition("?")
        request = Request(self.command, unquote(path), dict(parse_qsl(query, True)),
                          {name.lower(): value for name, value in self.headers.items()},
                          self.rfile.read(length))
        if len(request.body) < length:
            return
        self.store.requests.append((request.method, request.path))
        answer = self.store.meddle(request)
        if not answer:
            with self.store.lock:
                answer = self.store.serve(request)
        self.send_response(answer.status)
        for name, value in {"Content-Length": str(len(answer.body)), **answer.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer.body)

    do_GET = do_PUT = do_POST = do_DELETE = do_MKCOL = do_PROPFIND = answer


class Server(ThreadingHTTPServer):
    request_queue_size = 128


@rig
def serving(undo: ExitStack, store: Store) -> str:
    """Serve the store, and give it its `url`."""
    handler = type("Bound", (Handler,), {"store": store})
    server = undo.enter_context(Server(("127.0.0.1", 0), handler))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    undo.callback(server.shutdown)
    store.url = f"http://127.0.0.1:{server.server_port}/"
    return store.url


class Dav(Store):
    """Holds `capacity` bytes and then answers `when_full`. It keeps only the objects' sizes."""

    def __init__(self, capacity: int = 1 << 50, when_full: int = 507,
                 states_quota: bool = False) -> None:
        super().__init__()
        self.capacity, self.when_full, self.states_quota = capacity, when_full, states_quota
        self.sizes: dict[str, int] = {}
        self.peak = 0

    def serve(self, request: Request) -> Answer:
        free = self.capacity - sum(self.sizes.values())
        if request.method == "PROPFIND" and self.states_quota:
            return Answer(207, f"""<?xml version="1.0"?><d:multistatus xmlns:d="DAV:"><d:response>
                <d:propstat><d:prop><d:quota-available-bytes>{free}</d:quota-available-bytes>
                </d:prop></d:propstat></d:response></d:multistatus>""".encode())
        if request.method == "PUT" and len(request.body) > free:
            return Answer(self.when_full)
        if request.method == "PUT":
            self.sizes[request.path] = len(request.body)
            self.peak = max(self.peak, sum(self.sizes.values()))
            return Answer(201)
        if request.method == "DELETE":
            return Answer(404 if self.sizes.pop(request.path, None) is None else 204)
        return Answer(405)


def s3_error(status: int, code: str, **headers: str) -> Answer:
    return Answer(status, f"<Error><Code>{code}</Code></Error>".encode(), headers)


def elements(**texts: str) -> str:
    return "".join(f"<{name}>{escape(text)}</{name}>" for name, text in texts.items())


def document(name: str, content: str) -> Answer:
    return Answer(200, f'<?xml version="1.0"?>\n<{name} xmlns="urn:s3">{content}</{name}>'.encode())


def signature(request: Request, signed: list[str], scope: str, secret: str) -> str:
    query = sorted((quote(name, safe=""), quote(value, safe=""))
                   for name, value in request.query.items())
    canonical = "\n".join([
        request.method, quote(request.path), "&".join(map("=".join, query)),
        *(f"{name}:{request.headers[name].strip()}" for name in signed), "", ";".join(signed),
        request.headers["x-amz-content-sha256"]])
    key = f"AWS4{secret}".encode()
    for part in scope.split("/"):
        key = hmac.digest(key, part.encode(), "sha256")
    claim = ["AWS4-HMAC-SHA256", request.headers["x-amz-date"], scope,
             hashlib.sha256(canonical.encode()).hexdigest()]
    return hmac.digest(key, "\n".join(claim).encode(), "sha256").hex()


class S3(Store):
    """One bucket. `versions` maps a key and a version's id to its bytes, or None for a marker."""

    def __init__(self, versioned: bool = False, session_token: str | None = None) -> None:
        super().__init__()
        self.versioned, self.session_token = versioned, session_token
        self.versions: dict[tuple[str, str], bytes | None] = {}
        self.uploads: dict[str, tuple[str, dict[int, bytes]]] = {}

    def refusal(self, request: Request) -> Answer | None:
        headers = request.headers
        match = re.fullmatch(r"AWS4-HMAC-SHA256 Credential=([^/]+)/(\S+), ?SignedHeaders=(\S+), ?"
                             r"Signature=(\w+)", headers.get("authorization", ""))
        if not match:
            return s3_error(403, "AccessDenied")
        key_id, scope, signed = match[1], match[2], match[3].split(";")
        moment = timegm(time.strptime(headers["x-amz-date"], "%Y%m%dT%H%M%SZ"))
        must_sign = {"host", *(name for name in headers if name.startswith("x-amz-"))}
        if scope != f"{headers['x-amz-date'][:8]}/{REGION}/s3/aws4_request":
            return s3_error(400, "AuthorizationHeaderMalformed", **{"x-amz-bucket-region": REGION})
        if key_id != KEY_ID:
            return s3_error(403, "InvalidAccessKeyId")
        if headers.get("x-amz-security-token") != self.session_token:
            return s3_error(400, "InvalidToken")
        if abs(time.time() + self.clock_offset - moment) > 900:
            return s3_error(403, "RequestTimeTooSkewed")
        if must_sign - set(signed) or match[4] != signature(request, sorted(signed), scope, SECRET):
            return s3_error(403, "SignatureDoesNotMatch")
        claimed = headers["x-amz-content-sha256"]
        if claimed != "UNSIGNED-PAYLOAD" and claimed != hashlib.sha256(request.body).hexdigest():
            return s3_error(400, "XAmzContentSHA256Mismatch")
        return None

    def add(self, key: str, content: bytes | None) -> dict[str, str]:
        version = secrets.token_urlsafe(6) + "+/=" if self.versioned else "null"
        self.versions[key, version] = content
        return {"x-amz-version-id": version} if self.versioned else {}

    def delete(self, key: str, version: str | None) -> dict[str, str]:
        if self.versioned and not version:
            return {"x-amz-delete-marker": "true", **self.add(key, None)}
        self.versions.pop((key, version or "null"), None)
        return {}

    def serve_bucket(self, request: Request) -> Answer:
        prefix = request.query.get("prefix", "")
        if "location" in request.query:
            return document("LocationConstraint", REGION)
        if "versions" in request.query:
            found = sorted(entry for entry in self.versions if entry[0].startswith(prefix))
            listing = elements(IsTruncated=str(len(found) > PAGE).lower())
            for key, version in found[:PAGE]:
                kind = "DeleteMarker" if self.versions[key, version] is None else "Version"
                listing += f"<{kind}>{elements(Key=key, VersionId=version)}</{kind}>"
            return document("ListVersionsResult", listing)
        if "uploads" in request.query:
            return document("ListMultipartUploadsResult", "".join(
                f"<Upload>{elements(Key=key, UploadId=name)}</Upload>"
                for name, (key, _) in self.uploads.items() if key.startswith(prefix)))
        checksum = base64.b64encode(hashlib.md5(request.body).digest()).decode()
        doomed = ElementTree.fromstring(request.body).findall("Object")
        if request.headers.get("content-md5") != checksum or len(doomed) > 1000:
            return s3_error(400, "InvalidRequest")
        for entry in doomed:
            self.delete(entry.findtext("Key", ""), entry.findtext("VersionId"))
        return document("DeleteResult", "")

    def serve_upload(self, request: Request, key: str) -> Answer:
        name = request.query["uploadId"]
        if name not in self.uploads:
            return s3_error(404, "NoSuchUpload")
        parts = self.uploads[name][1]
        if request.method == "PUT":
            parts[int(request.query["partNumber"])] = request.body
            return Answer(200, headers={"ETag": f'"{name}-{request.query["partNumber"]}"'})
        if request.method == "DELETE":
            del self.uploads[name]
            return Answer(204)
        listed = [(part.findtext("PartNumber"), part.findtext("ETag"))
                  for part in ElementTree.fromstring(request.body)]
        pieces = [parts[number] for number in sorted(parts)]
        if (listed != [(str(number), f'"{name}-{number}"') for number in sorted(parts)]
                or any(len(piece) < 5 * MIB for piece in pieces[:-1])):
            return s3_error(400, "InvalidPart")
        del self.uploads[name]
        answer = document("CompleteMultipartUploadResult", elements(Key=key))
        answer.headers = self.add(key, b"".join(pieces))
        return answer

    def serve(self, request: Request) -> Answer:
        bucket, _, key = request.path[1:].partition("/")
        if refusal := self.refusal(request):
            return refusal
        if bucket != BUCKET:
            return s3_error(404, "NoSuchBucket")
        if not key:
            return self.serve_bucket(request)
        if "uploadId" in request.query:
            return self.serve_upload(request, key)
        if "uploads" in request.query:
            name = secrets.token_urlsafe(6) + "+&="
            self.uploads[name] = key, {}
            return document("InitiateMultipartUploadResult", elements(UploadId=name))
        if request.method == "PUT":
            return Answer(200, headers=self.add(key, request.body))
        if request.method == "DELETE":
            return Answer(204, headers=self.delete(key, request.query.get("versionId")))
        held = [content for (name, _), content in self.versions.items() if name == key]
        latest = held[-1] if held else None
        return s3_error(404, "NoSuchKey") if latest is None else Answer(200, latest)
