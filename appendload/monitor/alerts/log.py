"""Keeps what has been sent, as numbered entries that are written once.

A sync that has news creates the next entry, and only the one that succeeds sends. It then records the outcome beside
the entry. Each entry has all that stands open, so a reader needs only the last that was sent.
"""

import json
import re
import time
import uuid
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from appendload import times
from appendload.errors import AppendloadError, StoreError
from appendload.monitor.alerts.alert import Alert, Observed
from appendload.store import Store

FOLDER = "_alerts/"
PATIENCE = 40.0
"""Seconds after which a sender that has recorded no outcome is taken to have died."""
_ENTRY = re.compile(r"([0-9]{10})(\.sent|\.failed)?\.json")
_CLEARED_IS_KEPT = timedelta(days=1)
_MOST_RACES = 20


@dataclass(frozen=True)
class _State:
    open: dict[str, Alert]
    seen_at: dict[str, str]
    """By id, when the look began that last opened or cleared it. An older look cannot undo that."""


class AlertLog:
    def __init__(self, store: Store, prepare: Callable[[], None] = lambda: None) -> None:
        self._store, self._prepare = store, prepare

    def tell(self, observed: Observed, send: Callable[[list[Alert], list[Alert]], None]) -> tuple[int, int]:
        """Sends what is new and what has cleared, if anything is. Returns how many of each."""
        for _ in range(_MOST_RACES):
            last, state = self._settled()
            new, cleared = _news(state, observed)
            if not new and not cleared:
                return 0, 0
            if not self._claim(last + 1, _after(state, observed, new, cleared)):
                continue
            try:
                send(new, cleared)
            except AppendloadError:
                self._store.create(_key(last + 1, ".failed"), b"{}")
                raise
            self._store.create(_key(last + 1, ".sent"), b"{}")
            return len(new), len(cleared)
        raise StoreError("Too many syncs are sending alerts at once. The next sync tries again.")

    def _settled(self) -> tuple[int, _State]:
        """The last number, and the state that was last sent. It waits for a sender that is at work."""
        waited_since: dict[int, float] = {}
        while True:
            found = [(int(match[1]), match[2]) for match in map(_ENTRY.fullmatch, self._store.names(FOLDER)) if match]
            last = max((number for number, _ in found), default=0)
            if not last or (last, ".sent") in found or (last, ".failed") in found:
                break
            age = times.now() - datetime.fromisoformat(self._read(last).get("written_at", "2000-01-01T00:00Z"))
            if max(age.total_seconds(), time.monotonic() - waited_since.setdefault(last, time.monotonic())) > PATIENCE:
                break
            time.sleep(0.3)
        sent = max((number for number, outcome in found if outcome == ".sent"), default=0)
        entry = self._read(sent) if sent else {}
        return last, _State(
            {fields["id"]: Alert(**fields) for fields in entry.get("open", ())}, entry.get("seen_at", {})
        )

    def _read(self, number: int) -> dict[str, Any]:
        """A damaged entry counts as empty, so what is open is sent once more."""
        try:
            return dict(json.loads(self._store.read(_key(number))))
        except (ValueError, TypeError):
            return {}

    def _claim(self, number: int, state: _State) -> bool:
        entry = {
            "written_at": times.iso(times.now()),
            "sender": uuid.uuid4().hex,
            "open": [asdict(replace(alert, full_message="")) for alert in state.open.values()],
            "seen_at": state.seen_at,
        }
        self._prepare()
        # A write that timed out may have landed, so the entry that is there may be this very one.
        return self._store.create(_key(number), json.dumps(entry).encode()) or self._read(number) == entry


def _key(number: int, outcome: str = "") -> str:
    return f"{FOLDER}{number:010}{outcome}.json"


def _began(observed: Observed, alert: Alert) -> str:
    return observed.began.get(alert.scope) or min(observed.began.values())


def _news(state: _State, observed: Observed) -> tuple[list[Alert], list[Alert]]:
    found = {alert.id: alert for alert in observed.alerts}
    new = [alert for alert in found.values() if alert.id not in state.open]
    gone = [alert for alert in state.open.values() if alert.id not in found and alert.scope in observed.began]
    now = times.iso(times.now())

    def is_news(alert: Alert) -> bool:
        """A time that is still to come was set by a wrong clock, and must not silence anything."""
        return not _began(observed, alert) < state.seen_at.get(alert.id, "") <= now

    return [*filter(is_news, new)], [*filter(is_news, gone)]


def _after(state: _State, observed: Observed, new: list[Alert], cleared: list[Alert]) -> _State:
    gone, lately = {alert.id for alert in cleared}, times.iso(times.now() - _CLEARED_IS_KEPT)
    still_open = {alert.id: alert for alert in (*state.open.values(), *new) if alert.id not in gone}
    seen_at = {identity: at for identity, at in state.seen_at.items() if identity in still_open or at > lately}
    return _State(still_open, seen_at | {alert.id: _began(observed, alert) for alert in (*new, *cleared)})
