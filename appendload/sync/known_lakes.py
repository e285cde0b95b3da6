"""Remembers where this project has seen a lake, since a lake that has gone cannot say so itself.

The note is an empty file beside the config, or in the local cache if the config's folder is read-only.
"""

from contextlib import suppress
from pathlib import Path

from appendload import hashes
from appendload.config import Config
from appendload.errors import StoreError
from appendload.store import Lake
from appendload.store.local_cache import LocalCache


def _notes(config: Config, lake: Lake) -> list[Path]:
    name = f"lake-{hashes.of_value(lake.store.url)}"
    return [config.folder / ".appendload" / name, LocalCache().folder / "known-lakes" / name]


def remember(config: Config, lake: Lake) -> None:
    for note in _notes(config, lake):
        with suppress(OSError):
            if not note.exists():
                note.parent.mkdir(parents=True, exist_ok=True)
                (note.parent / ".gitignore").write_text("*\n")
                note.touch()
            return


def has_gone(config: Config, lake: Lake) -> bool:
    """Whether there was a lake at this address, and there is none now."""
    has_no_marker = lake.has_gone() or (not lake.exists() and any(note.exists() for note in _notes(config, lake)))
    return has_no_marker and not lake.configs.numbers()


def refuse_if_gone(config: Config, lake: Lake) -> None:
    if has_gone(config, lake):
        raise StoreError(
            f"The lake at {lake.store.url} has gone. Mount or restore it. To start a new one there, with none of its "
            f"history or erasures, run: {config.command('run')}"
        )


def started_again(lake: Lake) -> str:
    return (
        f"The lake that was at {lake.store.url} has gone, so a new one was started there. It has none of the old "
        "one's history or erasures. If the old one is only unmounted, remove the new one and mount it."
    )
