"""How a delivery is read: all that the readers and staging know of a contract."""

from dataclasses import dataclass, field
from functools import cached_property

from lakegate.contract.columns import Column, declared_name
from lakegate.contract.formats import NESTED
from lakegate.contract.record_paths import Location, locate
from lakegate.contract.source import Source
from lakegate.errors import SettingError


@dataclass(frozen=True)
class Reading:
    source: Source
    declared: dict[str, Column]  # also those that come from the path or from `sql`
    timezone: str = "UTC"
    key: tuple[str, ...] = ()  # names a faulty row in reports
    order_by: tuple[str, ...] = ()
    layout: str | None = field(default=None, compare=False)  # the condition of the layout that it comes from

    @cached_property
    def columns(self) -> dict[str, Column]:
        """Those that the file has. A reader knows no others."""
        return {name: column for name, column in self.declared.items() if column.is_in_file}

    def names(self, name: str) -> tuple[str, ...]:
        """What a file may call this column: headers, or paths in XML and JSON. It has one of them."""
        return self.declared[name].headers or (name,)

    def is_required(self, name: str) -> bool:
        return self.declared[name].required or name in self.key or name in self.order_by

    def null_values(self, name: str) -> tuple[str, ...]:
        """The source's are for the file's cells. With NA among them, NA in the path is still North America."""
        column = self.declared[name]
        if column.null_values is not None:
            return column.null_values
        return self.source.null_values if column.is_in_file else ()

    def check(self) -> None:
        """Raises if the columns do not go with each other, or with the source."""
        if not self.columns:
            raise SettingError("at least one column must be read from the file", "columns")
        for name, column in self.declared.items():
            if column.may_be_absent and self.is_required(name):
                raise SettingError("a required or key column cannot be absent", "columns", name, "may_be_absent")
            if column.path_field:
                self._check_path_field(name, column.path_field)
        self._check_fields_differ()

    def _check_path_field(self, name: str, wanted: str) -> None:
        pattern = self.source.pattern
        if not (pattern.dated if wanted == "date" else wanted in pattern.fields):
            advice = f"If the file's header says {{{wanted}}}, write `from: {wanted}`, which matches it too"
            raise SettingError(f"source.path has no {{{wanted}}}. {advice}", "columns", name, "from")

    def _check_fields_differ(self) -> None:
        readers: dict[Location | str, str] = {}
        for name, column in self.columns.items():
            setting = ("columns", declared_name(name, column))
            for header in self.names(name):
                read: Location | str = header.casefold()
                if self.source.format in NESTED:
                    try:
                        read = locate(header, column.pivot, xml=self.source.format == "xml")
                    except ValueError as error:
                        raise SettingError(str(error), *setting, "from") from None
                elif column.pivot:
                    raise SettingError(f"pivot applies to {' and '.join(NESTED)} files", *setting)
                if (other := readers.setdefault(read, name)) != name:
                    raise SettingError(f"reads the same header as '{other}'", *setting)
