"""Whose a target is. Each kind of target stores an `Owner` with its rows, and asks `claim` before it changes them."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn, Self

from pydantic import BaseModel

from appendload.errors import AppendloadError, UsageError
from appendload.export.targets.request import Request
from appendload.ledger import Ledger
from appendload.ledger.entries import WHOLE_FEED, name_of, numbers_of
from appendload.ledger.entry_set import EntrySet
from appendload.query import Session
from appendload.store import Lake
from appendload.store.folder import FolderStore
from appendload.text import printable, some


class PublishedFeed(BaseModel, frozen=True):
    """What a feed's ledger had. No command takes an entry out of a ledger, so only a copy can lack any of it."""

    name: str
    entries: EntrySet
    last_erasure: tuple[str, str] | None
    """Its entry's name and time. Two copies give the same name to different erasures."""

    @classmethod
    def of(cls, ledger: Ledger) -> Self:
        entries, last_erasure = ledger.named_entries(), None
        if erasures := numbers_of(entries, "erase"):
            name = name_of(WHOLE_FEED, "erase", erasures[-1])
            last_erasure = name, entries[name]["written_at"]
        return cls(name=ledger.feed_name, entries=EntrySet.of(list(entries)), last_erasure=last_erasure)

    def is_in(self, ledger: Ledger) -> bool:
        if (found := self.entries.find_in(ledger)) is None:
            return False
        return not self.last_erasure or found[self.last_erasure[0]]["written_at"] == self.last_erasure[1]


class Owner(BaseModel, frozen=True):
    lake: str
    """Its id."""
    lake_url: str
    """Where it was then. A lake may move."""
    target: str
    view: str
    """A view's name, or a feed's id."""
    feeds: dict[str, PublishedFeed]
    """Those that the view reads, by id."""

    @property
    def identity(self) -> tuple[str, str, str, set[str]]:
        """What stays the same from one publish to the next."""
        return self.lake, self.target, self.view, set(self.feeds)


def claim(request: Request, session: Session, recorded: Owner | None, is_adoptable: Callable[[], bool]) -> Owner:
    """Refuse someone else's target. Returns the owner to store with the rows that this session gives.

    Args:
        recorded: Read before the session was opened. So a racer from the same lake never looks like another lake.
        is_adoptable: Asked if nothing is recorded: whether what the target has now came from this lake.
    """
    lake, view = request.lake, request.wanted.view
    feeds = {
        lake.feed_id(feed) or feed: PublishedFeed.of(session.feed(feed).ledger)
        for feed in session.own.feeds_read_by(request.query)
    }
    ours = Owner(
        lake=lake.id or "",
        lake_url=lake.store.url,
        target=request.name,
        view=(request.feed and lake.feed_id(view)) or view,
        feeds=feeds,
    )
    if request.take_over:
        return ours
    if recorded:
        _check(request, session, recorded, ours)
    elif not is_adoptable():
        _refuse(
            request,
            f"does not say whose it is, and its rows are not those that {view} has or had in {ours.lake_url}",
            "Check `lake`, the feed's name and the target's address.",
        )
    return ours


def _check(request: Request, session: Session, recorded: Owner, ours: Owner) -> None:
    if recorded.lake != ours.lake:
        _refuse(
            request,
            f"belongs to publish.{recorded.target} of another lake (id {recorded.lake}, last at {recorded.lake_url}), "
            f"and this is the lake {ours.lake} at {ours.lake_url}",
            "Check `lake` and the target's address.",
        )
    if recorded.target != ours.target and recorded.view != ours.view:
        _refuse(request, f"belongs to publish.{recorded.target}", "Give each target a table of its own.")

    # A view may gain or lose a feed, or swap one for another of the config. Anything more is a different table.
    in_config = {request.lake.feed_id(feed): feed for feed in request.config.feeds}
    lost, gained = recorded.feeds.keys() - ours.feeds.keys(), ours.feeds.keys() - recorded.feeds.keys()
    if lost and gained and (lost == recorded.feeds.keys() or not lost <= in_config.keys()):
        old = some(sorted(recorded.feeds[feed_id].name for feed_id in lost))
        new = some(sorted(ours.feeds[feed_id].name for feed_id in gained))
        _refuse(
            request,
            f"was published from the feed {old}, and {new} is another feed with a history of its own",
            "If you have renamed the feed, give its old name in `formerly`.",
        )
    for feed_id, published in recorded.feeds.items():
        if (feed := in_config.get(feed_id)) and not published.is_in(session.feed(feed).ledger):
            _refuse(
                request,
                f"was last published from {recorded.lake_url} with ledger entries of {feed} that {ours.lake_url} "
                "does not have",
                "This lake seems to be a copy or an old backup. Publish from the current one.",
            )
    if _is_still_elsewhere(recorded, request.lake):
        _refuse(
            request,
            f"was last published from {recorded.lake_url}, and that lake is still there",
            "This one seems to be a copy. If you have moved the lake, remove the old one.",
        )


def _is_still_elsewhere(recorded: Owner, lake: Lake) -> bool:
    """Only a folder is looked at, since another bucket may need other credentials."""
    there, here = Path(recorded.lake_url), lake.store.root
    with suppress(AppendloadError, OSError):
        if "://" not in recorded.lake_url and there.is_dir() and not (here and there.samefile(here)):
            return Lake(FolderStore(there), {}).id == recorded.lake
    return False


def _refuse(request: Request, fault: str, advice: str) -> NoReturn:
    request.refuse_if_outdated()  # A racer with a newer config may be the cause.
    raise UsageError(
        f"The table of publish.{request.name} {printable(fault)}. It is left as it is. {advice} "
        f"To replace its rows with this lake's on purpose, run: {request.command('--take-over')}"
    )
