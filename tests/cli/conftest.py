import pytest

from harness.importing import Importer


@pytest.fixture
def read(ioceil, tmp_path):
    return Importer(ioceil, tmp_path)
