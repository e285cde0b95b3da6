"""Erases records for good: finds their keys, records the erasure, and then sweeps."""

from collections.abc import Iterable, Mapping

from appendload.config import Config
from appendload.erase.discovery import Discovery
from appendload.erase.receipt import receipt
from appendload.erase.requests import parse
from appendload.erase.sweep import Search, Swept, search_and_replace, sweep
from appendload.errors import UsageError
from appendload.ledger import Ledger
from appendload.ledger.erasures import ERASED_COPY, is_sweep_due, last_sweep, stale_caches, why_unfinished
from appendload.load.stored_objects import Overtaken
from appendload.redact.erasures import Erasures
from appendload.results import Erasure
from appendload.store import Lake, Missing


def erase(
    config: Config,
    lake: Lake,
    name: str,
    given: Iterable[Mapping[str, object]] | None,
    reason: str | None,
    *,
    keys_in: str | None,
    dry_run: bool,
    allow_large: bool,
    drop_unreadable: bool,
) -> Erasure:
    """With nothing `given` and no `keys_in`, it finishes the erasures that are recorded."""
    feed = config.feed(name)
    requests = [] if given is None else parse(feed, given)
    if (requests or keys_in) and not (reason or "").strip():
        raise UsageError("Give a reason, such as the number of the request. It is kept in the ledger.")
    if not lake.exists():
        raise UsageError(f"There is no lake at {lake.store.url}, so nothing was erased. Check `lake` in the config.")
    while True:
        try:
            search = Search(config, lake, name, False, {})
            found = Discovery(search, requests, reason or "", allow_large)
            if keys_in:
                found.add_spared_keys(keys_in, allow_large)
            if dry_run:
                done = Swept()
                search_and_replace(search, done, is_asked_for=True, dry_run=True, drop_unreadable=drop_unreadable)
            break
        except (Overtaken, Missing):
            continue
    if not dry_run:
        texts = found.record(Erasures(search.ledger, feed))
        done = sweep(config, lake, name, texts, drop_unreadable)
    return receipt(config, search, done, len(requests), found.unmatched, found.key_count, dry_run)


def finish_after_run(config: Config, ledger: Ledger, copied: set[str]) -> list[str]:
    """Finish what a killed erasure or a racing load has left. Returns warnings."""
    feed, name = config.feed(ledger.feed_name), ledger.feed_name
    last = last_sweep(ledger)
    # A loader that raced the erasure may have stored the same file whole, and died before it wrote its entry.
    has_met_erased_records = any(
        copy["raw"].endswith(ERASED_COPY) for copy in ledger.of_kind("delivery") if copy["delivery"] in copied
    )
    if has_met_erased_records or is_sweep_due(ledger, feed) or (last and last["refused"]) or stale_caches(ledger):
        sweep(config, ledger.lake, name)
        ledger = Ledger(ledger.lake, name)
    left = why_unfinished(ledger, feed)
    return [f"{name}: an erasure is not finished: {left[0]}. Run: {left[1]}"] if left else []
