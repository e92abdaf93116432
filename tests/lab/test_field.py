"""A few of the field suite's servers, live. `make accuracy` runs them all."""

import pytest
from rigs.field.situations import SITUATIONS
from rigs.field.stand import prepared

SECONDS = 2
QUICK = {("postgres", "auto"), ("redis", "off"), ("nagle", "auto"), ("index-memory", "off")}
SLOWER = {("hot-row", "on"), ("postgres", "off"), ("postgres-far", "auto"), ("idle", "auto"),
          ("git-clone", "auto"), ("tar-sync-mount", "auto"), ("read-ahead", "auto")}


@pytest.mark.parametrize("name, mode", [
    *sorted(QUICK), *(pytest.param(*case, marks=pytest.mark.long) for case in sorted(SLOWER))])
def test_the_bottleneck_of_a_real_program_is_named(ioceil, lab, name, mode):
    situation = SITUATIONS[name]
    _, program = lab(prepared(situation.setup, situation.conditions, SECONDS))
    run = ioceil.json("explain", "--trace", mode, *situation.given,
                      *(["--pid", program.pid] if program.pid else []), "--", *program.command)
    assert run.verdict["cause"] == situation.cause
    assert situation.names in str([run.verdict, run.finding_ids])
    assert sum(part["share"] for part in run.verdict["budget"]) == pytest.approx(1, abs=0.01)
