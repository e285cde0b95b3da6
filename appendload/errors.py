"""Errors. The class says what the caller should do; the message names the object, the fault and the next step."""

from collections.abc import Iterator
from contextlib import contextmanager


class AppendloadError(Exception):
    """Base of every error that appendload raises on purpose."""

    exit_code = 2


class DataError(AppendloadError):
    """Data is bad or damaged. Running again unchanged will not help."""

    exit_code = 1


class UsageError(AppendloadError):
    """The arguments, config or SQL are wrong."""

    exit_code = 2


class StoreError(AppendloadError):
    """A store or database could not be reached, or refused. A retry may help."""

    exit_code = 3


@contextmanager
def extra(name: str) -> Iterator[None]:
    """Around the import of an optional dependency."""
    try:
        yield
    except ImportError as error:
        raise UsageError(f'{error.name} is missing. In appendload\'s clone, run: pip install ".[{name}]"') from None
