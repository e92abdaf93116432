"""What tests/conftest.py is made of: running the binary, and running the cmocka programs."""

import os
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]
BUILD = PROJECT / os.environ.get("IOCEIL_BUILD", "build")
BINARY = PROJECT / os.environ.get("IOCEIL", BUILD / "ioceil")
# Sanitizers distort rates and memory, so the lab can be given a plain build.
LAB_BINARY = PROJECT / os.environ.get("IOCEIL_LAB_BINARY", BINARY)
