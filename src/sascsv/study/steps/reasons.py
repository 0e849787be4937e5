"""The reasons for which a step is out of date. A dry run shows them."""

from enum import StrEnum


class Reason(StrEnum):
    NO_RECORD = "it has no record"
    UNREADABLE_RECORD = "its record is unreadable"
    OLDER_VERSION = "an older sascsv made it"
    SETTINGS = "its settings changed"
    INPUT = "an input has changed"
    MISSING_FILE = "one of its files is missing"
    CHANGED_OUTPUT = "its output was changed"
    MORE_COLUMNS = "a query needs more columns"
    SPECIAL_MISSING = "its special missing values are to move"
