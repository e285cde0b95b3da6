"""What comes before and after every command that writes to a lake or a target."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from appendload.config import Config
from appendload.errors import memory_errors
from appendload.results import ConfigChanges
from appendload.run.recording import compare, record_config, refusal
from appendload.store import Lake
from appendload.sync import known_lakes


@contextmanager
def writing(config: Config, lake: Lake, feeds: Collection[str] = (), adopt: bool = False) -> Iterator[None]:
    """Around any such command but a run, which alone may start a lake. `feeds` are those that it may change."""
    config.refuse_if_from_lake("change the lake")
    known_lakes.refuse_if_gone(config, lake)
    with memory_errors():
        if lake.exists() or lake.recorded:
            record_config(config, lake, adopt=adopt)
        yield
        after_writing(config, lake, feeds)


def after_writing(config: Config, lake: Lake, feeds: Collection[str]) -> None:
    if not lake.exists():
        return
    if not lake.recorded:  # This command was the first to write.
        record_config(config, lake)
    known_lakes.remember(config, lake)


def compare_config(config: Config, lake: Lake) -> ConfigChanges:
    found = compare(config, lake)
    number = lake.recorded.number if lake.recorded else 0
    return ConfigChanges(lake=lake.id, number=number, changes=found.changes, refusal=refusal(config, lake, found))


def adopt_config(config: Config, lake: Lake) -> ConfigChanges:
    changes = compare(config, lake).changes
    with writing(config, lake, config.feeds, adopt=True):
        return {**compare_config(config, lake), "changes": changes}
