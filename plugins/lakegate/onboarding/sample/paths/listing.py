"""Finds the samples among the files and folders that someone names."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from lakegate.contract.place import Place
from lakegate.errors import UsageError
from lakegate.onboarding.sample.paths.words import as_date, date_formats, is_date, tokens
from lakegate.project.landing import UNFINISHED

_MARKER = re.compile(r"_?(?:success|done|ready|complete|completed|ok)|.*\.(?:done|ok|ready|trg|fin|flg)", re.IGNORECASE)
_HIDDEN = re.compile(r"\.|~\$|(?:__MACOSX|_temporary|_delta_log|_spark_metadata|Thumbs\.db|desktop\.ini)$")
_NO_DATA = re.compile(
    r"(?:readme|license|licence|changelog)(?:\.txt)?|_(?:common_)?metadata|_(?:started|committed)_\d+|_?manifest(?:\.json)?"
    r"|.*\.(?:pdf|docx?|pptx?|odt|rtf|md|rst|html?|eml|msg|png|jpe?g|gif|svg|tiff?|ya?ml|toml|ini|py|sh|sql|ipynb|xsd"
    r"|log|md5|sha\d*|crc|sig|bak|exe|lnk)",
    re.IGNORECASE,
)
_PACKED = (".zip", ".7z", ".rar", ".tar", ".tgz", ".tar.gz", ".bz2", ".xz", ".pgp", ".gpg")
_MARKS = "markers"


@dataclass
class Listing:
    root: Path  # the folder that stands for the feed's own
    landed_in: str | None = None  # its path in the landing area, if it lies there
    files: list[Path] = field(default_factory=list)
    others: dict[str, list[Path]] = field(default_factory=lambda: defaultdict(list))  # by what they are

    def name(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def marker(self, places: Sequence[Place]) -> str | None:
        """What `source.done` would be, if all markers have one name apart from their senders and dates."""
        fields = {value.lower(): name for place in places for name, value in place.sender.items()}
        days = {place.business_date for place in places}

        def placeholder(token: str) -> str:
            for format_ in date_formats([token]) if is_date(token) else ():
                if as_date(token, format_) in days:
                    return f"{{date:{format_}}}"
            return f"{{{fields[token.lower()]}}}" if token.lower() in fields else token

        names = {"".join(map(placeholder, tokens(path.name))) for path in self.others.get(_MARKS, ())}
        return names.pop() if len(names) == 1 and None not in days else None


def list_samples(named: Sequence[Path], landing: Path | None) -> Listing:
    for path in named:
        if not (path.is_file() or path.is_dir()):
            raise UsageError(f"{path} is not a file or a folder")
    # A link keeps its own name, which is the one that shows the sender and date.
    paths = [path.resolve() if path.is_dir() else path.parent.resolve() / path.name for path in named]
    root = Path(os.path.commonpath([path if path.is_dir() else path.parent for path in paths]))
    while re.fullmatch(r"\w+=.+", root.name) or is_date(root.name):
        root = root.parent
    listing = Listing(root)
    if landing and root.is_relative_to(landing.resolve()):
        listing.landed_in = "".join(f"{part}/" for part in root.relative_to(landing.resolve()).parts)
    for path in sorted({found for own in paths for found in (_walk(own) if own.is_dir() else [own])}):
        what = _what_else(path)
        (listing.others[what] if what else listing.files).append(path)
    return listing


def _walk(folder: Path) -> Iterator[Path]:
    for path in folder.iterdir():
        if path.is_dir() and not path.is_symlink() and not _HIDDEN.match(path.name):
            yield from _walk(path)
        else:
            yield path


def _what_else(path: Path) -> str | None:
    """Says what a file is, unless it may be data."""
    name = path.name
    if _HIDDEN.match(name):
        return "hidden or system files"
    if not path.is_file():
        return "links to folders, and other things that are no files"
    if _MARKER.fullmatch(name):
        return _MARKS
    if name.lower().endswith(UNFINISHED):
        return "unfinished uploads"
    if name.lower().endswith(_PACKED):
        return "archives, which must be unpacked first"
    return "files that are no data" if _NO_DATA.fullmatch(name) else None
