"""Writes views that stay live in plain DuckDB: the same rule, bound to globs rather than to lists of files."""

import json
from pathlib import Path
from typing import NamedTuple

import duckdb

from appendload.config import Config
from appendload.errors import UsageError
from appendload.export.view_file.database import StepsFor, statements, write_database
from appendload.lake_config.stored_form import rule_hash
from appendload.ledger import FIELDS, Delivery, Ledger
from appendload.ledger.entries import outcomes_among
from appendload.ledger.statuses import ledger_steps
from appendload.query.checkpoints.manifest import settings_hash
from appendload.query.feed_queries import FeedQueries
from appendload.query.older_contracts import counted_types, projection, row_types, stored_columns
from appendload.query.scans import REJECTS, Types, no_rows
from appendload.query.session import Session
from appendload.rule import (
    Step,
    Steps,
    groups_of,
    literal,
    name,
    names,
    open_duckdb,
    scratch_cursor,
    sql_error,
    union_of,
)
from appendload.rule.engine import exact_path
from appendload.store import Denied, Lake
from appendload.store.config_log import FOLDER as CONFIG_FOLDER
from appendload.tabular import replacing

_HEADING = """\
-- Written by `appendload views`. These views read the lake afresh in each query.
-- Write them again after changing the config.
"""
_S3_HELP = """\
-- They hold no credentials. Give DuckDB your own first, for example:
--   install httpfs; install aws; load httpfs; load aws;
--   create secret (type s3, provider credential_chain{endpoint});
"""
_MANIFEST_LOADS = "select manifest, unnest(loads) as data, unnest(range(len(loads))) as place from live_manifests"
_LEDGER_FIELDS = {field: [kind[:-2]] if kind[-1] == "]" else kind for field, kind in FIELDS.items()} | {
    "settings": "json"
}


class _Objects(NamedTuple):
    """What the lake has for one group of suppliers while the file is written."""

    folder: str
    ledger: Ledger
    deliveries: list[Delivery]
    contracts: list[str]
    every_contract: list[str]
    samples: dict[str, str]
    """One data object for each contract that has any."""


