"""Errors. The class says what the caller should do; the message names the object, the fault and the next step."""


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
