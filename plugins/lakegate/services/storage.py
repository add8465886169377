"""An area of files, addressed by keys with `/` between their parts."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import BinaryIO, ClassVar, NamedTuple, Protocol, TypeVar

from pydantic import BaseModel

CHUNK = 1 << 20
Model = TypeVar("Model", bound=BaseModel)


class FileInfo(NamedTuple):
    key: str
    size: int
    modified: float
    version: str  # changes whenever the bytes may have

    @property
    def stamp(self) -> str:
        return stamp(self.size, self.version)


def stamp(size: int, version: str) -> str:
    """A file whose stamp is as before has not changed."""
    return f"{size} {version}"


class Storage(Protocol):
    """It can be pickled, so that Spark's executors reach it too. A key that has no file raises FileNotFoundError."""

    shows_unfinished_files: ClassVar[bool]  # whether a listing can show a file that its sender is still writing

    def __truediv__(self, key: str) -> "Storage": ...

    def location(self, key: str = "") -> str:
        """Where an engine or a person finds the file: an absolute path, or a URL."""

    def info(self, key: str) -> FileInfo | None: ...

    def files(self, under: Sequence[str], accept: Callable[[str], bool]) -> Iterator[FileInfo]:
        """The accepted keys below the folders `under`, whose letter case is ignored. Dotfiles are left out."""

    def list_keys(self, *under: str) -> set[str]:
        return {file.key for file in self.files(under, lambda key: True)}

    def open(self, key: str) -> BinaryIO:
        """The stream can seek."""

    def open_listed(self, file: FileInfo) -> BinaryIO:
        """The version that was listed, where the storage can tell. Compare `info` afterwards to be sure."""
        return self.open(file.key)

    def read(self, key: str) -> bytes: ...

    def create(self, key: str, *, more: bool = False) -> AbstractContextManager[BinaryIO]:
        """The file appears whole and durable when the block ends, or not at all.

        `more` promises another file in the same folder. The name need not be durable until that one is created.
        """

    def filled_locally(self) -> AbstractContextManager[Path]:
        """A folder on this machine. The files written to it are in the storage when the block ends."""

    def write(self, key: str, content: bytes) -> None:
        with self.create(key) as stream:
            stream.write(content)

    def read_record(self, key: str, model: type[Model]) -> Model | None:
        """None if the key has no file."""
        try:
            return model.model_validate_json(self.read(key))
        except FileNotFoundError:
            return None

    def write_record(self, key: str, record: BaseModel) -> None:
        self.write(key, record.model_dump_json().encode())

    def copy(self, key: str, target: "Storage", target_key: str) -> None:
        with self.open(key) as source, target.create(target_key) as stream:
            shutil.copyfileobj(source, stream, CHUNK)

    def remove(self, key: str) -> None: ...

    def remove_unfinished(self, before: float) -> int:
        """Removes the files that a killed `create` left, if they are older than `before`. Returns their number."""
        return 0  # on S3, the parts of an upload are left to the bucket's lifecycle rule

    def clear(self) -> None: ...
