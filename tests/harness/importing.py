"""Runs `ioceil import` on fixtures and on text."""

from harness import PROJECT

FIXTURES = PROJECT / "tests/fixtures/import"


def fixture(name):
    return (FIXTURES / name).read_bytes().decode()


class Importer:
    def __init__(self, ioceil, directory):
        self.ioceil = ioceil
        self.directory = directory

    def save(self, content, name="input"):
        path = self.directory / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def __call__(self, content, *arguments, status=0):
        return self.ioceil.json("import", self.save(content), *arguments, status=status)

    def runs(self, content, *arguments, status=0):
        return self(content, *arguments, status=status).json["measurements"]

    def one(self, content, *arguments, status=0):
        [run] = self.runs(content, *arguments, status=status)
        return run

    def figures(self, content, *arguments):
        """The runs without what says where they came from."""
        return [{key: value for key, value in run.items() if key != "source"}
                for run in self.runs(content, *arguments)]

    def refusal(self, content, *arguments):
        run = self.ioceil("import", self.save(content), *arguments, status=2)
        assert run.stdout == ""
        return run.stderr


def rates(runs):
    return [run.get("bytes_per_second") for run in runs]
