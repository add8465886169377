"""The code of every problem that lakegate can find. Codes are stored and published, so none may be renamed.

A new one needs a line here, and one in docs/reference/problems.md.
"""

from enum import StrEnum
from typing import Self


class Scope(StrEnum):
    FILE = "file"  # The delivery as a whole is at fault.
    ROW = "row"  # Only the rows that it counts are.
    RULE = "rule"
    GUARD = "guard"  # The data may be right, so a person decides.


class Code(StrEnum):
    scope: Scope

    def __new__(cls, value: str, scope: Scope) -> Self:
        code = str.__new__(cls, value)
        code._value_, code.scope = value, scope
        return code

    EMPTY_FILE = "empty_file", Scope.FILE
    WRONG_FORMAT = "wrong_format", Scope.FILE
    WRONG_ENCODING = "wrong_encoding", Scope.FILE
    DAMAGED_FILE = "damaged_file", Scope.FILE
    LIMIT_EXCEEDED = "limit_exceeded", Scope.FILE
    PASSWORD_PROTECTED = "password_protected", Scope.FILE
    UNCLOSED_QUOTE = "unclosed_quote", Scope.FILE
    AMBIGUOUS_DELIMITER = "ambiguous_delimiter", Scope.FILE
    MISSING_SHEET = "missing_sheet", Scope.FILE
    AMBIGUOUS_SHEET = "ambiguous_sheet", Scope.FILE
    MERGED_CELLS = "merged_cells", Scope.FILE
    UNSAVED_FORMULA = "unsaved_formula", Scope.FILE
    XML_DECLARATION = "xml_declaration", Scope.FILE
    NO_RECORDS = "no_records", Scope.FILE
    NO_HEADER = "no_header", Scope.FILE
    REORDERED_HEADER = "reordered_header", Scope.FILE
    MISSING_COLUMN = "missing_column", Scope.FILE
    REPEATED_COLUMN = "repeated_column", Scope.FILE
    EXTRA_COLUMN = "extra_column", Scope.FILE
    UNNAMED_FIELD = "unnamed_field", Scope.FILE
    UNREAD_TEXT = "unread_text", Scope.FILE
    UNSUPPORTED_TYPE = "unsupported_type", Scope.FILE
    MIXED_DECIMAL_MARKS = "mixed_decimal_marks", Scope.FILE
    MIXED_DATE_ORDERS = "mixed_date_orders", Scope.FILE
    INVALID_PATH_DATE = "invalid_path_date", Scope.FILE
    INVALID_PATH_VALUE = "invalid_path_value", Scope.FILE
    KEY_TAKEN = "key_taken", Scope.FILE
    REBUILD_CONFLICT = "rebuild_conflict", Scope.FILE
    UNKNOWN = "unknown", Scope.FILE

    TOO_MANY_FIELDS = "too_many_fields", Scope.ROW
    TOO_FEW_FIELDS = "too_few_fields", Scope.ROW
    INVALID_JSON = "invalid_json", Scope.ROW
    RECORD_TOO_LARGE = "record_too_large", Scope.ROW
    NESTED_VALUE = "nested_value", Scope.ROW
    REPEATED_VALUE = "repeated_value", Scope.ROW
    REPEATED_PIVOT_VALUE = "repeated_pivot_value", Scope.ROW
    UNDECLARED_PIVOT_VALUE = "undeclared_pivot_value", Scope.ROW
    SPREADSHEET_ERROR = "spreadsheet_error", Scope.ROW
    WRONG_TYPE = "wrong_type", Scope.ROW
    OUT_OF_RANGE = "out_of_range", Scope.ROW
    TOO_MANY_PLACES = "too_many_places", Scope.ROW
    LOST_DIGITS = "lost_digits", Scope.ROW
    AMBIGUOUS_NUMBER = "ambiguous_number", Scope.ROW
    AMBIGUOUS_DATE = "ambiguous_date", Scope.ROW
    HAS_TIME_OF_DAY = "has_time_of_day", Scope.ROW
    CLOCK_CHANGE = "clock_change", Scope.ROW
    LEGACY_CALENDAR = "legacy_calendar", Scope.ROW
    MISSING_VALUE = "missing_value", Scope.ROW
    TOO_LONG = "too_long", Scope.ROW
    PATTERN_MISMATCH = "pattern_mismatch", Scope.ROW
    EXPRESSION_FAILED = "expression_failed", Scope.ROW
    REPEATED_KEY = "repeated_key", Scope.ROW

    RULE_FAILED = "rule_failed", Scope.RULE

    # The codes that start with `suspect_` are those by which a reader doubts what it took a line or a cell for.
    SUSPECT_TOTALS = "suspect_totals", Scope.GUARD
    SUSPECT_TRAILER = "suspect_trailer", Scope.GUARD
    SUSPECT_RULER = "suspect_ruler", Scope.GUARD
    SUSPECT_HEADER = "suspect_header", Scope.GUARD
    SUSPECT_TITLE = "suspect_title", Scope.GUARD
    SUSPECT_FOOTER = "suspect_footer", Scope.GUARD
    SUSPECT_QUOTE = "suspect_quote", Scope.GUARD
    SUSPECT_FORMULA = "suspect_formula", Scope.GUARD
    FUTURE_DATE = "future_date", Scope.GUARD
    UNEXPECTED_SENDER = "unexpected_sender", Scope.GUARD
    AMBIGUOUS_SENDER = "ambiguous_sender", Scope.GUARD
    SIMILAR_SENDER = "similar_sender", Scope.GUARD
    UNKNOWN_EARLIER_SENDER = "unknown_earlier_sender", Scope.GUARD
    REPEATED_PARTS = "repeated_parts", Scope.GUARD
    FILE_CHANGED = "file_changed", Scope.GUARD
    DATE_ALREADY_LOADED = "date_already_loaded", Scope.GUARD
    CUT_UPLOAD = "cut_upload", Scope.GUARD
    TOO_FEW_ROWS = "too_few_rows", Scope.GUARD
    TOO_FEW_PARTS = "too_few_parts", Scope.GUARD
    ALREADY_LOADED = "already_loaded", Scope.GUARD
    POSSIBLE_OTHER_SENDER = "possible_other_sender", Scope.GUARD
    POSSIBLE_REVERT = "possible_revert", Scope.GUARD
    POSSIBLE_BACKUP = "possible_backup", Scope.GUARD
    NAME_OUT_OF_ORDER = "name_out_of_order", Scope.GUARD
    ROWS_ALREADY_ADOPTED = "rows_already_adopted", Scope.GUARD
    COPY_OF_UNLOADED = "copy_of_unloaded", Scope.GUARD
    VALUES_WOULD_CHANGE = "values_would_change", Scope.GUARD
