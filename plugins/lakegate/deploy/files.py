"""Sets of files held in memory, and lakegate's own among them."""

import io
import os
import zipfile
from pathlib import Path

Files = dict[str, bytes]  # by path, with `/` between its parts

_PACKAGE = Path(__file__).resolve().parent.parent
AIRFLOW_IGNORE = ".airflowignore"


def package() -> Files:
    """The lakegate that is running, which is the one that checked the project."""
    return under("lakegate", read_folder(_PACKAGE, without=("starter",)))


def read_folder(folder: Path, without: tuple[str, ...] = ()) -> Files:
    """Empty if there is no such folder. Hidden files stay behind, since that is where secrets are kept."""
    files = {}
    for parent, folders, names in os.walk(folder, onerror=_raise_unless_missing, followlinks=True):
        unwanted = ("__pycache__", *(without if Path(parent) == folder else ()))
        folders[:] = [name for name in folders if not name.startswith(".") and name not in unwanted]
        for name in names:
            if name == AIRFLOW_IGNORE or not name.startswith("."):
                files[Path(parent, name).relative_to(folder).as_posix()] = Path(parent, name).read_bytes()
    return dict(sorted(files.items()))


def under(folder: str, files: Files) -> Files:
    return {f"{folder}/{path}": content for path, content in files.items()}


def zipped(files: Files) -> bytes:
    """The same files give the same bytes on any machine: no dates, and no compression, whose output varies."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, content in files.items():
            entry = zipfile.ZipInfo(path)
            entry.create_system = 3  # Unix
            entry.external_attr = 0o100644 << 16  # a file that anyone may read
            archive.writestr(entry, content)
    return buffer.getvalue()


def _raise_unless_missing(error: OSError) -> None:
    """A folder that cannot be listed must not look like an empty one."""
    if not isinstance(error, FileNotFoundError):
        raise error
