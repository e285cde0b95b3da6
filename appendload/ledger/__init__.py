"""The write-once entries that record deliveries, loads and retractions, and what they leave to do."""

from appendload.ledger.batches import record_batches
from appendload.ledger.entries import FIELDS, Entry
from appendload.ledger.log import Ledger
from appendload.ledger.selection import Selection
from appendload.ledger.statuses import Delivery, State, deliveries, state_of

__all__ = ["FIELDS", "Delivery", "Entry", "Ledger", "Selection", "State", "deliveries", "record_batches", "state_of"]
