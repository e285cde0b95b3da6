"""Compares two sets of a feed's rows, in DuckDB.

Rows with the same values on both sides drop out. The rest are paired by key: a pair is an update, and a row that is
left over is an insert or a delete. In the SQL, the columns of both configs are named by number.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, Literal

import duckdb
import pyarrow as pa

from appendload.config import Feed
from appendload.diff.rows import SavedRows
from appendload.diff.values import comparable
from appendload.results import ChangedRow, RowChanges, SupplierChanges
from appendload.rule import name, open_duckdb
from appendload.rule.engine import parquet_file

SAMPLES = 5
_PLACE = ["_file", "_row"]
_NEWEST_FIRST = "_received_at desc, _file desc, _row desc, _delivery"
Change = Literal["inserted", "updated", "deleted"]
_CHANGES: tuple[Change, ...] = ("inserted", "updated", "deleted")


def compare(before: SavedRows, after: SavedRows, memory_limit: str | None) -> RowChanges:
    with open_duckdb(memory_limit=memory_limit) as db:
        db.execute("set preserve_insertion_order = false")
        return _Comparison(db, before, after).changes()


def _equal(columns: Sequence[str]) -> str:
    return " and ".join(f"ours.{column} is not distinct from theirs.{column}" for column in columns)


def _numbered(table: str, columns: Sequence[str]) -> str:
    """Rows that agree in these columns get different numbers, so each matches at most one row of the other side."""
    nth = f"row_number() over (partition by {', '.join(columns)} order by {_NEWEST_FIRST})"
    return f"(select *, {nth} as nth from {table})"


class _Comparison:
    def __init__(self, db: duckdb.DuckDBPyConnection, before: SavedRows, after: SavedRows) -> None:
        self._db, self._before, self._after = db, before, after
        old, new = self._old, self._new = before.feed, after.feed
        self._columns = list(new.columns | old.columns)
        self._retyped = [c for c in new.columns if c in old.columns and old.columns[c].type != new.columns[c].type]
        self._key = [column for column in new.key if column in old.key]

    def _shown(self, column: str) -> str:
        return f"_value_{self._columns.index(column)}"

    def _compared(self, column: str) -> str:
        return self._shown(column) + ("_compared" if column in self._retyped else "")

    def changes(self) -> RowChanges:
        self._read_both_sides()
        totals = dict(self._db.execute("select _supplier, count(*) from new_0 group by all").fetchall())
        self._pair(*self._without_identical_rows())
        counts: dict[str, Counter[str]] = defaultdict(Counter, {supplier: Counter() for supplier in totals})
        for supplier, change, rows in self._db.execute(
            "select _supplier, change, count(*) from pairs group by all"
        ).fetchall():
            counts[supplier][change] = rows
        suppliers = [
            SupplierChanges(
                supplier=supplier,
                inserted=found["inserted"],
                updated=found["updated"],
                deleted=found["deleted"],
                unchanged=totals.get(supplier, 0) - found["inserted"] - found["updated"],
            )
            for supplier, found in sorted(counts.items())
        ]
        return RowChanges(
            inserted=sum(supplier["inserted"] for supplier in suppliers),
            updated=sum(supplier["updated"] for supplier in suppliers),
            deleted=sum(supplier["deleted"] for supplier in suppliers),
            unchanged=sum(supplier["unchanged"] for supplier in suppliers),
            paired_by=[*self._new.supplier_column, *(self._key or _PLACE)],
            columns=self._updates_by_column(),
            added_columns=[column for column in self._new.columns if column not in self._old.columns],
            dropped_columns=[column for column in self._old.columns if column not in self._new.columns],
            retyped_columns=self._retyped,
            suppliers=suppliers if self._new.has_suppliers else [],
            samples=[row for change in _CHANGES for row in self._samples(change)],
        )

    def _read_both_sides(self) -> None:
        old_rows, new_rows = parquet_file(self._before.parquet), parquet_file(self._after.parquet)
        if self._new.has_suppliers and not self._old.has_suppliers:
            # Today's rows get the supplier that the new config gives to their delivery.
            owners = {"_delivery": list(self._after.suppliers), "_supplier": list(self._after.suppliers.values())}
            self._db.register("owners", pa.table(owners, pa.schema(dict.fromkeys(owners, pa.string()))))
            old_rows += " left join owners using (_delivery)"
        self._db.execute(f"create view old_0 as select {self._select_list(self._old, self._new)} from {old_rows}")
        self._db.execute(f"create view new_0 as select {self._select_list(self._new, self._old)} from {new_rows}")

    def _select_list(self, own: Feed, other: Feed) -> str:
        parts = ["_supplier" if self._new.has_suppliers else "null::varchar as _supplier"]
        for column in self._columns:
            value = name(column) if column in own.columns else f"null::{other.columns[column].sql_type}"
            parts.append(f"{value} as {self._shown(column)}")
        for column in self._retyped:
            form = comparable(name(column), own.columns[column], other.columns[column])
            parts.append(f"{form} as {self._compared(column)}")
        return ", ".join([*parts, "_received_at", "_delivery", *_PLACE])

    def _without_identical_rows(self) -> tuple[str, str]:
        """Returns the tables of the old and the new rows that are left."""
        values = ["_supplier", *map(self._compared, self._columns)]
        has_one_key = self._key and {*self._old.row_key} == {*self._new.row_key}
        # Each round has the columns to match, and whether several rows may agree in them. Of identical rows, those
        # that have stayed in their place go first, so that the ones that are left are those that did change.
        rounds = (
            [(values, False)]
            if has_one_key
            else [([*values, "_delivery", "_row"], False), ([*values, *_PLACE], True), (values, True)]
        )
        for done, (columns, may_repeat) in enumerate(rounds):
            for side, other in (("old", "new"), ("new", "old")):
                ours, theirs, kept, matched = f"{side}_{done}", f"{other}_{done}", "ours.*", columns
                if may_repeat:
                    ours, theirs = _numbered(ours, columns), _numbered(theirs, columns)
                    kept, matched = "ours.* exclude (nth)", [*columns, "nth"]
                self._db.execute(
                    f"create table {side}_{done + 1} as "
                    f"select {kept} from {ours} as ours anti join {theirs} as theirs on {_equal(matched)}"
                )
            if done:
                self._db.execute(f"drop table old_{done}; drop table new_{done}")
        return f"old_{len(rounds)}", f"new_{len(rounds)}"

    def _pair(self, old: str, new: str) -> None:
        key = ["_supplier", *(map(self._compared, self._key) if self._key else _PLACE)]
        self._db.execute(f"""
            create table pairs as
            select
                case when ours.nth is null then 'inserted' when theirs.nth is null then 'deleted' else 'updated' end
                    as change,
                coalesce(theirs._supplier, ours._supplier) as _supplier,
                ours as old_row,
                theirs as new_row
            from {_numbered(old, key)} as ours
            full join {_numbered(new, key)} as theirs on {_equal([*key, "nth"])}
        """)

    def _differs(self, column: str) -> str:
        return f"old_row.{self._compared(column)} is distinct from new_row.{self._compared(column)}"

    def _updates_by_column(self) -> dict[str, int]:
        counts = ", ".join(f"count(*) filter ({self._differs(column)})" for column in self._columns)
        [found] = self._db.execute(f"select {counts} from pairs where change = 'updated'").fetchall()
        return {column: rows for column, rows in zip(self._columns, found, strict=True) if rows}

    def _samples(self, change: Change) -> list[ChangedRow]:
        side = "old_row" if change == "deleted" else "new_row"
        order = ", ".join(f"{side}.{column}" for column in ("_supplier", *map(self._shown, self._key), *_PLACE))
        found = self._db.execute(
            f"select {side}._supplier, {side}._file, {side}._row, old_row, new_row, "
            f"[{', '.join(map(self._differs, self._columns))}] "
            f"from pairs where change = '{change}' order by {order} limit {SAMPLES}"
        ).fetchall()
        return [
            ChangedRow(
                change=change,
                supplier=supplier,
                file=file,
                row=row,
                old=None if change == "inserted" else self._values(old, self._old),
                new=None if change == "deleted" else self._values(new, self._new),
                changed=[c for c, differs in zip(self._columns, flags, strict=True) if differs and change == "updated"],
            )
            for supplier, file, row, old, new, flags in found
        ]

    def _values(self, row: dict[str, Any], feed: Feed) -> dict[str, Any]:
        return {column: row[self._shown(column)] for column in feed.columns}
