"""Reading the result of `ioceil check`."""

QUICK = ("--time", "100ms")


def lines_of(run, index=0):
    return {line["name"]: line for line in run.json["checklists"][index]["lines"]}


def findings_of(run):
    """The findings about the mount, without those about the machine that runs the tests."""
    return run.finding_ids - {"busy-machine", "engine-fallback", "not-ruled-out"}
