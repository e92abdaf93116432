"""Finds the ioceil commands in the manual, and puts stand-ins in place of all that they name."""

import functools
import itertools
import os
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from rigs.nginx import WebDav

from . import BINARY, PROJECT

PAGES = sorted([*PROJECT.glob("README.md"), *PROJECT.glob("docs/*.md")])
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.M | re.S)
PROMPT = re.compile(r"^\s*[\w@-]*\$ ")
BEFORE_PROGRAM = re.compile(r"sudo|[A-Z_]+=.*")
PLACEHOLDER = re.compile(r"\b(DIR|FILE|HOST|PATH|PID|ADDR|TARGET|COMMAND|OLD|NEW|URL)\b|\.\.\.|…")

# Values, by their name in --help, that point at nothing and so stay as they are written.
PLAIN_VALUE = re.compile(r"(A,B|N|N/s|S|SIZE|T|R|RATE|P|PERCENT|NAME|EXPR|SHAPE|WHEN)(,\.\.\.)?")
OUTPUTS = ("-o", "--output", "--html", "--save")
# These override the manual, wherever a command takes them.
SMALL = {"--time": "200ms", "--size": "4M", "--objects": "4", "--object-size": "64k"}


@functools.cache
def help_of(*command):
    return subprocess.run([BINARY, *command, "--help"], capture_output=True, text=True,
                          check=True, env={**os.environ, "COLUMNS": "100"}).stdout


def commands():
    return re.findall(r"^  ([a-z]+)  ", help_of(), re.M)


def options_of(command):
    """Each flag, with the name of its value or else an empty string."""
    rows = re.findall(r"^ {2,6}(?:(-\w), )?(--[\w-]+)(?: ([A-Z]\S*))?(?:  |$)", help_of(command),
                      re.M)
    return {flag: value for *flags, value in rows for flag in flags if flag}


def commands_in(line):
    """The arguments of each ioceil in one line of shell."""
    if "ioceil " not in line:
        return
    lexer = shlex.shlex(line, posix=True, punctuation_chars="|&;<>")
    lexer.whitespace_split = True
    for _, step in itertools.groupby(lexer, lambda word: not word.strip("|&;<>")):
        words = tuple(itertools.dropwhile(BEFORE_PROGRAM.fullmatch, step))
        if len(words) > 1 and Path(words[0]).name == "ioceil":
            yield words[1:]


def shell_lines(text):
    for language, block in FENCE.findall(text):
        lines = block.replace("\\\n", " ").splitlines()
        # Without a prompt or a mark as shell, a line is output.
        yield from (PROMPT.sub("", line) for line in lines
                    if language in ("sh", "bash") or PROMPT.match(line))
    for span in re.findall(r"`([^`]+)`", FENCE.sub("", text)):
        words = span.replace("\\|", "|").split()
        yield " ".join([*words, "..."] if len(words) == 2 else words)  # just a command's name


def documented():
    """Every command line, with one place where it stands."""
    places = {page.name: shell_lines(page.read_text()) for page in PAGES}
    for command in commands():
        places[f"{command} --help"] = help_of(command).partition("\nExamples\n")[2].splitlines()
    return {words: place for place, lines in places.items() for line in lines
            for words in commands_in(line)}


def is_mention(words):
    """Whether it only names a command, as `ioceil serve --dir` does in a sentence."""
    options = options_of(words[0])
    lacks_operand = (not help_of(words[0]).splitlines()[0].endswith("]")
                     and "--no-op" not in words
                     and all(word in options or options.get(before)
                             for before, word in itertools.pairwise(words)))
    return lacks_operand or options.get(words[-1]) or any(map(PLACEHOLDER.search, words))


class NoStandIn(Exception):
    """The command cannot be run safely, so it is only parsed."""


@dataclass
class Surroundings:
    """What one test set up for all the commands."""

    peers: list
    repository: WebDav
    pid: int
    saved: dict  # a result for each command that has been run to make one


