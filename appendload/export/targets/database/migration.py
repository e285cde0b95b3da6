"""Gives a table the columns and the key of its view. It changes only what we made."""

from appendload.config import Column, Feed
from appendload.export.targets.database.base import Target
from appendload.export.targets.database.record import TableShape
from appendload.query.older_contracts import source_column
from appendload.rule import name, names


def renames(feeds: list[Feed], shape: TableShape, there: dict[str, str], wanted: dict[str, str]) -> dict[str, str]:
    """New names by old name, as the feeds' aliases tell. Renaming keeps the indexes and views that use a column."""
    gone = {column: Column(type="string") for column in shape.columns if column in there and column not in wanted}
    new = {column: feed for feed in feeds for column in feed.columns if column in wanted and column not in there}
    return {old: column for column, feed in new.items() if (old := source_column(column, feed, gone))}


class Migration:
    """`there` and `wanted` are the table's and the view's columns, in the target's types."""

    def __init__(
        self,
        target: Target,
        table: str,
        before: TableShape,
        there: dict[str, str],
        wanted: dict[str, str],
        key: list[str],
    ) -> None:
        self._target, self._table, self._wanted, self._key = target, table, wanted, key
        self._is_new, self._created, self._old_key = not there, before.created or not there, before.key
        self._ours = {column: kind for column, kind in before.columns.items() if column in there}
        self.there = dict(there)
        self._added = [column for column in wanted if column not in there]
        self._has_new_key = False

    @property
    def shape(self) -> TableShape:
        return TableShape(created=self._created, columns=self._ours, key=self._key)

    def change_columns(self, renamed: dict[str, str]) -> None:
        if self._is_new:
            declared = ", ".join(f"{name(column)} {kind}" for column, kind in self._wanted.items())
            self._target.execute(f"create table {self._table} ({declared})")
            self._ours, self.there = dict(self._wanted), dict(self._wanted)
            return
        for old, new in renamed.items():
            self._alter(f"rename column {name(old)} to {name(new)}")
            self._ours[new], self.there[new] = self._ours.pop(old), self.there.pop(old)
            self._added.remove(new)
        self._old_key = self._target.key_of(self._table) or [renamed.get(column, column) for column in self._old_key]
        # A type that someone else has changed is theirs to choose.
        retyped = [
            column
            for column, kind in self._ours.items()
            if self.there[column] == kind and self._wanted.get(column, kind) != kind
        ]
        if self._created and (set(self._old_key) != set(self._key) or set(retyped) & set(self._key)):
            self._has_new_key = True
            self._target.drop_key(self._table)
        for column in retyped:
            self._target.retype(self._table, column, self._wanted[column])
            self._ours[column] = self.there[column] = self._wanted[column]
        self._replace_columns()

    def _replace_columns(self) -> None:
        """In this order, as DuckDB takes `v` and `V` for one name, and never drops a table's last column."""
        gone = [column for column in self._ours if column not in self._wanted]
        respelled = [column for column in gone if column.lower() in map(str.lower, self._added)]
        self._drop(respelled)
        for column in self._added:
            self._alter(f"add column {name(column)} {self._wanted[column]}")
            self._ours[column] = self.there[column] = self._wanted[column]
        self._drop([column for column in gone if column not in respelled])

    def _drop(self, columns: list[str]) -> None:
        for column in columns:
            self._alter(f"drop column {name(column)}")
            del self._ours[column], self.there[column]

    def change_key(self) -> int:
        """Call it once `_staged` exists. Returns how many rows it deleted to make the key unique."""
        deleted = self._fit_rows_to_key() if self._has_new_key else 0
        if self._is_new or self._has_new_key:
            self._target.add_key(self._table, self._key)
        else:
            self._target.keep_key_usable(self._table)
        return deleted

    def _fit_rows_to_key(self) -> int:
        """A row stays if it can be told which row of the view it is, so that others' columns keep their values."""
        table, kept = self._table, [column for column in self._wanted if column not in self._added]
        old_key = [column for column in self._old_key or self._key if column in kept]
        if old_key and (unfilled := [column for column in self._key if column not in old_key]):
            filled = ", ".join(f"{name(column)} = s.{name(column)}" for column in unfilled)
            once = f"(select *, count(*) over (partition by {names(old_key)}) as _rows from _staged)"
            self._target.execute(
                f"update {table} as t set {filled} from {once} as s where s._rows = 1 and {self._same(old_key)}"
            )
        twice = f"(select {names(self._key)} from {table} group by {names(self._key)} having count(*) > 1)"
        shares_key = f"exists (select 1 from {twice} as s where {self._same(self._key)})"
        [(before,)] = self._target.rows(f"select count(*) from {table}")
        for condition in (
            f"not exists (select 1 from _staged as s where {self._same(self._key)})",
            f"{shares_key} and not exists (select 1 from _staged as s where {self._same([*self._key, *kept])})",
            shares_key,
        ):
            self._target.execute(f"delete from {table} as t where {condition}")
        [(after,)] = self._target.rows(f"select count(*) from {table}")
        return int(before - after)

    def _same(self, columns: list[str]) -> str:
        return " and ".join(
            self._target.same(f"t.{name(column)}", f"s.{name(column)}::{self.there[column]}") for column in columns
        )

    def _alter(self, change: str) -> None:
        self._target.execute(f"alter table {self._table} {change}")
