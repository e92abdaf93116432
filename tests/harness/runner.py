"""Runs the binary as a user would, and checks what holds for every run."""

import functools
import json
import os
import re
import shlex
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import pytest
from rigs import MissingPackage
from rigs.processes import end_group

from . import PROJECT

SCHEMA = PROJECT / "docs/result.schema.json"
SANITIZER_REPORT = re.compile(r"ERROR: \w+Sanitizer|:\d+:\d+: runtime error: ")


@functools.cache
def schema_validator(file):
    try:
        import jsonschema
    except ImportError as error:
        raise MissingPackage("Python's jsonschema is not installed") from error
    schema = json.loads(file.read_text())
    return jsonschema.validators.validator_for(schema)(schema)


def parse_result(text):
    """Parse a result as strict JSON, and hold it against the schema."""
    document = json.loads(text, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))
    if SCHEMA.exists():
        for error in schema_validator(SCHEMA).iter_errors(document):
            place = "/".join(map(str, error.absolute_path))
            pytest.fail(f"the result breaks {SCHEMA.name} at /{place}: {error.message[:500]}")
    return document


@dataclass(repr=False)
class Run:
    """A finished run. `status` is negative if a signal killed it."""

    command: list
    status: int
    stdout: str
    stderr: str
    seconds: float
    document: dict = None

    def __repr__(self):
        return (f"{shlex.join(self.command)}\nstatus {self.status} after {self.seconds:.1f} s\n"
                f"stderr: {self.stderr[-2000:]}\nstdout: {self.stdout[:2000]}")

    @property
    def json(self):
        """The result that --json printed, or else the one that -o saved."""
        assert self.document is not None, f"no JSON result from {self}"
        return self.document

    def measurements(self, **fields):
        return [measurement for measurement in self.json.get("measurements", [])
                if all(measurement.get(name) == value for name, value in fields.items())]

    def totals(self, test=None, **fields):
        return self.measurements(scope="total", **({"test": test} if test else {}), **fields)

    def total(self, test=None, **fields):
        """The one headline measurement that matches."""
        found = self.totals(test, **fields)
        assert len(found) == 1, f"{len(found)} totals match {test} {fields} in {self}"
        return found[0]

    @property
    def finding_ids(self):
        return {finding["id"] for finding in self.json.get("findings", [])}

    def finding(self, name):
        found = [finding for finding in self.json.get("findings", []) if finding["id"] == name]
        assert found, f"no finding {name} among {self.finding_ids}"
        return found[0]

    @property
    def verdict(self):
        """The first verdict, which is the overall one."""
        assert self.json.get("verdicts"), f"no verdict from {self}"
        return self.json["verdicts"][0]


class Running:
    """A run in the background. Its output goes to files, so it never blocks on a pipe."""

    def __init__(self, command, arguments, stdin, env, cwd, directory):
        self.command = command
        self._arguments = arguments
        self._cwd = Path(cwd or ".")
        self._directory = directory
        given = directory / "stdin"
        given.write_bytes(stdin.encode() if isinstance(stdin, str) else stdin or b"")
        # Workers hold no standard streams, so their reports can only be caught in files.
        log = f"log_path={directory}/sanitizer"
        env = {**os.environ, "ASAN_OPTIONS": log, "UBSAN_OPTIONS": f"{log}:print_stacktrace=1",
               **(env or {})}
        env = {name: str(value) for name, value in env.items() if value is not None}
        with (given.open("rb") as source, (directory / "stdout").open("wb") as out,
              (directory / "stderr").open("wb") as err):
            self._started = time.monotonic()
            self.process = subprocess.Popen(command, stdin=source, stdout=out, stderr=err, env=env,
                                            cwd=cwd, start_new_session=True)
        self.pid = self.process.pid

    @property
    def stdout(self):
        return (self._directory / "stdout").read_bytes().decode(errors="surrogateescape")

    @property
    def stderr(self):
        return (self._directory / "stderr").read_bytes().decode(errors="surrogateescape")

    def wait_for(self, pattern, timeout=10):
        """Wait until either stream matches a regular expression, and return the match."""
        deadline = time.monotonic() + timeout
        while True:
            hopeless = self.process.poll() is not None or time.monotonic() > deadline
            output = self.stdout + self.stderr
            if match := re.search(pattern, output):
                return match
            assert not hopeless, f"{shlex.join(self.command)} never printed {pattern}:\n{output}"
            time.sleep(0.01)

    def send_signal(self, number):
        self.process.send_signal(number)

    def stop(self, number=signal.SIGINT, timeout=10):
        self.send_signal(number)
        return self.wait(timeout)

    def wait(self, timeout=60):
        try:
            status = self.process.wait(timeout)
        except subprocess.TimeoutExpired:
            end_group(self.process)
            pytest.fail(f"{shlex.join(self.command)} still ran after {timeout} s:\n{self.stderr}")
        run = Run(self.command, status, self.stdout, self.stderr, time.monotonic() - self._started)
        self.check_sanitizers()
        run.document = self._find_result(run)
        return run

    def _find_result(self, run):
        if "--json" in self._arguments and run.stdout.startswith("{"):
            return parse_result(run.stdout)
        if "-o" in self._arguments[:-1] and run.status not in (2, -signal.SIGKILL):
            saved = self._cwd / self._arguments[self._arguments.index("-o") + 1]
            if saved.is_file() and (content := saved.read_bytes()).startswith(b"{"):
                return parse_result(content)
        return None

    def check_sanitizers(self):
        logs = [log.read_text(errors="replace") for log in self._directory.glob("sanitizer.*")]
        for text in (*logs, self.stderr):
            if SANITIZER_REPORT.search(text):
                pytest.fail(f"{shlex.join(self.command)}:\n{text}", pytrace=False)


class Ioceil:
    """The `ioceil` fixture. Arguments may be paths, numbers or mounts."""

    def __init__(self, binary, directory):
        self.binary = binary
        self._directory = directory
        self._started = []

    def start(self, *arguments, prefix=(), user=None, stdin=None, env=None, cwd=None):
        """Start a run. In `env`, None removes a variable; `user` is the `nobody` fixture."""
        arguments = [word if isinstance(word, str) else str(word) for word in arguments]
        program = [*user.prefix, user.share(self.binary)] if user else [self.binary]
        command = [str(word) for word in (*prefix, *program, *arguments)]
        directory = self._directory / str(len(self._started))
        directory.mkdir()
        directory.chmod(0o777)
        own = arguments[:arguments.index("--")] if "--" in arguments else arguments
        running = Running(command, own, stdin, env, cwd or (user and user.home), directory)
        self._started.append(running)
        return running

    def __call__(self, *arguments, status=None, timeout=60, **options):
        """Run to the end, and check the exit status if one is given."""
        run = self.start(*arguments, **options).wait(timeout)
        assert status is None or run.status == status, f"expected status {status} from {run}"
        return run

    def json(self, command, *arguments, status=0, **options):
        """Run a command with --json; it must succeed unless `status` says otherwise."""
        return self(command, "--json", *arguments, status=status, **options)

    def end_all(self):
        for running in self._started:
            end_group(running.process)

    def check_sanitizers(self):
        for running in self._started:
            running.check_sanitizers()
