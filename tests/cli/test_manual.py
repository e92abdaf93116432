"""The manual against the program: its commands, its links and its list of findings."""

import json
import re
from collections import deque
from contextlib import ExitStack

import pytest
import rigs
from bench import pages
from harness import PROJECT
from harness.manual import (FENCE, PAGES, NoStandIn, Rehearsal, Surroundings, commands, commands_in,
                            documented, is_mention, options_of)
from harness.net import TOKEN, serve
from rigs.nginx import webdav

AT_ONCE = 8


def whole_lines():
    return {words: place for words, place in documented().items()
            if words[0] in commands() and not is_mention(words)}


def is_slow(words):
    """Whether it makes several searches, each of which takes seconds."""
    return ("--dry-run" in options_of(words[0]) and "--dry-run" not in words and (
        words[0] == "survey" or words[0] == "disk" and "--test" not in words
        or bool({"--hosts", "--matrix", "--profile", "--require", "--per-core"} & set(words))))


def test_commands_are_found_where_a_shell_would_run_them():
    line = "ioceil disk /a --json | sudo build/ioceil check --require 'x >= 1' >log # ioceil net"
    assert list(commands_in(line)) == [("disk", "/a", "--json"), ("check", "--require", "x >= 1")]
    assert len(whole_lines()) > 60


def test_every_command_and_flag_exists_and_every_value_parses(ioceil):
    for words, place in documented().items():
        own = words[:words.index("--")] if "--" in words else words
        if words[0] not in commands():
            assert words[0] in ("--help", "--version", "help", "agent"), place
        elif is_mention(words):
            assert {word for word in own if word[:2] == "--"} <= set(options_of(words[0])), place
        else:
            ioceil(*own, "--help", status=0)


@pytest.fixture
def around(ioceil, tmp_path, monkeypatch):
    monkeypatch.setenv("IOCEIL_TOKEN", TOKEN)
    saved = {"disk": tmp_path / "disk.json", "contention": tmp_path / "contention.json",
             "explain": tmp_path / "explain.json"}
    ioceil("disk", tmp_path, "--test", "seq-write", "--block", "64k", "--rate", "1MB/s", "--size",
           "1M", "--time", "200ms", "-o", saved["disk"], status=0)
    ioceil("contention", tmp_path, "--time", "1s", "-o", saved["contention"], status=0)
    ioceil("import", PROJECT / "docs/examples/aws-dd.txt", PROJECT / "docs/examples/aws-runs.csv",
           "-o", saved["explain"], status=0)
    with ExitStack() as built:
        yield Surroundings(
            peers=[serve(ioceil, "--dir", tmp_path).address for _ in range(3)],
            repository=built.enter_context(webdav()),
            pid=built.enter_context(rigs.background("env", "-C", tmp_path, "sleep", "900")).pid,
            saved=saved)


def complaint(words, place, running):
    """What went wrong with a run. A failed check is a right answer; an error is not."""
    if words[0] == "serve":
        running.wait_for("Listening on")
        running.stop()
        return None
    run = running.wait(120)
    undecided = run.status == 3 and re.search("undecided|too close", run.stdout, re.I)
    return None if run.status in (0, 1) or undecided else f"{place}: {' '.join(words)}\n{run}"


@pytest.mark.parametrize("in_full", [False, pytest.param(True, marks=pytest.mark.long)])
def test_the_manuals_commands_run(ioceil, around, tmp_path, in_full):
    started, complaints, only_parsed = deque(), [], []
    lines = whole_lines()
    for number, (words, place) in enumerate(lines.items()):
        home = tmp_path / f"line-{number}"
        home.mkdir()
        try:
            arguments = Rehearsal(words[0], home, around).arguments(words[1:])
        except NoStandIn:
            only_parsed.append(words)
            continue
        # Our own server does not speak the other protocols.
        if "--protocol" in words or is_slow(words) and not in_full:
            arguments.append("--dry-run")
        started.append((words, place, ioceil.start(words[0], *arguments, cwd=home)))
        if len(started) == AT_ONCE:
            complaints.append(complaint(*started.popleft()))
    complaints += [complaint(*rest) for rest in started]
    assert not any(complaints), "\n\n".join(filter(None, complaints))
    assert len(only_parsed) < len(lines) / 10, only_parsed


@pytest.mark.parametrize("page", pages.PAGES)
def test_the_published_tables_are_the_saved_ones(page):
    assert (PROJECT / page).read_text() == pages.rendered(page), "run `make pages`"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_between_pages_resolve():
    broken = []
    for page in PAGES:
        for link in re.findall(r"\]\(([^):]+)\)", FENCE.sub("", page.read_text())):
            file, _, anchor = link.partition("#")
            target = page.parent / file if file else page
            if not target.exists() or anchor and anchor not in anchors(target):
                broken.append(f"{page.name}: {link}")
    assert not broken


def test_the_source_files_that_pages_name_exist():
    named = {path for page in PAGES for path in re.findall(
        r"`((?:src|kernels|scripts|tests)/[a-z0-9_/.-]+)`", page.read_text())}
    assert named and not [path for path in named if not (PROJECT / path).exists()]


def findings_in_the_source():
    """Each id, with the severities that the source gives it in so many words."""
    source = "\n".join(file.read_text() for file in PROJECT.glob("src/**/*.c"))
    found = {}
    for pattern in (r'SEVERITY_(?P<severity>[A-Z]+),\s*"(?P<id>[a-z-]+)"',
                    r'"(?P<id>[a-z-]+)", SEVERITY_(?P<severity>[A-Z]+)',
                    r'(?:soundness_note|import_warn)\(\s*[\w>-]+,\s*'
                    r'(?:(?:\w+\(.*?\)|line),\s*)?"(?P<id>[a-z-]+)",'):
        for match in re.finditer(pattern, source, re.S):
            severity = match.groupdict().get("severity")
            found.setdefault(match["id"], set()).update([severity.lower()] if severity else [])
    return found


def test_every_finding_is_named_in_some_test():
    """In a string of its own, or of findings alone, and not just as one that is to be ignored."""
    ids = set(findings_in_the_source())
    named = set()
    for file in [*PROJECT.glob("tests/*/test_*.py"), *PROJECT.glob("tests/unit/test_*.c")]:
        text = re.sub(r"(?:NOISE =| -) \{[^}]*\}", "", file.read_text())
        for words in map(str.split, re.findall(r'(?<=")[a-z -]+(?=")', text)):
            named |= set(words) if set(words) <= ids else set()
    assert ids and sorted(ids - named) == []


def test_the_page_of_findings_has_those_of_the_source_and_every_cause():
    page = (PROJECT / "docs/findings.md").read_text()
    listed = {name: set(severities.split(", ")) for name, severities in re.findall(
        r"^\| `([a-z-]+)` \| ((?:failure|warning|info)[a-z, ]*) \| .+ \|$", page, re.M)}
    raised = findings_in_the_source()
    assert set(listed) == set(raised)
    assert not [name for name in raised if not raised[name] <= listed[name]]

    schema = json.loads((PROJECT / "docs/result.schema.json").read_text())
    causes = schema["$defs"]["verdict"]["properties"]["cause"]["enum"]
    assert causes and all(f"| `{cause}` |" in page for cause in causes)
