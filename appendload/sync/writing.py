"""What comes before and after every command that writes to a lake or a target."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from appendload.config import Config
from appendload.errors import memory_errors
from appendload.export.view_file import stored as stored_file
from appendload.ledger import Ledgers
from appendload.results import ConfigChanges
from appendload.run.recording import compare, record_config, refusal
from appendload.store import Lake
from appendload.store.base import Full
from appendload.store.lake import Damaged
from appendload.sync import known_lakes


@contextmanager
def writing(
    config: Config, lake: Lake, feeds: Collection[str] = (), adopt: bool = False, frees_space: bool = False
) -> Iterator[None]:
    """Around any such command but a run, which alone may start a lake. `feeds` are those that it may change.

    A command that `frees_space` goes on if the store is too full for the config, and must record that itself.
    """
    config.refuse_if_from_lake("change the lake")
    known_lakes.refuse_if_gone(config, lake)
    views = StoredViews(config, lake, Ledgers(lake))
    passed_over = (Full,) if frees_space else ()
    with memory_errors():
        if lake.exists() or lake.recorded:
            with suppress(*passed_over):
                record_config(config, lake, adopt=adopt)
        yield
        if lake.exists():
            known_lakes.remember(config, lake)
            with suppress(*passed_over):
                if not lake.recorded:  # This command was the first to write.
                    record_config(config, lake)
                for feed in views.feeds_to_renew(feeds):
                    with suppress(Damaged):  # A repair has said so, and any other command has failed on it.
                        views.renew(feed)


class StoredViews:
    """Brings each feed's `views.duckdb` up to date after a command. Make it before the command records its config."""

    def __init__(self, config: Config, lake: Lake, ledgers: Ledgers) -> None:
        self._config, self._lake, self._ledgers = config, lake, ledgers
        self._before = lake.recorded.feeds if lake.recorded else {}

    def feeds_to_renew(self, worked_on: Collection[str]) -> list[str]:
        """Those, and any other whose settings have been recorded since."""
        now = self._lake.recorded.live_feeds if self._lake.recorded else {}
        return [name for name, feed in now.items() if name in worked_on or feed != self._before.get(name)]

    def renew(self, feed_name: str, is_out_of_date: bool = False) -> None:
        ledger = self._ledgers.known(feed_name)
        if is_out_of_date or not stored_file.state_of(ledger).is_up_to_date:
            self._ledgers.keep(stored_file.renew(self._config, self._lake, feed_name, ledger))


def compare_config(config: Config, lake: Lake) -> ConfigChanges:
    found = compare(config, lake)
    number = lake.recorded.number if lake.recorded else 0
    return ConfigChanges(lake=lake.id, number=number, changes=found.changes, refusal=refusal(config, lake, found))


def adopt_config(config: Config, lake: Lake) -> ConfigChanges:
    changes = compare(config, lake).changes
    with writing(config, lake, config.feeds, adopt=True):
        return {**compare_config(config, lake), "changes": changes}
