"""The part of a contract that schedules a feed and finds its files and table. It is quick to read."""

import re

import yaml
from pydantic import BaseModel

from lakegate.contract.model import Contract, Schedule
from lakegate.contract.source import Source

# Columns and layouts take nearly all the time that it takes to read a contract, and Airflow reads every
# contract twice a minute.
MAX_COLUMN_LINES = 30
_COLUMNS = re.compile(r"^(?:columns|layouts):[ \t]*(?:#.*)?\n(?:(?:[ \t#]|- ).*\n|\n)*", re.MULTILINE)
_ABOUT_COLUMNS = ("key", "order_by", "partition_by", "mode", "layouts")


class Heading(BaseModel, frozen=True, from_attributes=True):
    table: str
    description: str | None
    owner: str | None
    timezone: str
    source: Source
    schedule: Schedule | None


def heading_of_wide_contract(text: str) -> Heading | None:
    """Checks every setting but those about columns. None if the columns are few enough to check as well."""
    rest = _COLUMNS.sub("", text + "\n")
    if text.count("\n") - rest.count("\n") < MAX_COLUMN_LINES:
        return None
    settings = dict(yaml.load(rest, yaml.CBaseLoader) or {})
    others = {name: value for name, value in settings.items() if name not in _ABOUT_COLUMNS}
    return Heading.model_validate(Contract.model_validate(others | {"columns": {"placeholder": "string"}}))
