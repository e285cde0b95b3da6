"""Sends a courier's work to a Dask cluster. Only settings go out, and only ledger entries come back."""

import pickle
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from appendload.config import Config, Location
from appendload.errors import DataError, StoreError, extra
from appendload.extract import Supplier
from appendload.jobs.courier import Courier
from appendload.ledger import Entry, Ledger
from appendload.report import Outcome
from appendload.store import open_lake

_setting_up = threading.Lock()
_WAIT_SECONDS = 60


@dataclass(frozen=True)
class _Brief:
    """`modules` are the Python files beside the config, for the user's own schema."""

    run: str
    release: str
    config: Config
    feed_name: str
    loads: bool
    batch_sizes: dict[datetime, int]
    modules: dict[str, bytes]


@lru_cache(maxsize=64)
def _courier(pickled: bytes) -> tuple[Courier, object]:
    """On a worker, with its own credentials. The second value keeps the modules' folder alive."""
    from appendload.load import Pipeline

    brief: _Brief = pickle.loads(pickled)
    config, feed = brief.config, brief.config.feeds[brief.feed_name]
    if brief.release != version("appendload"):
        raise StoreError(f"A worker has appendload {version('appendload')}. Install {brief.release} on all of them.")
    if not (lake := open_lake(config.lake, config.folder)).exists():
        raise StoreError(f"A worker finds no lake at {lake.store.url}. Use S3, or a folder that all of them mount.")
    modules = tempfile.TemporaryDirectory(prefix="appendload-")
    for name, content in brief.modules.items():
        Path(modules.name, name).parent.mkdir(parents=True, exist_ok=True)
        Path(modules.name, name).write_bytes(content)
    supplier = (
        Supplier(feed.source.location, config.folder).store if isinstance(feed.source.location, Location) else None
    )
    pipeline = Pipeline(feed.contract, Path(modules.name)) if brief.loads else None
    return Courier(Ledger(lake, brief.feed_name, listed=False), feed, supplier, pipeline, brief.batch_sizes), modules


def _on_worker(
    brief: bytes, delivery: str, method: Callable[..., Any], *arguments: Any
) -> tuple[Any, dict[str, Entry]]:
    with _setting_up:
        courier, _ = _courier(brief)
    try:
        return method(courier, *arguments), courier.ledger.met(delivery, courier.feed.contract.hash)
    except DataError as error:  # Its subclasses do not survive pickling.
        raise DataError(str(error)) from None


class Cluster:
    def __init__(self, client: Any, config: Config) -> None:
        self._client, self._config = client, config
        self.threads = int(sum(client.nthreads().values()))

    def sender(self, courier: Courier) -> Callable[..., Outcome | None]:
        """A function that runs one of the courier's methods on a worker. Dask runs it again if that one dies."""
        from distributed import KilledWorker

        folder, schema, modules = self._config.folder, courier.feed.contract.own_schema, {}
        if schema:
            package = (folder / schema.partition(":")[0].split(".")[0]).rglob("*.py")
            modules = {str(path.relative_to(folder)): path.read_bytes() for path in (*folder.glob("*.py"), *package)}
        about = (courier.ledger.feed_name, bool(courier.pipeline), courier.batch_sizes, modules)
        brief = pickle.dumps(_Brief(uuid.uuid4().hex, version("appendload"), self._config, *about))

        def send(delivery: str, method: Callable[..., Outcome | None], *arguments: Any) -> Outcome | None:
            try:
                outcome, entries = self._client.submit(
                    _on_worker, brief, delivery, method, *arguments, pure=False
                ).result()
            except (KilledWorker, OSError, CancelledError) as error:
                raise StoreError(f"The Dask cluster did not finish it ({type(error).__name__}). Run again.") from None
            courier.ledger.learn(entries)
            return outcome  # type: ignore[no-any-return]

        return send


@contextmanager
def open_cluster(address: str, config: Config) -> Iterator[Cluster]:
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
        yield Cluster(client, config)
