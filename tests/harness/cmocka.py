"""Presents each case of a cmocka program as a pytest test."""

import functools
import re
import subprocess

import pytest

from . import BUILD, PROJECT

DECLARED = re.compile(r"\bcmocka_unit_test\w*\(\s*(\w+)")
REPORTED = re.compile(r"^\[ RUN +\] ([^\n]+)\n(.*?)^\[ +(OK|FAILED|SKIPPED) +\] \1$", re.M | re.S)


class Program(pytest.File):
    def collect(self):
        names = dict.fromkeys(DECLARED.findall(self.path.read_text())) or [self.path.stem]
        for name in names:
            yield Case.from_parent(self, name=name)

    @functools.cached_property
    def execution(self):
        program = BUILD / "tests/unit" / self.path.stem
        if not program.exists():
            pytest.fail(f"{program} is not built: run `make unit-tests`", pytrace=False)
        return subprocess.run([program], cwd=PROJECT, stdin=subprocess.DEVNULL, timeout=120,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                              errors="replace", check=False)


class Case(pytest.Item):
    def runtest(self):
        execution = self.parent.execution
        reports = REPORTED.findall(execution.stdout)
        declared = DECLARED.findall(self.path.read_text())
        own = [(output, outcome) for name, output, outcome in reports if name == self.name]
        for output, outcome in own:
            if outcome == "FAILED":
                pytest.fail(output, pytrace=False)
        # A crash or a leak belongs to no one case, and fails every case that it casts doubt on.
        blamed = any(outcome == "FAILED" and name in declared for name, _, outcome in reports)
        if not reports or (execution.returncode != 0 and not (own and blamed)):
            pytest.fail(f"status {execution.returncode}:\n{execution.stdout[-4000:]}",
                        pytrace=False)
        if any(outcome == "SKIPPED" for _, outcome in own):
            pytest.skip("skipped by the program")

    def reportinfo(self):
        return self.path, 0, self.name
