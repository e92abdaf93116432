"""An application that holds memory, and keeps writing files and checking them past the cache.

Usage: careful_app.py DIRECTORY MEMORY_BYTES. Each line of input is "memory BYTES" or "files BYTES",
to grow to that much, or "check". It answers each with "ok", and dies of anything that goes wrong.
"""

import hashlib
import os
import select
import sys
from pathlib import Path

CHUNK_BYTES = 1 << 20
JOURNAL_BYTES = 64 << 10
JOURNAL_SECONDS = 0.05


class Application:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.memory: list[bytes] = []
        self.digests: dict[Path, bytes] = {}
        self.chunks = 0

    def store(self, name: str, data: bytes) -> None:
        draft, path = self.directory / "draft", self.directory / name
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.rename(path)
        self.digests[path] = hashlib.sha1(data).digest()

    def check(self) -> None:
        for path, digest in self.digests.items():
            with path.open("rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
                assert hashlib.sha1(file.read()).digest() == digest, f"{path} has changed"

    def hold_memory(self, size: int) -> None:
        del self.memory[size // CHUNK_BYTES:]
        while len(self.memory) < size // CHUNK_BYTES:
            self.memory.append(b"m" * CHUNK_BYTES)

    def hold_files(self, size: int) -> None:
        while self.chunks > size // CHUNK_BYTES:
            self.chunks -= 1
            path = self.directory / f"data{self.chunks}"
            path.unlink()
            del self.digests[path]
        while self.chunks < size // CHUNK_BYTES:
            self.store(f"data{self.chunks}", os.urandom(4096) * (CHUNK_BYTES // 4096))
            self.chunks += 1


def main() -> None:
    application = Application(Path(sys.argv[1]))
    application.hold_memory(int(sys.argv[2]))
    while True:
        application.store("journal", os.urandom(JOURNAL_BYTES))
        if not select.select([sys.stdin], [], [], JOURNAL_SECONDS)[0]:
            continue
        word, *size = sys.stdin.readline().split()
        if word == "check":
            application.check()
        else:
            (application.hold_memory if word == "memory" else application.hold_files)(int(size[0]))
        print("ok", flush=True)


main()
