"""What reading a file showed about it. The load's ledger entry keeps this, and `explain` prints it."""

from typing import TypedDict


class Detected(TypedDict, total=False):
    """It is only a record: nothing in it steers the reading. Mappings are by declared column, unless noted."""

    compression: str
    archive: str
    skipped_members: list[str]
    members: dict[str, "Detected"]
    """By name, for the first members of an archive."""

    format: str
    encoding: str
    delimiter: str
    quote: str
    sheet: str
    unread_sheets: list[str]
    table: int | list[int]
    records: str

    headers: dict[str, str]
    extra_columns: list[str]
    absent_columns: list[str]
    parent_columns: list[str]

    title_lines: list[int]
    footer_line: int
    skipped_lines: int
    left_out: dict[str, list[int]]
    """The first lines of each kind, such as "total"."""
    control: dict[str, object]

    decimal: dict[str, str]
    date_order: dict[str, str]
    date_order_proved: bool
    nulls: dict[str, list[str]]
