"""What we know of a database table. It is the last line of the table's comment, so it goes wherever the table goes."""

from pydantic import BaseModel, ValidationError

from appendload.export.targets.database.base import Target
from appendload.export.targets.owner import Owner
from appendload.rule import literal

_LABEL = "appendload: "


class TableShape(BaseModel, frozen=True):
    """The parts of a table that are ours to change."""

    created: bool
    columns: dict[str, str]
    """Those that we made, with the types that we gave them."""
    key: list[str]


class Record(BaseModel, frozen=True):
    owner: Owner
    shape: TableShape


def read_record(target: Target, table: str) -> Record | None:
    lines = [line for line in target.comment(table).split("\n") if line.startswith(_LABEL)]
    try:
        return Record.model_validate_json(lines[-1].removeprefix(_LABEL)) if lines else None
    except ValidationError:
        return None


def write_record(target: Target, table: str, record: Record) -> None:
    """The rest of the comment is someone else's, and stays."""
    before = target.comment(table)
    others = [line for line in before.split("\n") if not line.startswith(_LABEL)] if before else []
    if (comment := "\n".join([*others, _LABEL + record.model_dump_json()])) != before:
        target.execute(f"comment on table {table} is {literal(comment)}")
