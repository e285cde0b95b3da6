"""The write-once entries that record deliveries, loads and retractions, and what they leave to do."""

from appendload.ledger.batches import record_batches
from appendload.ledger.entries import FIELDS, DeliveryEntry, Entry, OutcomeEntry
from appendload.ledger.ledger import Ledger
from appendload.ledger.ledgers import Ledgers
from appendload.ledger.selection import Selection
from appendload.ledger.statuses import Delivery, deliveries, deliveries_and_warnings

__all__ = [
    "FIELDS",
    "Delivery",
    "DeliveryEntry",
    "Entry",
    "Ledger",
    "Ledgers",
    "OutcomeEntry",
    "Selection",
    "deliveries",
    "deliveries_and_warnings",
    "record_batches",
]
