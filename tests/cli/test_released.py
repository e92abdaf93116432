"""The promises of a release: its words keep working, and its saved results open whole.

The files that these tests read are added to by each release, and never changed.
"""

import json

import pytest
from harness import PROJECT
from harness.manual import commands, options_of
from harness.runner import parse_result

RELEASED = PROJECT / "tests/fixtures/released"
SAVED = sorted(PROJECT.glob("tests/fixtures/format-*/*.json"))
each_saved = pytest.mark.parametrize("file", SAVED, ids=lambda file: file.stem)


def rows(name):
    return [line.split() for line in (RELEASED / name).read_text().splitlines() if line[0] != "#"]


def leaves(node, path=()):
    if isinstance(node, (dict, list)):
        for key, inner in node.items() if isinstance(node, dict) else enumerate(node):
            yield from leaves(inner, (*path, key))
    else:
        yield path, node


def test_every_released_command_and_flag_remains():
    released = rows("commands.txt")
    assert {command for command, *_ in released} <= set(commands())
    for command, *flags in released:
        present = {flag + "=" * bool(value) for flag, value in options_of(command).items()}
        assert flags and set(flags) <= present, command


def test_every_released_field_keeps_its_type_and_its_choices():
    schema = json.loads((PROJECT / "docs/result.schema.json").read_text())
    parts = {"result": schema, **schema["$defs"]}
    for part, *fields in rows("fields.txt"):
        for name, kinds in (field.split(":") for field in fields):
            node = parts[part]["properties"][name]
            present = node.get("enum") or [node.get("type", "object")]
            assert set(kinds.split("|")) <= set(present), f"{part}.{name}"


def test_every_released_finding_remains():
    page = (PROJECT / "docs/findings.md").read_text()  # which is held to the source
    assert not [name for [name] in rows("findings.txt") if f"| `{name}` |" not in page]


def test_each_command_that_makes_a_result_has_a_saved_one():
    saved = {json.loads(file.read_text())["command"] for file in SAVED}
    assert saved >= {command for command, *_ in rows("commands.txt")} - {"serve", "report"}


@each_saved
def test_a_saved_result_loses_no_field(ioceil, file):
    saved = dict(leaves(parse_result(file.read_text())))
    opened = dict(leaves(parse_result(ioceil("report", file, "--format", "json", status=0).stdout)))
    assert {path: opened.get(path, "lost") for path in saved} == saved


@each_saved
def test_a_saved_result_opens_in_every_format(ioceil, file):
    saved = json.loads(file.read_text())
    drawn = {name: ioceil("report", file, "--format", name, status=0).stdout
             for name in ("text", "markdown", "html", "csv", "prometheus")}
    assert all(drawn.values()) and "</html>" in drawn["html"]
    assert len(drawn["csv"].splitlines()) > len(saved["measurements"])
    for finding in saved["findings"]:
        assert finding["message"][:20] in " ".join(drawn["text"].split())
