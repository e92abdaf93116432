"""nginx as a WebDAV repository."""

import os
import socket
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from .core import RigError, need, rig, scratch_directory
from .network import Host
from .processes import background, wait_until

CONFIGURATION = """
daemon off;
{user}
pid {home}/pid;
events {{}}
http {{
    log_format brief '$request_method $uri $status';
    access_log {home}/access.log brief;
    client_body_temp_path {store}/incoming;
    proxy_temp_path {home}/proxy;
    fastcgi_temp_path {home}/fastcgi;
    uwsgi_temp_path {home}/uwsgi;
    scgi_temp_path {home}/scgi;
    server {{
        listen {address}:{port};
        root {store}/files;
        client_max_body_size 0;
        location / {{
            dav_methods {methods};
            {directives}
        }}
    }}
}}
"""


@dataclass(frozen=True)
class WebDav:
    url: str  # ends in a slash
    files: Path
    home: Path
    pid: int  # of the master process, whose one child does the work

    def requests(self) -> list[list[str]]:
        """The method, path and status of every request so far."""
        return [line.split() for line in (self.home / "access.log").read_text().splitlines()]


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@rig
def webdav(undo: ExitStack, host: Host | None = None, directory: Path | None = None,
           prefix: Sequence[str] = (), methods: str = "PUT DELETE MKCOL", directives: str = "",
           login: tuple[str, str] | None = None) -> WebDav:
    """A server on loopback or in `host`, which stores under `directory` or else in memory."""
    need("nginx")
    home = undo.enter_context(scratch_directory())
    store = undo.enter_context(scratch_directory(directory or home))
    (store / "files").mkdir()
    if login:
        (home / "users").write_text(f"{login[0]}:{{PLAIN}}{login[1]}\n")
        directives += f" auth_basic lab; auth_basic_user_file {home}/users;"
    address, port = host.address if host else "127.0.0.1", free_port()
    (home / "nginx.conf").write_text(CONFIGURATION.format(
        user="user root;" if os.geteuid() == 0 else "", home=home, store=store, address=address,
        port=port, methods=methods, directives=directives))
    server = undo.enter_context(background(
        *(host.prefix if host else ()), *prefix,
        "nginx", "-p", home, "-e", home / "error.log", "-c", home / "nginx.conf"))

    # nginx writes its pid once it is listening.
    wait_until(lambda: (home / "pid").exists() or server.poll() is not None, "nginx")
    if server.poll() is not None:
        raise RigError(f"nginx did not start: {(home / 'error.log').read_text()}")
    return WebDav(f"http://{address}:{port}/", store / "files", home, server.pid)
