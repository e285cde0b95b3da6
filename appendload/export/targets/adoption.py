"""Tells from its rows whether a table that records no owner was published from this lake.

Release 2 recorded none. The lake may have loaded more since, so the rows are compared with the view as it was at
the times when a publish is likely to have run.
"""

from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path

from appendload.errors import DataError
from appendload.export.targets.request import Request
from appendload.ledger import Entry, Ledger
from appendload.query import Session
from appendload.query.own_views import OwnViews
from appendload.rule import column_types, name
from appendload.rule.engine import exact_path, text_list

_PAUSES = (timedelta(0), timedelta(seconds=1), timedelta(minutes=1), timedelta(hours=1))
_MOMENTS_PER_PAUSE = 6


def has_older_feed(request: Request) -> bool:
    """Whether release 2 can have published the view from this lake. A new lake may well have the same rows."""
    feeds = request.lake.recorded.feeds if request.lake.recorded else {}
    read = OwnViews(request.config).feeds_read_by(request.query)
    return not read or any(feeds[feed].from_older_format for feed in read if feed in feeds)


def rows_agree(request: Request, files: list[Path], columns: list[str]) -> bool:
    """`files` are Parquet files with all the table's rows. `columns` are those that both it and the view have."""
    return bool(files and columns) and _TargetComparison(request, files, columns).agrees()


def _written_at(entry: Entry) -> datetime:
    return datetime.fromisoformat(entry["written_at"])


class _TargetComparison:
    def __init__(self, request: Request, files: list[Path], columns: list[str]) -> None:
        self._request, self._columns = request, ", ".join(map(name, columns))
        with request.open_session() as session, session.ready_for(request.query) as db:
            types = column_types(db, f"({request.query})")
            self._ledgers = [Ledger(request.lake, feed) for feed in session.own.feeds_read_by(request.query)]
        self._entries = [entry for ledger in self._ledgers for entry in ledger.entries()]
        typed = ", ".join(f"try_cast({name(column)} as {types[column]}) as {name(column)}" for column in columns)
        paths = text_list([exact_path(file) for file in files])
        self._table = f"select {typed} from read_parquet({paths}, hive_partitioning = false)"

    def agrees(self) -> bool:
        if self._agrees_at(None):
            return True
        complete_at = self._first_had_every_row() if self._request.feed else None
        if complete_at and self._key_has_changed():
            return True  # The rows that the old key chose cannot be worked out any more.
        return any(map(self._agrees_at, self._moments(complete_at)))

    def _agrees_at(self, moment: datetime | None) -> bool:
        request, view = self._request, f"select {self._columns} from ({self._request.query})"
        counts = f"""
            with there as materialized ({self._table}), here as materialized ({view})
            select (select count(*) from there), (select count(*) from here), count(*)
            from (from there intersect all from here)"""
        known = Session(request.config, request.lake, known_at=moment, ledgers=self._ledgers, findings=request.findings)
        try:
            with known, known.ready_for(request.query) as db:
                [(there, here, shared)] = db.execute(counts).fetchall()
        except DataError:
            if moment is None:
                raise
            return False  # The rows of that time have expired.
        return bool(shared) and max(there, here) - shared <= self._rows_erased_after(moment)

    def _rows_erased_after(self, moment: datetime | None) -> int:
        """At most. The lake has forgotten them for all times, and the table may still have them."""
        if not moment or not any(entry["kind"] == "erase" and _written_at(entry) > moment for entry in self._entries):
            return 0
        loads = [entry for entry in self._entries if entry["kind"] == "load"]
        return sum(load["rows"] - load.get("stored_rows", load["rows"]) for load in loads)

    def _first_had_every_row(self) -> datetime | None:
        """When the feed had loaded each of the table's rows. None if it never has."""
        loads = sorted(self._ledgers[0].of_kind("load"), key=_written_at, reverse=True)
        loaded_at = {load["delivery"]: load["written_at"] for load in loads}
        query = f"""
            with _loads as (select unnest($1::varchar[]) as _delivery, unnest($2::varchar[]) as _loaded_at),
            _sent as (
                select row({self._columns}) as _values, min(_loaded_at) as _loaded_at
                from {name(f"{self._request.wanted.view}_versions")} join _loads using (_delivery) group by all
            )
            select max(_loaded_at), count(*) - count(_loaded_at)
            from ({self._table}) left join _sent on _values is not distinct from row({self._columns})"""
        with self._request.open_session() as session:
            session.bind(f"{self._request.wanted.view}_versions")
            with session.errors():
                [(last, unknown)] = session.db.execute(query, [list(loaded_at), list(loaded_at.values())]).fetchall()
        moment = datetime.fromisoformat(last) if last else None
        return moment if unknown <= self._rows_erased_after(moment) else None

    def _key_has_changed(self) -> bool:
        contracts = [entry["settings"] for entry in self._entries if entry["kind"] == "contract"]
        keys = {tuple(settings.get("key", ())) for settings in contracts}
        return bool(self._request.feed and keys - {tuple(sorted(self._request.feed.key))})

    def _moments(self, earliest: datetime | None) -> list[datetime]:
        """A publish runs in a pause between two entries. These are the first few and the last few of each length."""
        moments = sorted({moment for moment in map(_written_at, self._entries) if not earliest or moment >= earliest})
        chosen = set[datetime]()
        for pause in _PAUSES:
            starts = [moment for moment, following in pairwise(moments) if following - moment > pause]
            chosen.update(starts[-_MOMENTS_PER_PAUSE:], starts[:_MOMENTS_PER_PAUSE] if earliest else ())
        return sorted(chosen, reverse=not earliest)
