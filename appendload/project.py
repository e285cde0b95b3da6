"""The public interface. Each command is a thin shell over one method here.

The stages are imported when first used, which keeps `--help` and small commands quick.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Mapping
from datetime import date
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from appendload import times
from appendload.errors import UsageError, extra
from appendload.report import Outcome, Report
from appendload.text import chosen

if TYPE_CHECKING:
    import duckdb
    import pyarrow as pa

    from appendload.jobs.work import Job
    from appendload.query import Session
    from appendload.store import Lake

Feeds = str | Iterable[str] | None
When = str | date | None
Bound = str | date | int | None
Progress = Callable[[Outcome, int, int], None] | None


class Project:
    """A config and its lake. `config` is the path of `appendload.toml`, or of its folder.

    Methods that return a `Report` put bad files and outages in it rather than raise.
    Any method raises `UsageError` for a wrong argument or config, and `StoreError` if the lake is out of reach.
    """

    def __init__(self, config: str | PathLike[str] = "appendload.toml") -> None:
        from appendload.config import read_config

        self._config = read_config(Path(config))

    @cached_property
    def _lake(self) -> Lake:
        from appendload.store import open_lake

        return open_lake(self._config.lake, self._config.folder)

    @staticmethod
    def init(
        source: str,
        *,
        feed: str | None = None,
        config: str | PathLike[str] = "appendload.toml",
        endpoint_url: str | None = None,
        profile: str | None = None,
    ) -> dict[str, Any]:
        """Sample the source's files and add a feed to the config, which is made if need be."""
        from appendload.draft import draft_config

        access = {"endpoint_url": endpoint_url, "profile": profile}
        return draft_config(source, feed, Path(config), {name: value for name, value in access.items() if value})

    def validate(self, feed: str, file: str | PathLike[str]) -> dict[str, Any]:
        """Check a local file, or an s3:// URL, against the feed's contract. Nothing is written."""
        from appendload.jobs.validate import validate_file

        return validate_file(self._config, feed, str(file))

    def run(
        self,
        feeds: Feeds = None,
        *,
        full: bool = False,
        workers: int | None = None,
        only: str | None = None,
        since: Bound = None,
        until: Bound = None,
        shard: tuple[int, int] | None = None,
        dry_run: bool = False,
        fail_fast: bool = False,
        compact: bool = True,
        dask: str | None = None,
        progress: Progress = None,
    ) -> Report:
        """Extract, then load. `progress` gets each outcome, how many are done, and how many there are."""
        job = _job(only, since, until, shard, compact=compact, dask=dask, full=full)
        return self._work(job, feeds, workers, dry_run, fail_fast, progress)

    def extract(
        self,
        feeds: Feeds = None,
        *,
        full: bool = False,
        workers: int | None = None,
        only: str | None = None,
        since: Bound = None,
        until: Bound = None,
        shard: tuple[int, int] | None = None,
        dry_run: bool = False,
        fail_fast: bool = False,
        progress: Progress = None,
    ) -> Report:
        """Copy the supplier's files that the ledger lacks."""
        job = _job(only, since, until, shard, load="nothing", full=full)
        return self._work(job, feeds, workers, dry_run, fail_fast, progress)

    def load(
        self,
        feeds: Feeds = None,
        *,
        workers: int | None = None,
        only: str | None = None,
        since: Bound = None,
        until: Bound = None,
        shard: tuple[int, int] | None = None,
        dry_run: bool = False,
        fail_fast: bool = False,
        compact: bool = True,
        dask: str | None = None,
        progress: Progress = None,
    ) -> Report:
        """Load the raw copies that have no outcome, and retry failed ones. The supplier is not touched."""
        job = _job(only, since, until, shard, compact=compact, dask=dask, copy=False)
        return self._work(job, feeds, workers, dry_run, fail_fast, progress)

    def reprocess(
        self,
        feeds: Feeds = None,
        *,
        all: bool = False,
        workers: int | None = None,
        only: str | None = None,
        since: Bound = None,
        until: Bound = None,
        shard: tuple[int, int] | None = None,
        dry_run: bool = False,
        fail_fast: bool = False,
        compact: bool = True,
        dask: str | None = None,
        progress: Progress = None,
    ) -> Report:
        """Load stale and failed deliveries (or `all`) again from their raw copies, under the current contract."""
        job = _job(only, since, until, shard, compact=compact, dask=dask, copy=False, load="all" if all else "stale")
        return self._work(job, feeds, workers, dry_run, fail_fast, progress)

    def plan(self, feeds: Feeds = None, *, shard: tuple[int, int] | None = None) -> Report:
        """The work that a run would do. Nothing is written."""
        return self.run(feeds, shard=shard, dry_run=True)

    def retract(self, feed: str, file_or_id: str, *, reason: str, all: bool = False) -> Report:
        """Withdraw a delivery. A path with several versions needs an id, or `all`."""
        from appendload.jobs.retract import set_mark

        return set_mark(self._config, self._lake, feed, file_or_id, "retract", reason, all)

    def restore(self, feed: str, file_or_id: str, *, all: bool = False) -> Report:
        """Take back a retraction."""
        from appendload.jobs.retract import set_mark

        return set_mark(self._config, self._lake, feed, file_or_id, "restore", None, all)

    def compact(self, feeds: Feeds = None) -> list[dict[str, Any]]:
        """Bring checkpoints and ledger packs up to date. It changes no answer."""
        from appendload.jobs.compact import compact
        from appendload.ledger import Ledger

        return [compact(self._config, Ledger(self._lake, name)) for name in self._config.chosen(feeds)]

    def verify(
        self, feeds: Feeds = None, *, deep: bool = False, repair: bool = False, rebuild: bool = False
    ) -> dict[str, Any]:
        """Check the ledger against the objects. `ok` is false if damage remains, or a rebuild gives other views."""
        from appendload.verify import verify

        return verify(self._config, self._lake, list(self._config.chosen(feeds)), deep, repair, rebuild)

    def audit(self, feed: str) -> dict[str, Any]:
        """Compare a whole table with its view, to see whether the watermark can be trusted."""
        from appendload.jobs.audit import audit

        return audit(self._config, self._lake, feed)

    def publish(self, names: Feeds = None) -> list[dict[str, Any]]:
        """Make each target equal to its view. A fault of one is its `error`, and does not stop the others."""
        from appendload.downstream.publish import publish

        return publish(self._config, self._lake, chosen(names, self._config.publish, "publish target"))

    def materialize(self, names: Feeds = None) -> list[dict[str, Any]]:
        """Build these tables and those that they use, where out of date. A fault of one is its `error`."""
        from appendload.downstream.tables import materialize

        return materialize(self._config, self._lake, chosen(names, self._config.tables, "table"))

    def check(self, feeds: Feeds = None, *, at: When = None) -> list[dict[str, Any]]:
        """The findings: none if all is well. Schedules are judged as of `at`, or now."""
        from appendload.downstream.checks import check

        session = self._session()
        session.at = times.instant(at) if at else session.at
        return check(session, list(self._config.chosen(feeds)))

    def serve(self, *, host: str = "127.0.0.1", port: int = 8000, ready: Callable[[str], None] | None = None) -> None:
        """Serve the API and the status page until interrupted. `ready` is told the address."""
        with extra("api"):
            from appendload.downstream.api.server import serve

        serve(self._config, self._lake, host, port, ready)

    def status(self, feeds: Feeds = None, *, html: str | PathLike[str] | None = None) -> dict[str, Any]:
        """What `status --json` prints. With `html`, the status page is written to that file too."""
        from appendload.downstream import page
        from appendload.downstream.status import status
        from appendload.tabular import replacing

        session, names = self._session(), list(self._config.chosen(feeds))
        if html:
            with replacing(Path(html)) as draft:
                draft.write_text(page.render(session, names), encoding="utf-8")
        return status(session, names)

    def explain(
        self, feed: str, values: Mapping[str, object] | None = None, *, file: str | None = None
    ) -> dict[str, Any]:
        """Every version of the rows with these column values, or the story of a file."""
        if bool(values) == bool(file):
            raise UsageError("Give either COLUMN=VALUE for a key, or --file NAME.")
        if file:
            from appendload.jobs.story import file_story

            return file_story(self._session(), feed, file)
        from appendload.jobs.explain import KeyStory

        return KeyStory(self._session(), feed, values or {}).tell()

    def connect(self, feeds: Feeds = None, *, known_at: When = None) -> duckdb.DuckDBPyConnection:
        """A DuckDB connection with the views of these feeds, as the lake is now. Connect again to see later loads."""
        session = self._session(known_at)
        session.bind_all(feeds)
        for problem in () if feeds else session.own.problems.values():
            warnings.warn(problem, stacklevel=2)
        return session.db

    def sql(self, query: str, *, known_at: When = None) -> pa.Table:
        """The query's result. `known_at` ignores ledger entries written after it."""
        import pyarrow as pa

        with self._session(known_at).ready_for(query) as db:
            result = db.sql(query)
            return pa.table({}) if result is None else result.to_arrow_table()

    def save(self, query: str, out: str | PathLike[str], *, known_at: When = None, raw: bool = False) -> int:
        """Stream the result into a .csv, .json or .parquet file.

        Unless `raw`, CSV text that a spreadsheet would run gets a leading apostrophe. Returns how many cells did.
        """
        from appendload.query.results import save

        return save(self._session(known_at), query, Path(out), raw)

    def views(self, out: str | PathLike[str] | None = None, *, dialect: str = "duckdb") -> str:
        """SQL for views in plain DuckDB, or in Spark. With `out`, also written as a .sql or .duckdb file."""
        from appendload.query.exports import export_views

        return export_views(self._config, self._lake, dialect, Path(out) if out else None)

    def _session(self, known_at: When = None) -> Session:
        from appendload.query import Session

        return Session(self._config, self._lake, times.instant(known_at) if known_at else None)

    def _work(
        self, job: Job, feeds: Feeds, workers: int | None, dry_run: bool, fail_fast: bool, progress: Progress
    ) -> Report:
        from appendload.jobs.run import Run

        run = Run(self._config, self._lake, job, workers, fail_fast, progress)
        return (run.dry if dry_run else run.run)(self._config.chosen(feeds))


def _job(only: str | None, since: Bound, until: Bound, shard: tuple[int, int] | None, **stages: Any) -> Job:
    from appendload.jobs.work import Job
    from appendload.ledger import Selection

    return Job(selection=Selection(only, since, until, shard), **stages)


def connect(
    config: str | PathLike[str] = "appendload.toml", feeds: Feeds = None, *, known_at: When = None
) -> duckdb.DuckDBPyConnection:
    """Short for `Project(config).connect(...)`."""
    return Project(config).connect(feeds, known_at=known_at)
