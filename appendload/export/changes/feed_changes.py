"""Compares a feed's current rows with those at a cursor, which it works out again from the entries of that time."""

import uuid
from dataclasses import dataclass, replace

from appendload.errors import UsageError
from appendload.export.changes.cursor import Cursor, StartAgain, column_digests, rule_digest
from appendload.export.changes.touched import Touched, touched
from appendload.lazy import lazy
from appendload.ledger import Entry
from appendload.ledger.statuses import bind_ledger
from appendload.query import FeedQueries, Session
from appendload.query.expired_needs import expired_needs
from appendload.query.older_contracts import counted_types, projection, stored_columns
from appendload.query.scans import SCHEMA, no_rows
from appendload.query.table_inputs import is_repeatable
from appendload.rule import groups_of, name, names, union_of


@dataclass(frozen=True)
class Sides:
    """SELECTs of the rows then and now. Both may leave out rows that cannot have changed."""

    earlier: str
    later: str
    is_unchanged: bool = False


class FeedChanges:
    def __init__(self, session: Session, feed_name: str) -> None:
        self._session, self._name, self._feed = session, feed_name, session.config.feed(feed_name)
        self._now = session.feed(feed_name)
        self._columns = [*self._feed.columns, *self._feed.supplier_column]
        types = counted_types(self._feed)
        self._nothing = no_rows({column: types[column] for column in self._columns})

    @lazy
    def cursor(self) -> str:
        return Cursor.of(self._now).model_dump_json() + "\n"

    def since(self, text: str) -> Sides:
        """Raises `StartAgain` if the rows at that cursor can no longer be worked out."""
        cursor = Cursor.read(text, self._name, self._session.lake.folders_of(self._name))
        with self._session.errors():
            then = self._views_at(cursor)
            added = [column for column in self._feed.columns if column not in cursor.columns]
            as_sent = ", ".join(
                f"null::{self._feed.columns[column].sql_type} as {name(column)}" if column in added else name(column)
                for column in self._columns
            )
            earlier, later = [], []
            for old, new in zip(then.groups, self._now.groups, strict=True):
                if part := Touched() if added else touched(old, new):
                    earlier.append(f"select {as_sent} from ({part.current(old)})")
                    later.append(f"select {names(self._columns)} from ({part.current(new)})")
        if not later:
            return Sides(self._nothing, self._nothing, is_unchanged=True)
        return Sides(union_of(earlier), union_of(later))

    def rows_since(self, text: str | None) -> str:
        """A SELECT of `_change` and the columns, in a fixed order. They are all worked out before any is given."""
        columns, table = names(self._columns), f"{SCHEMA}.changes_{uuid.uuid4().hex}"
        if text is None:
            self._session.bind(self._name)
            query = f"select 'insert' as _change, {columns} from {name(self._name)}"
        else:
            query = self._compared(self.since(text))
        with self._session.errors():
            self._session.db.execute(f"create table {table} as {query}")
        return f"select * from {table} order by {names(self._feed.row_key) if self._feed.key else 'all'}"

    def _compared(self, sides: Sides) -> str:
        if self._feed.key:
            earlier, later = (f"select *, 1 as _row from ({side})" for side in (sides.earlier, sides.later))
            return self._now.groups[0].steps.bind(earlier=earlier, later=later).select("changes")
        # Nothing tells a reader which row an update would be meant for.
        return f"""
            with earlier as materialized ({sides.earlier}), later as materialized ({sides.later})
            select 'delete' as _change, * from (from earlier except all from later)
            union all
            select 'insert', * from (from later except all from earlier)"""

    def _views_at(self, cursor: Cursor) -> FeedQueries:
        session, feed = self._session, self._feed
        for own in feed.with_suppliers:
            if own.rule.deleted_when and not is_repeatable(f"select (\n{own.rule.deleted_when}\n)", set()):
                raise StartAgain(self._name, "its deleted_when depends on the clock, on chance or on another table")
        if (entries := cursor.entries.find_in(self._now.ledger)) is None:
            raise StartAgain(self._name, "the ledger entries that it names cannot be found in this lake")
        since = [entry for name, entry in self._now.ledger.named_entries().items() if name not in entries]
        if any(entry["kind"] == "erase" or entry.get("cause") == "erase" for entry in since):
            raise StartAgain(self._name, "records have been erased, which you must remove from your copies too")
        # What had expired by then was missing from the rows of that time too.
        standing = zip(self._now.ledger.names, self._now.ledger.entries(), strict=True)
        known: list[Entry] = [entry for name, entry in standing if name in entries and entry["kind"] != "rewrite"]
        known += [entry for entry in since if entry.get("horizon")]

        # The contracts of that time choose the loads. Today's settings then say what may be assumed of those loads.
        groups, label = groups_of(self._name, feed), uuid.uuid4().hex
        as_then = [replace(steps, label=steps.label + label).given(**cursor.contracts.model_dump()) for steps in groups]
        bound = [
            steps.given(**{setting: today.values[setting] for setting in ("contract", "own_contracts")})
            for steps, today in zip(bind_ledger(session.db, as_then, known, SCHEMA), groups, strict=True)
        ]
        then = FeedQueries(session.db, session.scans, self._now.ledger, feed, known, bound)
        self._check_config(cursor, then)
        if expired_needs(then):
            raise StartAgain(self._name, "it is too old: rows of that time have expired")
        return then

    def _check_config(self, cursor: Cursor, then: FeedQueries) -> None:
        if rule_digest(then) != cursor.rule:
            raise StartAgain(
                self._name,
                "it is from an earlier release, or its key, its rule or the names of its suppliers have changed",
            )
        for column, digest in column_digests(then).items():
            if cursor.columns.get(column, digest) != digest:
                raise StartAgain(self._name, f"the type or the aliases of the column {column} have changed")
        for contract in {delivery.contract for group in then.groups for delivery in group.loaded if delivery.contract}:
            try:
                projection(self._name, self._feed, stored_columns(then.ledger, self._feed, contract))
            except UsageError:
                raise StartAgain(self._name, "the rows of that time do not fit today's columns") from None