@dataclass
class Rehearsal:
    """One command, rewritten to touch only `home` and the surroundings."""

    command: str
    home: Path
    around: Surroundings
    made: list = field(default_factory=list)

    def fresh(self, written):
        self.made.append(written)
        return self.home / f"{len(self.made)}{Path(written).suffix}"

    def directory(self, written):
        path = self.fresh(written)
        path.mkdir()
        return path

    def text_file(self, written, text):
        path = self.fresh(written)
        path.write_text(text)
        return path

    def url(self, written):
        name = f"{self.home.name}-{self.fresh(written).stem}"
        (self.around.repository.files / name).mkdir()
        return f"{self.around.repository.url}{name}/"

    def input_file(self, written):
        if written.startswith("docs/examples/"):
            return shutil.copy(PROJECT / written, self.fresh(written))
        samples = {".csv": PROJECT / "docs/examples/aws-runs.csv",
                   ".txt": PROJECT / "docs/examples/aws-dd.txt",
                   ".log": PROJECT / "docs/examples/aws-dd.txt"}
        saved = self.around.saved.get(self.command, self.around.saved["disk"])
        return shutil.copy(samples.get(Path(written).suffix, saved), self.fresh(written))

    def fio_word(self, written):
        """One of fio's own options, or a job file, made small."""
        name, _, value = written.partition("=")
        if value.startswith("/dev/"):
            raise NoStandIn
        if not written.startswith("-"):
            job = (PROJECT / "docs/examples/database.fio").read_text()
            return self.text_file(written, re.sub(
                "runtime=.*", "runtime=200ms", job).replace("size=64m", "size=2m"))
        if name == "--directory":
            return f"{name}={self.directory(value)}"
        return {"--size": "--size=256k", "--runtime": "--runtime=200ms"}.get(name, written)

    def operand(self, written):
        if self.command == "fio":
            return self.fio_word(written)
        kinds = help_of(self.command).splitlines()[0]
        if written.startswith("/dev/"):
            raise NoStandIn
        if "HOST" in kinds:
            return self.around.peers[0]
        if re.search("DIR|TARGET|PATH", kinds):
            return self.directory(written)
        return written if written == "vs" else self.input_file(written)

    def value(self, flag, kind, written):
        around = self.around
        by_flag = {
            "--hosts": lambda: "a=127.0.0.1,b=127.0.0.1",
            "--cpus": lambda: min(os.sched_getaffinity(0)),
            "--listen": lambda: "127.0.0.1:0",
            "--token-file": lambda: self.text_file(written, os.environ["IOCEIL_TOKEN"]),
            "--sizes-from": lambda: self.text_file(written, "4096\n10000\n"),
            "--peer": lambda: ",".join(around.peers[:written.count(",") + 1]),
            "--url": lambda: self.url(written),
            "--pid": lambda: around.repository.pid if self.command == "ingest" else around.pid,
        }
        if flag == "--workers" and self.command == "ingest":  # no more than there are objects
            return "1,2" if "," in written else "2"
        if flag in by_flag:
            return by_flag[flag]()
        if flag in OUTPUTS:
            return self.fresh(written)
        if kind == "DIR":
            return self.directory(written)
        if kind == "FILE":
            return self.input_file(written)
        if flag == "--profile" and not re.fullmatch(r"[\w-]+", written):
            return self.text_file(written, "seq-write >= 1kB/s\n")
        if PLAIN_VALUE.fullmatch(kind):
            return written
        raise NoStandIn

    def arguments(self, words):
        options = options_of(self.command)
        small = {flag: value for flag, value in SMALL.items() if flag in options}
        if "--sizes-from" in words or self.command == "explain":
            small = {"--time": SMALL["--time"]} if "--pid" in words else {}
        if "--url" in words:
            del small["--time"]
        if "--no-op" in words:
            del small["--size"]
        rewritten, rest = [], iter(words)
        for word in rest:
            if word == "--":
                return [*rewritten, "--", "sleep", "0.2"]
            if word == "--all":  # would write to every mount
                raise NoStandIn
            if word == "--expect-mount":  # no stand-in is one, and check would stop there
                continue
            if word in (*small, "--launcher", "--remote-path"):
                next(rest)
            elif options.get(word):
                rewritten += [word, self.value(word, options[word], next(rest))]
            else:
                rewritten.append(word if word in options else self.operand(word))
        if "--hosts" in words:
            rewritten += ["--launcher", "env HOST={host}", "--remote-path", BINARY]
        if self.command == "serve" and "--listen" not in words:
            rewritten += ["--listen", "127.0.0.1:0"]
        return [*rewritten, *(word for pair in small.items() for word in pair)]