class LiveViewFile:
    def __init__(self, config: Config, lake: Lake) -> None:
        self.config, self.lake = config, lake
        self.problems: list[str] = []
        self._samples: dict[str, str] = {}  # Each Parquet glob, and one object that it matches.
        with Session(config, lake) as session:
            self._feeds = [self._steps_of(queries) for queries in session.all_feeds()]
        self._own = self._own_views()

    def _statements(self, stored: bool) -> list[str]:
        return [*statements(self.config, self._feeds, stored), *self._own]

    def _own_views(self) -> list[str]:
        creating = []
        with Session.without_data(self.config) as trial:
            trial.bind(*trial.own.paths)
            self.problems += trial.view_problems
            for view, select in trial.working_views.items():
                if "findings" in trial.own.references_of(select).names:
                    self.problems.append(f"views/{view}.sql is left out, as a view file has no findings.")
                else:
                    creating.append(f"create or replace view {name(trial.own.paths[view].stem)} as\n{select}")
        return creating

    def script(self) -> str:
        heading, location = _HEADING, self.config.lake
        if location.is_s3:
            scheme, _, host = (location.endpoint_url or "").partition("://")
            endpoint = f", endpoint {literal(host)}, url_style 'path', use_ssl {str(scheme == 'https').lower()}"
            heading += _S3_HELP.format(endpoint=endpoint if host else "")
        return heading + "".join(f"\n{statement}\n;\n" for statement in self._statements(stored=False))

    def write(self, out: Path) -> None:
        if out.suffix not in (".sql", ".duckdb"):
            raise UsageError("--out must end in .duckdb or .sql.")
        # A reader of the old file locks out writers, so a new one takes its place.
        with replacing(out) as draft:
            if out.suffix == ".sql":
                draft.write_text(self.script(), encoding="utf-8")
            else:
                self._write_database(draft)

    def _write_database(self, path: Path) -> None:
        with open_duckdb() as db:
            if self.lake.store.root is None:
                from appendload.query.remote import FilesByAddress

                db.register_filesystem(FilesByAddress(self.lake, samples=self._samples))
            try:
                write_database(db, path, self._statements(stored=True))
            except duckdb.Error as error:
                raise UsageError(f"The views could not be written: {sql_error(error)}") from None

    def _steps_of(self, queries: FeedQueries) -> StepsFor:
        pairs = zip(groups_of(queries.name, queries.feed), queries.groups, strict=True)
        groups = [self._over_globs(steps, group.deliveries, queries) for steps, group in pairs]
        return lambda view: [plain if view else by_checkpoint for plain, by_checkpoint in groups]

    def _over_globs(self, steps: Steps, deliveries: list[Delivery], queries: FeedQueries) -> tuple[Steps, Steps]:
        """The plain rule; and the same for `F` alone, by way of a checkpoint when there is one."""
        ledger, record = queries.ledger, self.lake.recorded
        feed = steps.feed
        folder = exact_path(self.lake.store.url) + ledger.feed_folder
        wanted = {delivery.delivery: feed.of(delivery.supplier).contract.hash for delivery in deliveries}
        loads = [load for load in ledger.of_kind("load") if load["delivery"] in wanted]
        samples = {load["contract"]: load["data"] for load in loads}
        older = [load["written_at"] for load in loads if load["contract"] != wanted[load["delivery"]]]
        in_force = [feed.contract, *(feed.of(supplier).contract for supplier in steps.named_suppliers)]
        current = {contract.hash: json.dumps(contract.settings) for contract in in_force}
        contracts = sorted({*current, *samples})
        every_contract = sorted(
            {*feed.contract_hashes, *samples, *(entry["contract"] for entry in ledger.of_kind("contract"))}
        )
        steps = steps.materializing("stored_entries", "ledger", "coverage", *ledger_steps(feed))
        steps = steps.materializing("expiry", "stored_loads", "thinnings").given(
            may_have_expired=True,
            ledger_glob=f"{folder}/ledger/{ledger.log.glob}",
            has_commits=not ledger.log.is_loose,
            last_commit=ledger.number,
            config_glob=f"{exact_path(self.lake.store.url)}{CONFIG_FOLDER}*.json" if record else None,
            config_number=record.number if record else 0,
            feed_folder=ledger.feed_folder,
            rule_hash=rule_hash(queries.feed),
            fields=json.dumps(_LEDGER_FIELDS),
            column_types=json.dumps({"columns": {column: {"type": "varchar"} for column in feed.columns}}),
            current_settings=current,
            every_contract=every_contract,
            contracts=contracts,
            last_older_load=max(older, default="infinity"),
        )

        objects = _Objects(folder, ledger, deliveries, contracts, every_contract, samples)
        if feed.rule.has_spans:
            removed = self._rows(steps.given(object="spans", count="length(spans)"), objects)
            steps = steps.given(has_removed_rows=True).bind(removed_rows=removed)

        glob = f"{folder}/rejects/*.parquet"
        some_rejects = next((entry["rejects"] for entry in outcomes_among(ledger.entries()) if entry["rejects"]), None)
        self._samples[glob] = some_rejects or self._placeholder(f"{ledger.feed_folder}/rejects/none", REJECTS)
        rejects = steps.given(
            object="rejects", count="rejected_rows", condition="rejects is not null", passed_over=None, among=None
        )
        steps = steps.bind(
            stored_entries=steps.render("live_ledger"),
            ledger=steps.given(field_names=list(FIELDS)).render("rewritten_ledger"),
            loaded_rows=self._rows(steps.given(object="data", count="stored_rows"), objects),
            rejected_rows=rejects.given(globs=[glob], projection=names(REJECTS)).render("live_rows"),
        )
        return steps, self._with_checkpoint(steps, objects)

    def _with_checkpoint(self, steps: Steps, objects: _Objects) -> Steps:
        settings, caches = settings_hash(steps), f"{objects.folder}/cache*/**"
        glob, types = f"{caches}/winners-{settings}-*.parquet", counted_types(steps.feed) | {"_covered": "boolean"}
        try:
            self._samples[glob] = self._placeholder(
                f"{objects.ledger.feed_folder}/cache-empty/winners-{settings}", types
            )
        except Denied:
            self.problems.append(f"{steps.feed_name} will be slower than it could be, as the lake is read-only to you.")
            return steps
        steps = steps.given(manifest_glob=f"{caches}/checkpoint-{settings}-*.json", winners_glob=glob)
        new = self._rows(steps.given(object="data", count="stored_rows"), objects, among="new_loads")
        every_row = steps.bound["loaded_rows"]
        plain_spans = steps.render("spans")
        spans = Step(
            f"with loaded_rows as not materialized (\n{every_row.sql}\n)\nselect * from (\n{plain_spans.sql}\n)",
            (*every_row.reads, *(step for step in plain_spans.reads if step != "loaded_rows")),
        )
        steps = steps.bind(
            checkpoint_loads=Step("select unnest(loads) as data from live_checkpoint", ("live_checkpoint",)),
            manifest_loads=Step(_MANIFEST_LOADS, ("live_manifests",)),
            spans=spans,
            loaded_rows=new,
            new_rows=steps.render("counted_rows"),
            new_winners=steps.render("winners"),
        )
        steps = steps.using(winners="live_winners", counted_rows="live_rows_to_rank")
        return steps.materializing("statuses", "candidates", "live_manifests", "live_checkpoint", "new_loads")

    def _rows(self, steps: Steps, objects: _Objects, among: str | None = None) -> Step:
        """The rows of the objects in one column of `statuses`, whichever contract they were written under."""
        feed_name, feed, folder = steps.feed_name, steps.feed, objects.folder
        parts, rows = [], steps.given(passed_over=None, among=among)
        for contract in objects.contracts:
            served = f"data like {literal(f'%-{contract}-%')}"
            stored = stored_columns(objects.ledger, feed, contract)
            try:
                columns = projection(feed_name, feed, stored)
            except UsageError as error:
                if any(delivery.contract == contract for delivery in objects.deliveries):
                    raise
                # No delivery is served by it now, but restoring one could change that.
                parts.append(no_rows(row_types(feed.columns), str(error), f"from statuses where {served}"))
                continue
            stem = f"{objects.ledger.feed_folder}/data-empty/none/none-{contract}"
            glob = f"{folder}/data*/*/*-{contract}-*.parquet"
            self._samples[glob] = objects.samples.get(contract) or self._placeholder(stem, row_types(stored))
            parts.append(rows.given(globs=[glob], projection=columns, condition=served).render("live_rows").sql)

        # Loads under contracts that are still to come. The first glob only gives the columns.
        globs = [f"{folder}/data*/*/*-{feed.contract.hash}-*.parquet", f"{folder}/data*/*/*.parquet"]
        self._samples[globs[1]] = self._samples[globs[0]]
        known = literal(f"-({'|'.join(objects.every_contract)})-[0-9a-f]+[.]parquet$")
        newer = rows.given(globs=globs, projection=names(row_types(feed.columns)), passed_over=known)
        parts.append(newer.given(condition=f"not regexp_matches(data, {known})").render("live_rows").sql)
        return Step(union_of(parts), reads=("statuses", *filter(None, [among])))

    def _placeholder(self, stem: str, types: Types) -> str:
        """A Parquet file with no rows, because in DuckDB 1.x a glob that matches nothing is an error."""
        if existing := self.lake.store.list(stem):
            return existing[0].key
        self.lake.prepare()
        with self.lake.scratch() as scratch, scratch_cursor() as db:
            db.execute(f"copy ({no_rows(types)}) to {literal(str(scratch / 'empty'))} (format parquet)")
            return self.lake.put(stem, ".parquet", scratch / "empty")
