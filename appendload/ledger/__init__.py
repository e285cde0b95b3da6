"""The write-once entries that record deliveries, loads and retractions, and what they leave to do."""

from appendload.ledger.batches import record_batches
from appendload.ledger.entries import FIELDS, Entry
from appendload.ledger.log import Ledger
from appendload.ledger.selection import Selection
from appendload.ledger.statuses import Delivery, deliveries, store_statuses

__all__ = ["FIELDS", "Delivery", "Entry", "Ledger", "Selection", "deliveries", "record_batches", "store_statuses"]
