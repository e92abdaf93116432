"""Real S3 stores, in a namespace that has no route out. Distributions do not package them."""

import hashlib
import json
import secrets
import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from .core import RigError, Unavailable, Word, rig, scratch_directory
from .mock_stores import BUCKET, KEY_ID, REGION, SECRET
from .network import Host
from .processes import background, wait_until

PROGRAMS = {"minio": "minio", "seaweedfs": "weed"}
KEEP_VERSIONS = "<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>"


@dataclass(frozen=True)
class S3Store:
    url: str
    host: Host
    pid: int
    data: Path

    def ask(self, method: str, path: str, body: str = "") -> str:
        """A request that curl signs."""
        return self.host.run(
            "curl", "-sSf", "-m", 20, "--noproxy", "*", "-X", method,
            "--user", f"{KEY_ID}:{SECRET}", "--aws-sigv4", f"aws:amz:{REGION}:s3",
            *(("--data-binary", body) if body else ()),
            "-H", f"x-amz-content-sha256: {hashlib.sha256(body.encode()).hexdigest()}",
            "-H", "Content-Type: application/xml", f"{self.url}/{BUCKET}{path}")

    def keep_versions(self) -> None:
        self.ask("PUT", "?versioning=", KEEP_VERSIONS)

    def keys(self, listing: str = "versions") -> list[str]:
        """Of every version and delete marker, or of the unfinished "uploads"."""
        answer = ElementTree.fromstring(self.ask("GET", f"?{listing}="))
        return [key.text or "" for key in answer.findall("./*/{*}Key")]


def minio_command(home: Path, data: Path, address: str, port: int) -> list[Word]:
    return ["env", f"HOME={home}", f"MINIO_ROOT_USER={KEY_ID}", f"MINIO_ROOT_PASSWORD={SECRET}",
            f"MINIO_SITE_REGION={REGION}", "MINIO_UPDATE=off", "MINIO_BROWSER=off",
            "MINIO_CALLHOME_ENABLE=off", "CI=on",
            "minio", "server", "--quiet", "--address", f"{address}:{port}", data]


def seaweedfs_command(home: Path, data: Path, address: str, port: int) -> list[Word]:
    (home / "s3.json").write_text(json.dumps({"identities": [{
        "name": "lab", "credentials": [{"accessKey": KEY_ID, "secretKey": SECRET}],
        "actions": ["Admin", "Read", "Write", "List"]}]}))
    return ["env", f"HOME={home}", f"TMPDIR={home}", "weed", "-logtostderr=false",
            f"-logdir={home}", "-stderrthreshold=FATAL", "server", f"-dir={data}", f"-ip={address}",
            "-master.telemetry=false", "-master.volumeSizeLimitMB=256", "-master.peers=none",
            "-volume.max=30", "-s3", f"-s3.port={port}", "-s3.port.iceberg=0",
            f"-master.port={port + 1}", f"-volume.port={port + 2}", f"-filer.port={port + 3}",
            f"-s3.config={home}/s3.json", f"-s3.localSocket={home}/s3.sock",
            f"-filer.localSocket={home}/filer.sock"]


@rig
def s3_store(undo: ExitStack, make: str, host: Host, directory: Path | None = None,
             prefix: Sequence[str] = ()) -> S3Store:
    """MinIO or SeaweedFS with one bucket, stored under `directory` or else in memory."""
    if not shutil.which(PROGRAMS[make]):
        raise Unavailable(f"{PROGRAMS[make]} is not on the PATH")
    home = undo.enter_context(scratch_directory())
    data = undo.enter_context(scratch_directory(directory or home))
    port = 2000 + 4 * secrets.randbelow(1500)
    # SeaweedFS names sockets in /tmp after its gRPC ports, which are 10,000 above the others.
    for offset, part in enumerate(("s3", "master", "volume", "filer")):
        socket = Path(f"/tmp/seaweedfs-{part}-grpc-{port + offset + 10_000}.sock")
        undo.callback(socket.unlink, missing_ok=True)
    command = minio_command if make == "minio" else seaweedfs_command
    server = undo.enter_context(
        background(*host.prefix, *prefix, *command(home, data, host.address, port)))
    store = S3Store(f"http://{host.address}:{port}", host, server.pid, data)

    def is_ready() -> bool:
        try:
            store.ask("PUT", "")
        except RigError:
            return server.poll() is not None
        return True

    wait_until(is_ready, make, 90)
    store.ask("PUT", "/theirs", "kept")
    return store
