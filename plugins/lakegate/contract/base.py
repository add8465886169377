"""What the parts of a contract share."""

import re
from collections.abc import Callable
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict

Names = Annotated[tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", serialize_by_alias=True)


def accepted_by(parse: Callable[[str], object]) -> AfterValidator:
    """Keeps the text as it was written, if `parse` raises no ValueError for it."""

    def check(value: str) -> str:
        parse(value)
        return value

    return AfterValidator(check)


def _check_timezone(zone: str) -> None:
    try:
        ZoneInfo(zone)
        if re.match("localtime|posix|right/|Factory", zone):  # files of the zone database that are no zones
            raise KeyError(zone)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"unknown time zone '{zone}'. Use a name such as Asia/Tokyo or UTC") from None


TimeZone = Annotated[str, accepted_by(_check_timezone)]
