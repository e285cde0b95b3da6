"""Entries that a loader of format 1 or 2 wrote after the log had taken in the others."""

from appendload.ledger.ledger import Ledger
from appendload.ledger.loose_entries import loose_names, read_loose_entries


def late_entries(ledger: Ledger) -> list[str]:
    return [name for name in loose_names(ledger.lake, ledger.feed_folder) if not ledger.has(name)]


def take_in_late_entries(ledger: Ledger) -> None:
    ledger.log.start()
    if late := late_entries(ledger):
        entries = read_loose_entries(ledger.lake, ledger.feed_folder, late, known=ledger.names)
        ledger.log.commit(lambda in_log: {name: entry for name, entry in entries.items() if name not in in_log})
