"""Shows loads made under an older contract in today's columns."""

from appendload.config import Column, Feed, plain_name
from appendload.errors import UsageError
from appendload.ledger import Ledger
from appendload.query.scans import Types
from appendload.rule import literal, name, names
from appendload.rule.settings import LINEAGE


def row_types(columns: dict[str, Column]) -> Types:
    return {column: declared.sql_type for column, declared in columns.items()} | LINEAGE


def counted_types(feed: Feed) -> Types:
    """With `_supplier`, which is not stored with a load's rows but comes from the ledger."""
    return row_types(feed.columns) | dict.fromkeys(feed.supplier_column, "varchar")


def missing_columns(feed: Feed, stored: dict[str, Column]) -> set[str]:
    return {column for column in feed.columns if source_column(column, feed, stored) is None}


def stored_columns(ledger: Ledger, feed: Feed, contract: str) -> dict[str, Column]:
    """The columns of the Parquet that was written under a contract."""
    if contract in feed.contract_hashes:
        return feed.columns
    written = ledger.contract(contract)["settings"]["columns"]
    return {column: Column(type=was["type"], aliases=was.get("aliases", ())) for column, was in written.items()}


def projection(feed_name: str, feed: Feed, stored: dict[str, Column]) -> str:
    """The select list that gives today's columns from stored ones. Raises if that would lose something."""
    reprocess = f"Run `appendload reprocess {feed_name}` to load the raw copies again."
    sources = {column: source_column(column, feed, stored) for column in feed.columns}
    if feed.key and not any(sources[column] for column in feed.key):
        raise UsageError(f"Older loads of {feed_name} have none of its key columns. {reprocess}")
    parts = []
    for column, now in feed.columns.items():
        if (source := sources[column]) is None:
            parts.append(f"null::{now.sql_type} as {name(column)}")
            continue
        problem = f"{feed_name}.{column} was loaded as {stored[source].type}, and {now.type} cannot hold that exactly."
        parts.append(f"{_cast(name(source), stored[source], now, f'{problem} {reprocess}')} as {name(column)}")
    return ", ".join([*parts, names(LINEAGE)])


def source_column(column: str, feed: Feed, stored: dict[str, Column]) -> str | None:
    """The stored column of the same name; else one that was renamed, as told by a name or alias in common."""
    if column in stored:
        return column
    spellings = {plain_name(spelling) for spelling in (column, *feed.columns[column].aliases)}
    by_name = [old for old in stored if old not in feed.columns and plain_name(old) in spellings]
    by_alias = [old for old, was in stored.items() if spellings & set(map(plain_name, was.aliases))]
    found = by_name or [old for old in by_alias if old not in feed.columns]
    if len(found) > 1:
        raise UsageError(f"Column {column} matches {' and '.join(found)} of older loads. Run `appendload reprocess`.")
    return found[0] if found else None


def _cast(value: str, was: Column, now: Column, problem: str) -> str:
    if was.type == now.type:
        return value
    cast = f"{value}::{now.sql_type}"
    change = (was.kind, now.kind)
    if change == ("date", "timestamp"):
        return cast
    if change == ("decimal", "decimal"):
        (old_digits, old_scale), (digits, scale) = was.digits, now.digits
        if scale >= old_scale and digits - scale >= old_digits - old_scale:
            return cast
    if change in (("int", "decimal"), ("int", "float"), ("decimal", "float")):
        # These depend on the value, so each one is checked as it is read.
        back = f"try_cast(try_cast({value} as {now.sql_type}) as {was.sql_type})"
        return f"case when {back} is not distinct from {value} then {cast} else error({literal(problem)}) end"
    raise UsageError(problem)
