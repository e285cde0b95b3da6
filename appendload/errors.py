"""Errors. The class says what the caller should do; the message names the object, the fault and the next step."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager

BUG_EXIT_CODE = 4
_SIGNS_OF_NO_MEMORY = ("Out of Memory Error", "could not allocate", "failed to allocate", "failed to pin block")
_LIBRARY_WITHOUT_MEMORY = re.compile(r"bad_alloc|not enough memory|[mre]alloc of size \d+ failed|^out of memory: line")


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
    """A store or database could not be reached, or refused; or memory or disk ran out. A retry may help."""

    exit_code = 3


class OutOfMemory(StoreError):
    """DuckDB needed more than its share of `memory_limit`."""


@contextmanager
def extra(name: str) -> Iterator[None]:
    """Around the import of an optional dependency."""
    try:
        yield
    except ImportError as error:
        raise UsageError(f'{error.name} is missing. In appendload\'s clone, run: pip install ".[{name}]"') from None


def raise_if_out_of_memory(error: BaseException) -> None:
    """DuckDB reports this under several classes, and Arrow passes it on as an OSError, so the text is checked."""
    first_line = str(error).partition("\n")[0]
    if isinstance(error, MemoryError):
        raise StoreError(
            "This process ran out of memory. Nothing is lost. Run again with fewer --workers, "
            'a lower memory_limit in the config (such as "2GB"), or more memory.'
        ) from None
    if not isinstance(error, AppendloadError) and any(sign in first_line for sign in _SIGNS_OF_NO_MEMORY):
        raise OutOfMemory(
            f"DuckDB ran out of memory ({first_line.rpartition('Error: ')[2].rstrip('.')}). Nothing is lost. "
            'Raise memory_limit in the config (such as "8GB"), or give TMPDIR more room to spill into.'
        ) from None


def raise_if_machine_is_short(error: BaseException | None) -> None:
    """If a library's error, or one that led to it, says that memory or disk ran out."""
    while error and not isinstance(error, AppendloadError):
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise StoreError(f"{error.strerror}. Nothing is lost. Free some disk space, then run again.") from None
        is_from_a_codec = isinstance(error, OSError | SyntaxError) and _LIBRARY_WITHOUT_MEMORY.search(str(error))
        if is_from_a_codec or isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
            raise_if_out_of_memory(MemoryError())
        error = error.__context__


@contextmanager
def memory_errors() -> Iterator[None]:
    """Turn running out of memory or disk into a `StoreError` that says what to do."""
    try:
        yield
    except Exception as error:
        raise_if_out_of_memory(error)
        raise_if_machine_is_short(error)
        raise


def describe_bug(error: BaseException) -> str:
    return (
        f"This is a bug in appendload, not a fault of your data or your store ({type(error).__name__}: {error}). "
        "Nothing is lost. Please report it, with the traceback that --debug shows."
    )
