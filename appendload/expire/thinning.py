"""Works out which rows of a feed's loads may expire, and writes a load's data again without them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from appendload import times
from appendload.ledger.entries import Thinning
from appendload.load.parquet import RowGroupWriter
from appendload.query import Group
from appendload.query.expired_needs import StoredLoad, at_horizon, contest, stored_loads
from appendload.query.older_contracts import source_column, stored_columns
from appendload.rule import literal, names

_OUTRANKING_LOADS_IN_USE = """
select distinct outranking_load
from {{ ref("outranking_loads") }}
where load_id in (select load_id from {{ ref("relied_on") }})
"""


@dataclass(frozen=True)
class ThinnedLoad:
    load: StoredLoad
    rows: int
    """How many it loses."""
    why: Thinning

    @property
    def rows_left(self) -> int:
        return self.load.stored_rows - self.rows


class GroupThinning:
    """Making it only reads. `loads` are those that lose rows.

    The loads of `unsettled` deliveries lose no rows and outrank none, because they may yet be replaced.
    """

    def __init__(self, group: Group, horizon: datetime, unsettled: set[str]) -> None:
        self._group, self._horizon, self._db = group, horizon, group.db
        self._winners = group.table("winners_at_horizon")
        self._old = [
            load for load in stored_loads(group) if self._is_old(load.received_at) and load.delivery not in unsettled
        ]
        self._settled = [
            delivery
            for delivery in group.loaded
            if self._is_old(delivery.received_at) and delivery.delivery not in unsettled
        ]
        self._counting = {load.delivery: load for load in self._old if load.counts}
        self.loads = [*self._outranked(), *self._not_counting()]

    def _why(self, load: StoredLoad, winners: set[str] | None) -> Thinning:
        """`winners` are the deliveries whose rows outrank those that go. None if they go for not counting."""
        why = Thinning(horizon=times.iso(self._horizon), load_id=load.load_id, was_serving=load.serves)
        if winners is not None:
            outranking = [self._counting[winner] for winner in sorted(winners) if self._counting[winner] != load]
            why["kept_for"] = [spellings[0] for spellings in self._group.steps.values["needs_kept"]]
            why["outranked_by"] = [other.load_id for other in outranking if other.position >= load.position]
            why["outranked_by_earlier"] = [other.load_id for other in outranking if other.position < load.position]
        return why

    def _outranked(self) -> Iterator[ThinnedLoad]:
        if not self._counting:
            return
        steps = at_horizon(self._group, self._horizon).bind(loaded_rows=self._group.rows_of(self._settled))
        columns = names(dict.fromkeys([*self._group.feed.row_key, "_delivery", "_row"]))
        self._db.execute(
            f"create or replace table {self._winners} as "
            f"select {columns} from ({steps.select('winners')}) order by _delivery"
        )
        lost, winners = defaultdict[str, int](int), defaultdict[str, set[str]](set)
        query = steps.bind(winners=f"select * from {self._winners}").select("outranked")
        for delivery, winner, rows in self._db.execute(query).fetchall():
            lost[delivery] += rows
            winners[delivery].update(filter(None, [winner]))
        for delivery, rows in sorted(lost.items()):
            load = self._counting[delivery]
            yield ThinnedLoad(load, rows, self._why(load, winners[delivery]))

    def _not_counting(self) -> Iterator[ThinnedLoad]:
        """Superseded and retracted loads, and those that a reprocess has replaced, lose all their rows."""
        # A revision that was received since the horizon may yet be retracted.
        replaced_in_time = {delivery.file_id for delivery in self._settled}
        serving = {load.load_id for load in self._old if load.serves}
        loads = [
            load
            for load in self._old
            if load.stored_rows
            and not load.counts
            and (load.status != "superseded" or load.file_id in replaced_in_time)
            and (load.serves or load.load_id not in serving)
        ]
        if not loads:
            return
        query = self._group.steps.query(_OUTRANKING_LOADS_IN_USE, through_outranking_loads="counts")
        outranking = {load_id for (load_id,) in self._db.execute(query).fetchall()}
        successors = self._successors([load for load in loads if load.load_id in outranking])
        for load in loads:
            if load.load_id not in outranking or load.load_id in successors:
                yield ThinnedLoad(load, load.stored_rows, self._why(load, successors.get(load.load_id)))

    def _is_old(self, received_at: datetime | None) -> bool:
        return received_at is not None and received_at <= self._horizon

    def _successors(self, former: list[StoredLoad]) -> dict[str, set[str]]:
        """The deliveries that have taken each load's place. A load is left out unless all its rows are outranked."""
        if not former or not self._group.feed.key:
            return {}
        query = f"""
            select _load, list(distinct _delivery)
            from ({contest(self._group, self._horizon, former).select("winners")})
            group by _load
            having not bool_or(_is_former)"""
        found = {load_id: set(deliveries) for load_id, deliveries in self._db.execute(query).fetchall()}
        return {load_id: deliveries for load_id, deliveries in found.items() if deliveries <= self._counting.keys()}

    def write(
        self, thinned: ThinnedLoad, data: Path, old_spans: Path | None, scratch: Path
    ) -> tuple[Path, Path | None]:
        """The load's new data and spans. Several threads may call it."""
        staying = pa.array([], pa.int64())
        if thinned.rows_left:
            with self._db.cursor() as db:
                query = f"select _row from {self._winners} where _delivery = {literal(thinned.load.delivery)}"
                staying = db.sql(query).to_arrow_table()["_row"].combine_chunks()
        schema = pq.read_schema(data)
        with_statistics = [name for name in schema.names if name not in ("_row", "_line", "_file")]
        with (
            RowGroupWriter(scratch / "data", schema, True, with_statistics) as new_data,
            RowGroupWriter(scratch / "spans", schema) as spans,
            pq.ParquetFile(data) as file,
        ):
            if old_spans:
                spans.write(pq.read_table(old_spans, partitioning=None).select(schema.names).cast(schema))
            for batch in file.iter_batches(1 << 17, use_threads=False):
                rows = pa.Table.from_batches([batch])
                stays = pc.is_in(rows["_row"], staying)
                new_data.write(rows.filter(stays))
                if "kept_for" in thinned.why and self._group.feed.rule.has_spans:
                    spans.write(self._spans_of(rows.filter(pc.invert(stays)), thinned.load.contract))
        if (left := pq.read_metadata(new_data.path).num_rows) != thinned.rows_left:
            raise AssertionError(f"{left} rows would be left of {thinned.load.data}, which is not what was planned")
        return new_data.path, spans.path if spans.path.exists() else None

    def _spans_of(self, rows: pa.Table, contract: str) -> pa.Table:
        """For each scope value and place: a row with its least window value and its count, and one with its greatest.

        The places are those by which `views/core/spans.sql` tells stray values: an hour, or a number.
        """
        feed = self._group.feed
        stored = stored_columns(self._group.ledger, feed, contract)
        scope = [name for column in feed.rule.scope if (name := source_column(column, feed, stored))]
        window = source_column(feed.rule.window, feed, stored) if feed.rule.window else None
        ends = [(window, "min"), (window, "max")] if window and window not in scope else []
        same = [*scope, "_received_at", "_file", "_delivery"]
        placed = rows.append_column("_place", _place_of(rows[window]) if ends else pa.repeat(0, len(rows)))
        groups = placed.group_by([*same, "_place"], use_threads=False).aggregate([([], "count_all"), *ends])
        columns = {field.name: pa.nulls(len(groups), field.type) for field in rows.schema}
        columns |= {name: groups[name] for name in same} | {"_line": pa.repeat(0, len(groups))}
        least = columns | {"_row": groups["count_all"]} | {name: groups[f"{name}_min"] for name, _ in ends}
        greatest = columns | {"_row": pa.repeat(0, len(groups))} | {name: groups[f"{name}_max"] for name, _ in ends}
        return pa.concat_tables(pa.table(end, rows.schema) for end in ([least, greatest] if ends else [least]))


def _place_of(values: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_timestamp(values.type):
        return pc.floor_temporal(values, unit="hour")
    return pa.chunked_array([pa.repeat(0, len(values))]) if pa.types.is_string(values.type) else values
