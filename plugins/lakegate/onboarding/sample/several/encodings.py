"""Which encoding each of several samples has. Only UTF-8 and a byte-order mark speak for themselves."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from lakegate.contract.place import sender_key
from lakegate.contract.source import Source
from lakegate.errors import UsageError
from lakegate.onboarding.sample.contents.columns import opened
from lakegate.onboarding.sample.contents.survey import validated
from lakegate.onboarding.sample.several.samples import SampleFile
from lakegate.problems import Code
from lakegate.readers.decode import decode
from lakegate.readers.faults import Unreadable

UTF_8 = "utf-8"
_MARKS = {codecs.BOM_UTF32_LE: "utf-32", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
_ASCII = bytes(range(32, 127))


@dataclass(frozen=True)
class Encodings:
    """Those that the user gave."""

    usual: str | None
    by_sender: dict[str, str]

    @classmethod
    def parse(cls, options: Sequence[str]) -> Self:
        given = {sender_key(sender): name for sender, _, name in (option.rpartition("=") for option in options)}
        for name in given.values():
            validated(Source, {"path": "*", "encoding": name})
        return cls(given.pop("", None), given)

    def check_senders(self, files: Sequence[SampleFile]) -> None:
        if unknown := self.by_sender.keys() - {name for file in files for name in _names(file)}:
            raise UsageError(f"--encoding names the sender '{min(unknown)}', which no file's path shows")

    def of(self, file: SampleFile) -> tuple[str, ...]:
        """Text in another encoding is hardly ever valid UTF-8 by chance, while cp1252 would misread UTF-8 unnoticed."""
        given = next((self.by_sender[name] for name in _names(file) if name in self.by_sender), self.usual)
        for stream in opened([file.path]):
            start = stream.read(4)
            if marked := next((name for mark, name in _MARKS.items() if start.startswith(mark)), None):
                return (marked,)
            stream.seek(0)
            try:
                plain = all([chunk.isascii() for chunk in decode(stream, UTF_8)])  # noqa: C419, to read all of it
            except Unreadable as error:
                if given and error.batch().problems[0].code is Code.WRONG_ENCODING:
                    return (given,)
                raise
        if not plain or start.startswith(codecs.BOM_UTF8):
            return (UTF_8,)
        if given and "2022" in given:  # it spells everything with ASCII's bytes
            return (given,)
        known = [given, UTF_8, self.usual, *self.by_sender.values()]
        return tuple(
            dict.fromkeys(name for name in known if name and _ASCII.decode(name, "replace") == _ASCII.decode())
        )


def _names(file: SampleFile) -> list[str]:
    return [file.who, *map(sender_key, file.sender.values())]
