"""Fixtures and options for every test; docs/testing.md describes them."""

import fcntl
import os
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from _pytest.runner import runtestprotocol

import rigs
from harness import BINARY, LAB_BINARY, PROJECT, cmocka
from harness.runner import Ioceil
from rigs.core import need_root, unwind_on_signals
from rigs.steal import StealMeter

# mkfs, losetup and tc are here, which is not on every user's path.
os.environ["PATH"] += ":/usr/sbin:/sbin"


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="also run the tests marked long")
    parser.addoption("--tally", action="store_true", help="end with a line of counts")


def pytest_configure():
    unwind_on_signals()


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter and config.getoption("--tally"):
        def count(*outcomes):
            return len({report.nodeid for outcome in outcomes
                        for report in reporter.stats.get(outcome, [])})

        failed = count("failed", "error")
        passed = count("passed", "xpassed", "failed", "error") - failed
        print(f"{passed} passed, {failed} failed, {count('skipped', 'xfailed')} skipped")


def pytest_collect_file(file_path, parent):
    if file_path.match("unit/test_*.c"):
        return cmocka.Program.from_parent(parent, path=file_path)
    return None


def is_in_lab(path):
    return path.is_relative_to(PROJECT / "tests/lab")


def pytest_collection_modifyitems(config, items):
    items.sort(key=lambda item: is_in_lab(item.path))
    if not config.getoption("--long"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("long")])
        items[:] = [item for item in items if not item.get_closest_marker("long")]


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """The lab comes last, and waits for the work that runs beside the other tests."""
    if is_in_lab(item.path) and "IOCEIL_BUSY_LOCK" in os.environ:
        with open(os.environ["IOCEIL_BUSY_LOCK"]) as lock:
            fcntl.flock(lock, fcntl.LOCK_SH)


def pytest_runtest_protocol(item, nextitem):
    """A lab test that fails while the hypervisor withholds the CPUs gets one more run."""
    if not is_in_lab(item.path):
        return None
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    meter = StealMeter()
    reports = runtestprotocol(item, log=False, nextitem=nextitem)
    if any(report.failed for report in reports) and meter.spoiled():
        print(f"\n{item.nodeid} failed under heavy steal, and runs again")
        reports = runtestprotocol(item, log=False, nextitem=nextitem)
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    """A rig that this machine cannot have is a skip; in CI, a missing package is not."""
    report = (yield).get_result()
    error = call.excinfo.value if call.excinfo else None
    in_ci = os.environ.get("CI") == "true"
    if isinstance(error, rigs.Unavailable):
        if not (in_ci and isinstance(error, rigs.MissingPackage)):
            report.outcome = "skipped"
            report.longrepr = (str(item.path), 0, f"Skipped: {error}")


@pytest.fixture
def ioceil(request):
    binary = LAB_BINARY if is_in_lab(request.path) else BINARY
    with rigs.scratch_directory(Path(tempfile.gettempdir())) as directory:
        runner = Ioceil(binary, directory)
        yield runner
        runner.end_all()
        runner.check_sanitizers()


@pytest.fixture
def lab(ioceil):
    """Builds a rig that lasts until the test ends: `disk = lab(rigs.disk("xfs"))`."""
    need_root()
    with ExitStack() as built:
        yield built.enter_context
        ioceil.end_all()


@pytest.fixture
def nobody():
    """A user without privileges, for `ioceil(..., user=nobody)`."""
    with rigs.unprivileged() as user:
        yield user
