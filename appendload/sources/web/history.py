"""What the ledger knows of a web source's files."""

from collections import defaultdict
from datetime import datetime

from appendload import times
from appendload.config import Feed
from appendload.ledger import DeliveryEntry, Ledger
from appendload.ledger.suppliers import copies_by_supplier
from appendload.sources.web.client import Validators
from appendload.sources.web.pages import Page


class History:
    def __init__(self, ledger: Ledger | None, feed: Feed) -> None:
        self._last: dict[tuple[str | None, str], DeliveryEntry] = {}
        self._asked_at: dict[tuple[str | None, str], str] = defaultdict(str)
        self._validators: dict[str, Validators] = {}
        if not ledger:
            return
        for supplier, copied in copies_by_supplier(ledger, feed).items():
            for entry in sorted(copied, key=lambda entry: (entry["modified_at"], entry["sequence"], entry["delivery"])):
                self._last[supplier, entry["file"]] = entry
                self._asked_at[supplier, entry["file"]] = entry.get("asked_at", "")
                if "asked_at" in entry:  # Another kind of source has ETags of its own.
                    self._validators[entry["delivery"]] = Validators(entry["etag"], entry["last_modified"])
        for answers in sorted(ledger.of_kind("answers"), key=lambda entry: entry["asked_at"]):
            self._validators |= {delivery: Validators(*pair) for delivery, pair in answers["validators"].items()}
            for supplier, files in answers["final"].items():
                for file in files:
                    path = (feed.name_today(supplier) if supplier else None, file)
                    self._asked_at[path] = max(self._asked_at[path], answers["asked_at"])

    def last(self, page: Page) -> DeliveryEntry | None:
        return self._last.get((page.supplier, page.file))

    def validators(self, page: Page) -> Validators:
        last = self.last(page)
        return self._validators.get(last["delivery"], Validators()) if last else Validators()

    def is_final(self, page: Page) -> bool:
        return is_final(page, self._asked_at[page.supplier, page.file])


def is_final(page: Page, asked_at: str | datetime) -> bool:
    asked = asked_at if isinstance(asked_at, str) else times.iso(asked_at)
    return bool(page.final_at and asked >= times.iso(page.final_at))
