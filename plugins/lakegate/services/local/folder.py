"""A folder on this machine, as a Storage."""

import errno
import os
import shutil
import stat
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from lakegate.services.storage import FileInfo, Storage

_NO_FILE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)


@dataclass(frozen=True)
class Folder(Storage):
    root: Path

    shows_unfinished_files = True

    def __truediv__(self, key: str) -> "Folder":
        return Folder(self.root / key)

    def location(self, key: str = "") -> str:
        return str(self.root / key)

    def info(self, key: str) -> FileInfo | None:
        try:
            status = (self.root / key).stat()
        except OSError as error:
            if error.errno in _NO_FILE:
                return None
            raise
        return _info(key, status) if stat.S_ISREG(status.st_mode) else None

    def files(self, under: Sequence[str], accept: Callable[[str], bool]) -> Iterator[FileInfo]:
        return self._walk("", [folder.lower() for folder in under], accept)

    def _walk(self, prefix: str, under: Sequence[str], accept: Callable[[str], bool]) -> Iterator[FileInfo]:
        """A landing area may have a million files, so each costs one system call and little else."""
        try:
            folder = os.open(self.root / prefix, os.O_RDONLY | os.O_DIRECTORY)
        except FileNotFoundError:  # any other error must not look like an empty folder
            return
        inner = []
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    name = entry.name
                    try:
                        if entry.is_file():
                            if not under and name[0] != "." and accept(key := prefix + name):
                                yield _info(key, entry.stat())
                        elif entry.is_dir() and (name.lower() == under[0] if under else name[0] != "."):
                            inner.append(name)
                    except OSError as error:
                        if error.errno not in _NO_FILE:
                            raise
        finally:
            os.close(folder)
        for name in inner:
            yield from self._walk(f"{prefix}{name}/", under[1:], accept)

    def open(self, key: str) -> BinaryIO:
        return (self.root / key).open("rb")

    def read(self, key: str) -> bytes:
        return (self.root / key).read_bytes()

    @contextmanager
    def create(self, key: str, *, more: bool = False) -> Iterator[BinaryIO]:
        path = self.root / key
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_name(f".{uuid.uuid4().hex}.tmp")
        try:
            with unfinished.open("wb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            unfinished.replace(path)
        finally:
            unfinished.unlink(missing_ok=True)
        if not more:
            sync_folder(path.parent)

    @contextmanager
    def filled_locally(self) -> Iterator[Path]:
        self.root.mkdir(parents=True, exist_ok=True)
        yield self.root

    def remove(self, key: str) -> None:
        (self.root / key).unlink(missing_ok=True)

    def remove_unfinished(self, before: float) -> int:
        keys = (str(path.relative_to(self.root)) for path in self.root.rglob(f".{'[0-9a-f]' * 32}.tmp"))
        old = [key for key in keys if (file := self.info(key)) and file.modified < before]
        for key in old:
            self.remove(key)
        return len(old)

    def clear(self) -> None:
        shutil.rmtree(self.root, ignore_errors=True)


def _info(key: str, status: os.stat_result) -> FileInfo:
    # The change time catches a rewrite that kept the size and modification time, as `cp -p` can.
    return FileInfo(key, status.st_size, status.st_mtime, f"{status.st_mtime_ns}-{status.st_ctime_ns}")


def sync_folder(folder: Path) -> None:
    """A new file's name survives a power cut only once its folder is on disk too."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
