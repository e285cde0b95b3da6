"""The write-once entries that record deliveries, loads and retractions, and what they leave to do."""

from appendload.ledger.batches import record_batches
from appendload.ledger.entries import FIELDS, DeliveryEntry, Entry, OutcomeEntry
from appendload.ledger.ledger import Ledger
from appendload.ledger.selection import Selection
from appendload.ledger.statuses import Delivery, LedgerState, deliveries, state_of

__all__ = [
    "FIELDS",
    "Delivery",
    "DeliveryEntry",
    "Entry",
    "Ledger",
    "LedgerState",
    "OutcomeEntry",
    "Selection",
    "deliveries",
    "record_batches",
    "state_of",
]
