"""What the commands share."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lakegate.lake.arguments import EngineName

if TYPE_CHECKING:
    from lakegate.lake.api import Lake
    from lakegate.pipeline.feed import Progress


def date_option(flag: str, text: str) -> Any:
    return typer.Option(flag, formats=["%Y-%m-%d"], metavar="DATE", help=text)


FeedName = Annotated[str, typer.Argument(metavar="FEED", help="A contract in include/feeds, without .yaml.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
BusinessDate = Annotated[datetime | None, date_option("--date", "The business date of the files named.")]
SenderFields = Annotated[
    list[str] | None, typer.Option("--sender", metavar="FIELD=NAME", help="The sender, where no path shows it.")
]
FirstDate = Annotated[datetime | None, date_option("--from", "Only business dates from this one on.")]
LastDate = Annotated[datetime | None, date_option("--to", "Only business dates up to this one.")]
DeliveryId = Annotated[
    str, typer.Argument(metavar="ID", help="A delivery's id or the start of it, or its path or file name.")
]
Engine = Annotated[EngineName, typer.Option("--engine", help="What runs the SQL on this machine.")]


def as_fields(options: list[str] | None) -> dict[str, str]:
    if wrong := next((option for option in options or () if "=" not in option), None):
        raise typer.BadParameter(f"give the field too, as in store={wrong}", param_hint="--sender")
    return dict(option.split("=", 1) for option in options or ())


@contextmanager
def importing() -> Iterator[None]:
    """The libraries make many objects that live for good. Searching them for garbage is a fifth of a small load."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(20_000)
        gc.enable()


def open_lake(progress: "Progress | None" = None, env: str | None = None) -> "Lake":
    with importing():
        from lakegate.lake.api import Lake
    return Lake(env=env, progress=progress)
