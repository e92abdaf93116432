"""What the tests of `ingest` share."""

import os
from pathlib import Path

from rigs import wait_until
from rigs.mock_stores import KEY_ID, REGION, SECRET

TOKEN = {"IOCEIL_TOKEN": "a-token-for-the-tests-of-ingest"}
QUICK = ("--time", "50ms")
# Long enough to be interrupted, at any speed: gzip on one worker.
SLOW = ("--stage", "gzip", "--workers", 1, "--objects", 40, "--object-size", "8M", *QUICK)


def start_store(ioceil, directory, host=None, prefix=(), options=()):
    """Start `serve --dir`, and return it with its address."""
    server = ioceil.start("serve", "--dir", directory, *options,
                          "--listen", f"{host.address if host else '127.0.0.1'}:0",
                          prefix=[*(host.prefix if host else ()), *prefix], env=TOKEN)
    return server, server.wait_for(r"Listening on (\S+)")[1]


def rungs(run):
    return {rung["stage"]: rung for rung in run.measurements(resource="ingest")}


def leftovers(directory):
    return sorted(set(os.listdir(directory)) - {"lost+found"})


def files_under(directory):
    return [Path(folder, name) for folder, _, names in os.walk(directory) for name in names]


def await_commits(directory, count=1):
    """Wait until one rung has committed that many objects."""
    wait_until(lambda: sum(file.name.isdigit() for file in files_under(directory)) >= count,
               "committed objects", 20)


def await_empty(directory):
    wait_until(lambda: not leftovers(directory), f"{directory} to be emptied")


def s3_environment(endpoint, **more):
    """Leads to this endpoint alone, whatever the user who runs the tests has set for AWS."""
    return {**{name: None for name in os.environ if name.startswith("AWS_")},
            "AWS_SHARED_CREDENTIALS_FILE": "/dev/null", "AWS_CONFIG_FILE": "/dev/null",
            "AWS_ENDPOINT_URL": endpoint, "AWS_REGION": REGION,
            "AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET, **more}
