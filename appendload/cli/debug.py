"""What `--debug` turns on."""

import logging

from appendload.text import printable_lines


class _PrintableFormatter(logging.Formatter):
    """A traceback can quote a supplier's text."""

    def format(self, record: logging.LogRecord) -> str:
        return printable_lines(super().format(record))


def start_debugging() -> None:
    """Send appendload's own log to standard error. Those of its libraries stay off, as they can hold secrets."""
    log = logging.getLogger("appendload")
    if log.level != logging.DEBUG:
        handler = logging.StreamHandler()
        handler.setFormatter(_PrintableFormatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
        log.addHandler(handler)
        log.setLevel(logging.DEBUG)
