"""What the status page shows though `check` does not: it is accepted, or young, or within a limit of the config."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from appendload.ledger import Delivery
from appendload.ledger.memo import Memo
from appendload.monitor.commands import explain_command, feed_command, retry_command
from appendload.monitor.findings.kinds import CheckContext
from appendload.monitor.findings.missing import feed_rhythm, silences
from appendload.monitor.harm import Harm
from appendload.monitor.problem import Problem, id_of
from appendload.query import FeedQueries
from appendload.store.lake_cache import LakeCache
from appendload.text import counted, of_supplier, some


def is_watched(queries: FeedQueries, at: datetime) -> bool:
    """Whether it would be noticed if the feed fell silent."""
    return any(own.expect.schedule for own in queries.feed.with_suppliers) or bool(feed_rhythm(queries.groups[0], at))


def notes(queries: FeedQueries, findings: list[Problem], at: datetime) -> Iterator[Problem]:
    """None of them wakes anybody. `findings` are the feed's, and are not said again."""
    said = {(problem.name, problem.supplier) for problem in findings}
    said_to_fail = {about.delivery for problem in findings if problem.name == "failed" for about in problem.deliveries}
    if not queries.deliveries and not findings:
        yield _note(queries, "empty", None, "nothing has been delivered yet.", f"appendload plan {queries.name}")
    yield from _about_sources(queries)
    yield from (note for note in silent(queries, at) if ("missing", note.supplier) not in said)
    for group in queries.groups:
        for supplier, known in group.by_supplier.items():
            yield from _failed(
                queries, [delivery for delivery in known if delivery.delivery not in said_to_fail], known
            )
            yield from _rejected(queries, supplier, known)
            yield from (note for note in _waiting(queries, supplier, known) if (note.name, supplier) not in said)
    for supplier, warning in queries.incomplete_batches.items():
        if ("incomplete", supplier) not in said:
            message = warning.removeprefix(of_supplier(supplier))
            yield _note(queries, "incomplete", supplier, message, f"appendload status {queries.name}")


def _note(
    queries: FeedQueries,
    name: str,
    supplier: str | None,
    message: str,
    command: str | None,
    about: list[Delivery] | None = None,
) -> Problem:
    identity = id_of(name, queries.name, supplier, [delivery.delivery for delivery in (about or [])[:1]])
    message = of_supplier(supplier) + message
    return Problem(identity, name, message, command, queries.name, supplier, tuple(about or ()), Harm.NOTE, wakes=False)


def _about_sources(queries: FeedQueries) -> Iterator[Problem]:
    """What the last run met there. It has reported that itself. The memo changes without the ledger."""
    ledger = queries.ledger
    memo = Memo(LakeCache(ledger.lake, ledger.feed_folder, ledger.cache.erasure))
    outages = memo.get("outages", "") or {}
    for owner, message in ((memo.get("warnings", "") or {}) | outages).items():
        command = feed_command("run", queries.name, owner or None)
        if owner in outages:
            note = _note(
                queries, "outage", owner or None, f"the last run could not read its source. {message}", command
            )
            yield replace(note, harm=Harm.STALE)
        else:
            yield _note(queries, "source", owner or None, f"the last run said: {message}", command)


def silent(queries: FeedQueries, at: datetime) -> Iterator[Problem]:
    """Accepting a silence does not end it."""
    for group in queries.groups:
        for found in (silence.found for silence in silences(CheckContext(group, at)) if silence.goes_on):
            yield replace(_note(queries, "silent", found.supplier, found.message, found.command), harm=Harm.STALE)


def _failed(queries: FeedQueries, unsaid: list[Delivery], known: list[Delivery]) -> Iterator[Problem]:
    for delivery in reversed(unsaid):
        if delivery.error and (delivery.stale or delivery.status == "failed"):
            refusal = queries.refusal_of(delivery)
            command = retry_command(queries, delivery, known)
            note = _note(queries, "failed", delivery.supplier, delivery.error, command, [delivery])
            yield replace(note, refusal=refusal, meaning="a file could not be loaded")


def _rejected(queries: FeedQueries, supplier: str | None, known: list[Delivery]) -> Iterator[Problem]:
    if rejecting := [
        delivery for delivery in reversed(known) if delivery.status == "loaded" and delivery.rejected_rows
    ]:
        rows = counted(sum(delivery.rejected_rows or 0 for delivery in rejecting), "row")
        message = f"{rows} rejected under max_bad_rows, in {some((delivery.file for delivery in rejecting), 3)}."
        yield _note(
            queries, "rejected", supplier, message, explain_command(queries.name, rejecting[0].delivery), rejecting
        )


def _waiting(queries: FeedQueries, supplier: str | None, known: list[Delivery]) -> Iterator[Problem]:
    if pending := [delivery for delivery in known if delivery.status == "pending"]:
        message = f"{counted(len(pending), 'delivery')} copied but not loaded."
        yield _note(queries, "pending", supplier, message, feed_command("load", queries.name, supplier), pending)
    if stale := [delivery for delivery in known if delivery.stale and not delivery.error]:
        message = f"{counted(len(stale), 'delivery')} loaded under an older contract."
        yield _note(queries, "stale", supplier, message, feed_command("reprocess", queries.name, supplier), stale)
