"""Errors that a person can act on. Bad data is never one of them: it is a verdict."""


class LakegateError(Exception):
    """Something broke. The message says what, and what to do."""


class UsageError(LakegateError):
    """A command, contract, setting or SQL file is wrong, so trying again cannot help."""


class TableError(LakegateError):
    """A table and its ledger disagree, so nothing may be decided from them until a person has looked."""


class MissingTable(LakegateError):
    """A statement reads a table that no load has created yet."""


class SettingError(ValueError):
    """One setting of a YAML file is wrong. The file's reader adds the file name and line."""

    def __init__(self, message: str, *setting: str | int, line: int = 0) -> None:
        super().__init__(message)
        self.setting = setting
        self.line = line  # within the setting's own text, counted from 1; 0 for the setting as a whole
