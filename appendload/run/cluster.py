"""Sends a loader's work to a Dask cluster. Only settings go out, and only ledger entries come back."""

import os
import pickle
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, cast

from appendload.config import Config, Feed, Location
from appendload.config.variables import variables_in
from appendload.errors import DataError, StoreError, extra
from appendload.lazy import lazy
from appendload.ledger import Entry, Ledger
from appendload.ledger.batches import BatchSizes
from appendload.ledger.commits import Entries
from appendload.ledger.entries import name_of
from appendload.report import Outcome
from appendload.run.loader import DeliveryLoader
from appendload.run.pipelines import Pipelines
from appendload.scratch import process_folder
from appendload.sources import open_source
from appendload.sources.base import Source, SourceContext, SourceFile
from appendload.store import lake_of

_setting_up = threading.Lock()
_WAIT_SECONDS = 60


@dataclass(frozen=True)
class _LoaderSettings:
    """What a worker needs to make a loader of its own."""

    run: str
    release: str
    config: Config
    feed_name: str
    variables: dict[str, str]
    """Those that the feed's sources of files use."""
    loads: bool
    batch_sizes: BatchSizes
    forgetting: dict[str, Entry]
    """The entries of erasures and rewrites, and of the keys that were spared."""
    modules: dict[str, bytes]
    """The Python files beside the config, for the user's own schema."""


class _WorkersLedger(Ledger):
    """It writes nothing. The client commits for all its workers, so they do not race each other."""

    def add(self, name: str, entry: Entry) -> None:
        self.take_in({name: entry})
        self.unsent.setdefault(name.partition(".")[0], {})[name] = entry

    @lazy
    def unsent(self) -> dict[str, Entries]:
        """By the delivery or contract that they are about."""
        return {}


@lru_cache(maxsize=64)
def _workers_loader(pickled: bytes) -> tuple[DeliveryLoader, object]:
    """It uses the worker's own credentials. The second value keeps the modules' folder alive."""
    settings: _LoaderSettings = pickle.loads(pickled)
    config, feed = settings.config, settings.config.feeds[settings.feed_name]
    if settings.release != version("appendload"):
        raise StoreError(f"A worker has appendload {version('appendload')}. Install {settings.release} on all of them.")
    if not (lake := lake_of(config)).exists():
        raise StoreError(f"A worker finds no lake at {lake.store.url}. Use S3, or a folder that all of them mount.")
    modules = tempfile.TemporaryDirectory(dir=process_folder())
    for name, content in settings.modules.items():
        Path(modules.name, name).parent.mkdir(parents=True, exist_ok=True)
        Path(modules.name, name).write_bytes(content)

    @cache
    def source_of(owner: str | None) -> Source:
        return open_source(
            feed, SourceContext(config.folder, owner=owner, environment={**os.environ, **settings.variables})
        )

    pipelines = Pipelines(feed, Path(modules.name)) if settings.loads else None
    ledger = _WorkersLedger(lake, settings.feed_name, settings.forgetting)
    return DeliveryLoader(config, ledger, source_of, pipelines, settings.batch_sizes), modules


def _on_worker(
    settings: bytes, delivery: str, copied: Entries, method: Callable[..., Any], *arguments: Any
) -> tuple[Any, Entries]:
    with _setting_up:
        loader, _ = _workers_loader(settings)
        ledger = cast(_WorkersLedger, loader.ledger)
        unsent = ledger.unsent
    ledger.take_in(copied)
    try:
        outcome = method(loader, *arguments)
    except DataError as error:  # Its subclasses do not survive pickling.
        raise DataError(str(error)) from None
    contracts = {name: entry for used in loader.feed.contract_hashes for name, entry in unsent.get(used, {}).items()}
    return outcome, contracts | unsent.pop(delivery, {})


def _about_forgetting(ledger: Ledger) -> dict[str, Entry]:
    return {
        name: entry
        for name, entry in ledger.named_entries().items()
        if entry["kind"] in ("erase", "lift", "rewrite", "spared")
    }


def _source_variables(feed: Feed) -> dict[str, str]:
    """They hold no secrets: sources that have passwords or tokens are read only by the run itself."""
    locations = (own.source.location for own in feed.with_suppliers)
    in_stores = (
        location
        for location in locations
        if isinstance(location, Location) and location.scheme in ("", "s3://", "az://", "gs://")
    )
    used = variables_in([location.model_dump(exclude={"password", "passphrase", "headers"}) for location in in_stores])
    return {name: os.environ[name] for name in used if name in os.environ}


def _schema_modules(config: Config, feed: Feed) -> dict[str, bytes]:
    if not (schemas := {own.contract.own_schema for own in feed.with_suppliers if own.contract.own_schema}):
        return {}
    package = (
        path for schema in schemas for path in (config.folder / schema.partition(":")[0].split(".")[0]).rglob("*.py")
    )
    return {str(path.relative_to(config.folder)): path.read_bytes() for path in (*config.folder.glob("*.py"), *package)}


class RemoteLoader:
    """Does what a `DeliveryLoader` does, on a worker. If the worker dies, Dask gives the work to another."""

    def __init__(self, client: Any, local: DeliveryLoader, copies: bool) -> None:
        self._client, self._ledger = client, local.ledger
        settings = _LoaderSettings(
            run=uuid.uuid4().hex,
            release=version("appendload"),
            config=local.config,
            feed_name=local.ledger.feed_name,
            variables=_source_variables(local.feed) if copies else {},
            loads=local.pipelines is not None,
            batch_sizes=local.batch_sizes,
            forgetting=_about_forgetting(local.ledger),
            modules=_schema_modules(local.config, local.feed),
        )
        self._settings = pickle.dumps(settings)

    def copy(self, wanted: SourceFile, is_only_version: bool) -> Outcome | None:
        return self._send(wanted.delivery, DeliveryLoader.copy, wanted, is_only_version)

    def load(self, delivery: str, supplier: str | None, last_load: int) -> Outcome | None:
        return self._send(delivery, DeliveryLoader.load, delivery, supplier, last_load)

    def _send(self, delivery: str, method: Callable[..., Outcome | None], *arguments: object) -> Outcome | None:
        from distributed import KilledWorker

        try:
            name = name_of(delivery, "delivery")
            copied = {name: self._ledger.get(name)} if self._ledger.has(name) else {}
            future = self._client.submit(_on_worker, self._settings, delivery, copied, method, *arguments, pure=False)
            outcome, entries = future.result()
        except (KilledWorker, OSError, CancelledError) as error:
            raise StoreError(f"The Dask cluster did not finish it ({type(error).__name__}). Run again.") from None
        for name, entry in entries.items():
            self._ledger.add(name, entry)
        return cast(Outcome | None, outcome)


class Cluster:
    def __init__(self, client: Any) -> None:
        self._client = client
        self.threads = int(sum(client.nthreads().values()))

    def loader(self, local: DeliveryLoader, copies: bool) -> RemoteLoader:
        """`copies` says whether the workers will fetch from the sources, or only load."""
        return RemoteLoader(self._client, local, copies)


@contextmanager
def open_cluster(address: str) -> Iterator[Cluster]:
    with extra("dask"):
        from distributed import Client
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError):
        raise StoreError(f"No Dask scheduler answers at {address}. Start it, or correct --dask.") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_WAIT_SECONDS)
        except TimeoutError:
            raise StoreError(f"The Dask scheduler at {address} has no workers. Start some, then run again.") from None
        yield Cluster(client)
