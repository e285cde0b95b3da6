"""The public interface. Each command is a thin shell over one method here.

The stages are imported when first used, which keeps `--help` and small commands quick.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from datetime import date
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack, overload

from appendload import times
from appendload.errors import UsageError, extra, memory_errors
from appendload.report import Progress, Report, RunOptions
from appendload.results import (
    Audit,
    Changes,
    Compaction,
    ConfigChanges,
    Diff,
    Draft,
    DroppedFeed,
    Erasure,
    Expiry,
    FileExplanation,
    Finding,
    KeyExplanation,
    LiftedErasure,
    Materialized,
    Published,
    Status,
    Sync,
    Validation,
    Verification,
)
from appendload.text import as_names

if TYPE_CHECKING:
    import duckdb
    import pyarrow as pa

    from appendload.config import Config
    from appendload.monitor.problem import Problem
    from appendload.query import Session
    from appendload.run.job import WhatToLoad
    from appendload.store import Lake

FilePath = str | PathLike[str]
Feeds = str | Iterable[str] | None
Suppliers = str | Iterable[str] | None
When = str | date | None


class Project:
    """A config and its lake.

    Wherever a method takes `feeds` or `names`, it takes one name or several. None, or an empty list, means all.
    A time is a `date`, a `datetime` or ISO text. The dicts that methods return have their types in `results`.

    Args:
        config: The path of `appendload.toml`, or of its folder. By default, the one in the working folder.
        lake: In place of a config, a lake's folder or `s3://` URL. Its own config is used, and it can only be read.

    Raises:
        UsageError: From any method, for a wrong argument, config or SQL.
        StoreError: From any method, if a store is out of reach or memory runs out. Methods that return a `Report`
            put the outages of single feeds and files in it instead.
        DataError: From any method that reads a damaged lake.
    """

    def __init__(self, config: FilePath | None = None, *, lake: FilePath | None = None) -> None:
        if lake is None:
            self._config = _read_config(config or "appendload.toml")
        elif config:
            raise UsageError("Give either a config or a lake. A lake has a config of its own.")
        else:
            from appendload.lake_config import open_by_address

            self._config, self._lake = open_by_address(str(lake))

    @cached_property
    def _lake(self) -> Lake:
        from appendload.store import lake_of

        return lake_of(self._config)

    @staticmethod
    def init(
        source: str,
        *,
        feed: str | None = None,
        config: FilePath = "appendload.toml",
        endpoint_url: str | None = None,
        profile: str | None = None,
        read: dict[str, Any] | None = None,
        access: dict[str, Any] | None = None,
    ) -> Draft:
        """Sample a source's files, add a feed for them to the config, and try it on the sample.

        Args:
            source: A folder, a glob or a URL.
            feed: The new feed's name. By default it is taken from the source.
            config: The file to add to. It is made if need be.
            endpoint_url: For an S3 server other than AWS's.
            profile: The AWS profile that may read the source.
            read: Settings of the feed's `read` table. They are used for sampling, and written into the draft.
            access: Settings of the source, such as `key_file`, and `decrypt`. They too are used and written.

        Returns:
            What was written, with the guesses to check in `unsure`, and what the sample would load. The draft is
            written even if `rows_loaded` is 0.

        Raises:
            DataError: If none of the files can be read.
        """
        from appendload.draft import draft_config

        named = {"endpoint_url": endpoint_url, "profile": profile}
        given = {name: value for name, value in named.items() if value} | (access or {})
        return draft_config(source, feed, Path(config), given, read)

    def validate(self, feed: str, file: FilePath, *, supplier: str | None = None) -> Validation:
        """Check one file against a feed's contract. Nothing is written.

        Args:
            feed: The feed's name.
            file: A local path, or a URL.
            supplier: Whose settings to use. By default, the path tells.

        Returns:
            What a load would make of it. A bad file does not raise: `valid` is false, and `error` says why.
        """
        from appendload.run.validate import validate_file

        return validate_file(self._config, feed, str(file), supplier)

    def diff(
        self,
        feed: str,
        *,
        with_config: FilePath | None = None,
        with_file: FilePath | None = None,
        supplier: str | None = None,
    ) -> Diff:
        """Show what another config, one more file, or both would do to a feed's view. Nothing is written to the lake.

        Args:
            feed: The feed's name.
            with_config: A config to try on this lake. A changed contract is tried on the raw copies.
            with_file: A local path or a URL, to try as a delivery that is modified now.
            supplier: Whose file that is. By default, the path tells.

        Returns:
            The rows that would change, counted and with samples. A bad file does not raise: it is in `failures`.

        Raises:
            DataError: If the new view could not be read, because files fail and their older loads do not fit it.
        """
        if not with_config and not with_file:
            raise UsageError("Give --with-config FILE, --with-file FILE, or both.")
        if supplier and not with_file:
            raise UsageError("--supplier says whose file --with-file is, so it needs that option.")
        from appendload.diff import diff

        new_config = _read_config(with_config) if with_config else self._config
        with memory_errors():
            return diff(self._config, new_config, self._lake, feed, str(with_file) if with_file else None, supplier)

    def sync(self, feeds: Feeds = None, *, workers: int | None = None, progress: Progress | None = None) -> Sync:
        """Run, materialize, check, publish and alert, in that order. A fault stops only what it touches.

        Args:
            feeds: Which feeds. Tables and targets that read none of them are left out.
            workers: As for `run`.
            progress: As for `run`.

        Returns:
            What each step gave, and the worst of their exit codes. Faults are in it, and do not raise.
        """
        from appendload.run.job import Job
        from appendload.sync.steps import OneSync

        job = Job(copy=True, load="outstanding", workers=workers, progress=progress)
        return OneSync(self._config, self._lake, list(self._config.chosen(feeds)), job).do()

    def run(self, feeds: Feeds = None, **options: Unpack[RunOptions]) -> Report:
        """Copy the files that the ledger lacks, load them, and retry those that failed before.

        It is safe to run again, and to run many at once.

        Args:
            feeds: Which feeds. None, or an empty list, means every feed.
            options: See `RunOptions`.

        Returns:
            An outcome for each delivery that was worked on. Bad files and outages are in it, and do not raise.
        """
        return self._run(feeds, options, copy=True, load="outstanding")

    def extract(self, feeds: Feeds = None, **options: Unpack[RunOptions]) -> Report:
        """Copy the files that the ledger lacks, and leave them pending. Arguments and result are those of `run`."""
        return self._run(feeds, options, copy=True, load="nothing")

    def load(self, feeds: Feeds = None, **options: Unpack[RunOptions]) -> Report:
        """Load the raw copies that are pending, and retry failed ones. The source is not touched.

        Arguments and result are those of `run`.
        """
        return self._run(feeds, options, copy=False, load="outstanding")

    def reprocess(self, feeds: Feeds = None, *, all: bool = False, **options: Unpack[RunOptions]) -> Report:
        """Load stale and failed deliveries again from their raw copies, under the current contract.

        Where that fails, the older load goes on serving. The other arguments and the result are those of `run`.

        Args:
            all: Every delivery, such as after a change to your own schema's code.
        """
        return self._run(feeds, options, copy=False, load="all" if all else "stale")

    def plan(self, feeds: Feeds = None, *, shard: tuple[int, int] | None = None) -> Report:
        """Short for `run(dry_run=True)`. Each outcome has the status `to copy` or `to load`."""
        return self.run(feeds, shard=shard, dry_run=True)

    def retract(self, feed: str, file_or_id: str, *, reason: str, all: bool = False, replaced: bool = False) -> Report:
        """Withdraw a delivery, so that its keys fall back to their earlier versions. Nothing is deleted.

        Args:
            feed: The feed's name.
            file_or_id: The file as the view `deliveries` names it, or a delivery id.
            reason: Why. It is kept in the ledger.
            all: Every version of the file. Without it, a file with several versions is refused.
            replaced: Another file of its batch has taken its place, so the batch is complete without it.

        Returns:
            The new status of each delivery that was named.
        """
        from appendload.run.retract import retract

        with self._writing([feed]):
            return retract(self._config, self._lake, feed, file_or_id, reason, all, replaced)

    def restore(self, feed: str, file_or_id: str, *, all: bool = False) -> Report:
        """Take back a retraction. Arguments and result are those of `retract`."""
        from appendload.run.retract import restore

        with self._writing([feed]):
            return restore(self._config, self._lake, feed, file_or_id, all)

    def erase(
        self,
        feed: str,
        values: Mapping[str, object] | Iterable[Mapping[str, object]] | None = None,
        *,
        keys_in: str | None = None,
        reason: str | None = None,
        dry_run: bool = False,
        allow_large: bool = False,
        drop_unreadable: bool = False,
    ) -> Erasure:
        """Erase every version of each key that ever had these values, from all of the lake and from later files.

        Args:
            feed: The feed's name.
            values: One request, such as `{"email": "ann@example.org"}`, or many. None finishes the recorded ones.
            keys_in: A file or a delivery id. Erase the keys whose rows it lost because they had an erased value.
            reason: Why. It is kept in the ledger, and is needed with `values` or `keys_in`.
            dry_run: Report what would go, and write nothing.
            allow_large: Go on even if the values match a large share of the feed.
            drop_unreadable: Drop the raw copies that cannot be read and may hold the records.

        Returns:
            The receipt. `finished` is false if something could not be read or removed.
        """
        from appendload.erase.erase import erase

        given = [values] if isinstance(values, Mapping) else values
        options = {"dry_run": dry_run, "allow_large": allow_large, "drop_unreadable": drop_unreadable}
        with self._writing([feed], unless=dry_run):
            return erase(self._config, self._lake, feed, given, reason, keys_in=keys_in, **options)

    def lift_erasure(
        self,
        feed: str,
        values: Mapping[str, object] | Iterable[Mapping[str, object]],
        *,
        reason: str,
        dry_run: bool = False,
    ) -> LiftedErasure:
        """Let someone who was erased into the files that are copied from now on. Nothing erased comes back.

        Args:
            feed: The feed's name.
            values: One request or many, as they were given to `erase`; or keys that were erased with them.
            reason: Why. It is kept in the ledger.
            dry_run: Report what would be lifted, and write nothing.

        Returns:
            What was lifted, and what was not.
        """
        from appendload.erase.lift import lift

        given = [values] if isinstance(values, Mapping) else values
        with self._writing([feed], unless=dry_run):
            return lift(self._config, self._lake, feed, given, reason, dry_run)

    def expire(self, feeds: Feeds = None, *, at: When = None, dry_run: bool = False) -> list[Expiry]:
        """Drop the raw copies and the history that are older than each feed's `keep` says, and old leftovers.

        Args:
            feeds: Which feeds.
            at: The time at which ages are worked out. By default, now.
            dry_run: Report what would go, and write nothing.

        Returns:
            One result for each. A feed's fault is in its `error`, and does not stop the others.
        """
        from appendload.expire.expire import expire

        moment = times.instant(at) if at else None
        with self._writing(feeds, unless=dry_run, frees_space=True):
            return expire(self._config, self._lake, list(self._config.chosen(feeds)), moment, dry_run)

    def drop(self, feed: str, *, reason: str | None = None, confirm: bool = False) -> DroppedFeed:
        """Remove a feed that is in the lake and not in the config, with its history and its erasures.

        Args:
            feed: The feed's name in the lake.
            reason: Why. It is kept in the lake, and is needed with `confirm`.
            confirm: Remove it for good. Without this, nothing is written.

        Returns:
            What was removed, or would be.
        """
        from appendload.sync.dropping import drop

        return drop(self._config, self._lake, feed, reason, confirm)

    def config(self, *, adopt: bool = False) -> ConfigChanges:
        """Compare this config with the one that the lake has recorded.

        Args:
            adopt: Make it the lake's config, even if the lake has moved past it. Without this, nothing is written.

        Returns:
            The differences, and why commands that write would refuse this config, if they would.
        """
        from appendload.sync.writing import adopt_config, compare_config

        return (adopt_config if adopt else compare_config)(self._config, self._lake)

    def compact(self, feeds: Feeds = None, *, history: bool = True) -> list[Compaction]:
        """Bring these feeds' checkpoints and ledger packs up to date. It changes no answer.

        Args:
            feeds: Which feeds.
            history: Also store the past, for `F_as_of` and `F_history`. That reads every load.

        Returns:
            What was done for each feed.
        """
        from appendload.ledger import Ledger
        from appendload.run.compact import compact

        with self._writing(feeds):
            return [compact(self._config, Ledger(self._lake, name), history) for name in self._config.chosen(feeds)]

    def verify(
        self, feeds: Feeds = None, *, deep: bool = False, repair: bool = False, rebuild: bool = False
    ) -> Verification:
        """Check that every object that the ledger names is there.

        Args:
            feeds: Which feeds.
            deep: Also check hashes, row counts and checkpoints.
            repair: Mend what is found, where that is possible.
            rebuild: Replay the raw copies into a scratch lake, and compare the views.

        Returns:
            The damage that was found. `ok` is false if some remains, or a rebuild gives other views.
        """
        from appendload.verify import verify

        with self._writing(feeds, unless=not repair):
            return verify(self._config, self._lake, list(self._config.chosen(feeds)), deep, repair, rebuild)

    def audit(self, feed: str) -> Audit:
        """Compare a whole database table with its view, to see whether the watermark can be trusted.

        Args:
            feed: A feed that has a watermark, and has been run.

        Returns:
            The rows that the watermark missed, by the way in which it missed them. Nothing is written.
        """
        from appendload.verify.audit import audit

        with memory_errors():
            return audit(self._config, self._lake, feed)

    def publish(self, names: Feeds = None, *, allow_empty: bool = False, take_over: bool = False) -> list[Published]:
        """Make each target equal to its view.

        Args:
            names: Which of the config's `[publish.NAME]`.
            allow_empty: Go on though a feed has never loaded, or a target would lose all its rows.
            take_over: Go on though a named target is someone else's, and make it this lake's.

        Returns:
            One result for each. A target's fault is in its `error`, and does not stop the others.
        """
        from appendload.sync.downstream import publish

        return publish(self._config, self._lake, names, allow_empty, take_over)

    def changes(self, feed: str, since: str | None = None) -> Changes:
        """The difference between a feed's current rows at a cursor and now.

        Args:
            feed: The feed's name.
            since: The `cursor` of an earlier call, or the text of a cursor's file. Without it, every row is an insert.

        Returns:
            The rows, whole, and the cursor to give next time.

        Raises:
            DataError: If the difference cannot be exact. Start again without `since`.
        """
        from appendload.export.changes import FeedChanges

        with self._session() as session:
            found = FeedChanges(session, feed)
            query = found.rows_since(since)
            with session.errors():
                return Changes(rows=session.db.sql(query).to_arrow_table(), cursor=found.cursor)

    def materialize(self, names: Feeds = None) -> list[Materialized]:
        """Build these tables, and first those that they use. Tables that are up to date are skipped.

        Args:
            names: Which of the config's `[tables.NAME]`.

        Returns:
            One result for each. A table's fault is in its `error`, and does not stop the others.
        """
        from appendload.sync.downstream import materialize

        return materialize(self._config, self._lake, names)

    def check(self, feeds: Feeds = None, *, at: When = None) -> list[Finding]:
        """Run the built-in checks, and those in `checks/`.

        Args:
            feeds: Which feeds. Your own checks that read any other feed are passed over.
            at: The time as of which schedules are judged. By default, now.

        Returns:
            The findings. There are none if all is well.
        """
        from appendload.monitor.check import check

        with self._session(feeds=feeds) as session:
            return check(session, times.instant(at) if at else times.now())

    def _problems(self, feeds: Feeds, at: When) -> list[Problem]:
        from appendload.monitor.problems import problems

        with self._session(feeds=feeds) as session:
            return problems(session, times.instant(at) if at else times.now())

    def accept(self, feed: str, finding_id: str, *, reason: str, at: When = None) -> Finding:
        """Record that a person has looked at a finding, so that it is not reported again. What it held then counts.

        Args:
            feed: The finding's feed. For one of your own checks, any feed.
            finding_id: Its `id`, as `check` gives it.
            reason: Why it is all right. It is kept in the ledger.
            at: The time that `check` was given, if any.

        Returns:
            The finding.
        """
        from appendload.monitor.accept import accept

        with self._writing([feed]), self._session() as session:
            return accept(session, feed, finding_id, reason, times.instant(at) if at else times.now())

    def serve(self, *, host: str = "127.0.0.1", port: int = 8000, ready: Callable[[str], None] | None = None) -> None:
        """Serve the API and the status page until interrupted.

        Args:
            host: The address to listen on. Any but this machine's own needs `APPENDLOAD_API_TOKEN`.
            port: 0 takes any that is free.
            ready: Called with the server's URL once it is listening.
        """
        with extra("api"):
            from appendload.serve.server import serve

        serve(self._config, self._lake, host, port, ready)

    def status(self, feeds: Feeds = None, *, supplier: Suppliers = None, html: FilePath | None = None) -> Status:
        """Each feed at a glance.

        Args:
            feeds: Which feeds.
            supplier: Only these suppliers' deliveries. The page is then one that you can send to them.
            html: A file to write the status page to as well.

        Returns:
            Each feed's counts and failures, the tables, and any broken views.
        """
        from appendload.monitor.status import status
        from appendload.tabular import replacing

        with self._session(feeds=feeds) as session:
            found = status(session, as_names(supplier))
            if html:
                from appendload.serve.page.one_file import one_file

                with replacing(Path(html)) as draft:
                    draft.write_text(one_file(session, times.now(), as_names(supplier)), encoding="utf-8")
        return found

    @overload
    def explain(self, feed: str, values: Mapping[str, object]) -> KeyExplanation: ...
    @overload
    def explain(self, feed: str, *, file: str) -> FileExplanation: ...
    @overload
    def explain(
        self, feed: str, values: Mapping[str, object] | None, *, file: str | None
    ) -> KeyExplanation | FileExplanation: ...
    def explain(
        self, feed: str, values: Mapping[str, object] | None = None, *, file: str | None = None
    ) -> KeyExplanation | FileExplanation:
        """Tell why a key has its row, or what became of a file. Give either `values` or `file`.

        Args:
            feed: The feed's name.
            values: Column values that pick out up to 20 keys.
            file: The file as the view `deliveries` names it, or a delivery id.

        Returns:
            For values, every version of those keys and why it won or lost. For a file, each of its deliveries.
        """
        if bool(values) == bool(file):
            raise UsageError("Give either COLUMN=VALUE for a key, or --file NAME.")
        with self._session() as session:
            if file:
                from appendload.explain.file import explain_file

                return explain_file(session, feed, file)
            from appendload.explain.key import explain_key

            return explain_key(session, feed, values or {})

    def connect(self, feeds: Feeds = None, *, known_at: When = None) -> duckdb.DuckDBPyConnection:
        """Open DuckDB with the views of the lake as it is now. Connect again to see later loads.

        Args:
            feeds: Only these feeds' views, and those of your own views that need no other feed.
            known_at: Ignore ledger entries that were written after this time.

        Returns:
            A connection, which is yours to close. A broken view of your own is left out, with a Python warning.
        """
        session = self._session(known_at, feeds, is_lasting=True)
        try:
            session.bind_all()
            for problem in () if feeds else session.view_problems:
                warnings.warn(problem, stacklevel=2)
        except BaseException:
            session.close()
            raise
        return session.db

    def sql(self, query: str, *, known_at: When = None) -> pa.Table:
        """Run a query on the lake as it is now.

        Args:
            query: DuckDB SQL. Only the feeds that it reads are opened.
            known_at: Ignore ledger entries that were written after this time.

        Returns:
            The result, whole. A statement that has none gives an empty table.
        """
        import pyarrow as pa

        with self._session(known_at) as session, session.ready_for(query) as db:
            result = db.sql(query)
            return pa.table({}) if result is None else result.to_arrow_table()

    def save(self, query: str, out: FilePath, *, known_at: When = None, raw: bool = False) -> int:
        """Stream a query's result into a file.

        Args:
            query: DuckDB SQL.
            out: A .csv, .json or .parquet file. It is replaced only once the new one is whole.
            known_at: Ignore ledger entries that were written after this time.
            raw: Leave CSV text that a spreadsheet would run as it is, with no leading apostrophe.

        Returns:
            How many cells got that apostrophe.
        """
        from appendload.query.results import save

        with self._session(known_at) as session:
            return save(session, query, Path(out), raw)

    def views(self, out: FilePath | None = None, *, dialect: str = "duckdb") -> str:
        """Write views that stay live in another engine. They hold no credentials.

        Args:
            out: A .sql or .duckdb file to write them to as well.
            dialect: "duckdb"; "spark" for just the current rows; or "athena", "snowflake", "trino" or "bigquery" for
                the statements that attach the published Iceberg and Delta tables.

        Returns:
            The SQL.
        """
        from appendload.sync.downstream import views

        return views(self._config, self._lake, dialect, Path(out) if out else None)

    def _session(self, known_at: When = None, feeds: Feeds = None, is_lasting: bool = False) -> Session:
        from appendload.sync.downstream import open_session

        return open_session(self._config, self._lake, feeds, times.instant(known_at) if known_at else None, is_lasting)

    def _writing(self, feeds: Feeds = None, unless: bool = False, **options: bool) -> AbstractContextManager[object]:
        from appendload.sync.writing import writing

        return memory_errors() if unless else writing(self._config, self._lake, self._config.chosen(feeds), **options)

    def _run(self, feeds: Feeds, options: RunOptions, copy: bool, load: WhatToLoad) -> Report:
        from appendload.run.job import Job
        from appendload.sync.running import run

        return run(self._config, self._lake, list(self._config.chosen(feeds)), Job(copy, load, **options))


def _read_config(path: FilePath) -> Config:
    from appendload.config import read_config
    from appendload.sources import scheme_of

    config = read_config(Path(path))
    for name, feed in config.feeds.items():
        try:
            for location in filter(None, (own.source.location for own in feed.with_suppliers)):
                scheme_of(location)
        except UsageError as error:
            raise UsageError(f"{path}: feeds.{name}.source: {error}") from None
    return config


def connect(
    config: FilePath | None = None, feeds: Feeds = None, *, lake: FilePath | None = None, known_at: When = None
) -> duckdb.DuckDBPyConnection:
    """Short for `Project(config, lake=lake).connect(feeds, known_at=known_at)`."""
    return Project(config, lake=lake).connect(feeds, known_at=known_at)
