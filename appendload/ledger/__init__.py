"""The write-once entries that record deliveries, loads and retractions, and what they leave to do."""

from appendload.ledger.batches import record_batches
from appendload.ledger.entries import FIELDS, DeliveryEntry, Entry, OutcomeEntry
from appendload.ledger.ledger import Ledger
from appendload.ledger.selection import Selection
from appendload.ledger.statuses import Delivery, LedgerState, all_deliveries, deliveries, states_of

__all__ = [
    "FIELDS",
    "Delivery",
    "DeliveryEntry",
    "Entry",
    "Ledger",
    "LedgerState",
    "OutcomeEntry",
    "Selection",
    "all_deliveries",
    "deliveries",
    "record_batches",
    "states_of",
]
