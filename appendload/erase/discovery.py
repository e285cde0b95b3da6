"""Finds the keys that ever had the values of some requests, and refuses requests that cannot be meant."""

from collections import defaultdict

import pyarrow as pa
import pyarrow.compute as pc

from appendload.erase.requests import ErasureRequest
from appendload.erase.sweep import Search
from appendload.errors import UsageError
from appendload.ledger import deliveries, retractions
from appendload.ledger.entries import ErasedValues
from appendload.ledger.erasures import spared_in
from appendload.ledger.suppliers import copies_by_supplier
from appendload.redact.erasures import Erasures
from appendload.redact.matcher import joined_texts
from appendload.text import chosen, counted, some

_MANY_KEYS = 5


class Discovery:
    """Making it adds the erasure to the search's own list, and writes nothing."""

    def __init__(self, search: Search, requests: list[ErasureRequest], reason: str, allow_large: bool) -> None:
        self._search, self._erasures, self._reason = search, search.erasures, reason
        self._phrases = {phrase for request in requests for phrase in request.phrases}
        self._values: list[ErasedValues] = []
        self._spared: list[ErasedValues] = []
        self._shared_phrases: set[str] = set()
        self._in_scopes: list[tuple[str | None, pa.Table]] = []
        self._numbers: dict[ErasureRequest, int] = {}
        self.unmatched: list[int] = []
        self.key_count = 0
        erasures, before = search.erasures, len(search.erasures.entries)
        if not requests:
            if not before:
                raise UsageError(
                    f"Nothing has been erased from {search.ledger.feed_name}, so there is nothing to resume."
                )
            return
        erasures.hashed(self._phrases)
        numbers = {request: number for number, request in enumerate(requests, 1) if not self._is_recorded(request)}
        if not (requests := list(numbers)):
            return
        self._numbers = numbers
        copies = copies_by_supplier(search.ledger, search.feed)
        if named := {request.supplier for request in requests if request.supplier}:
            chosen(sorted(named), sorted({*filter(None, copies), *search.feed.suppliers}), "supplier")

        erasures.add(self._as_values(requests, {}), reason, self._phrases)
        if erasures.matcher(None, before).is_in(reason):
            raise UsageError("The reason has a value that is to be erased, and it is kept in the ledger. Give another.")
        owners, keys, rows = self._search_for(requests, before)
        self.unmatched = [numbers[request] for request in requests if not owners[request]]
        self._check_owners(requests, owners)
        if not allow_large:
            self._check_share(rows, len(requests))

        # Where a value is not distinctive, it means something else to another supplier.
        self._values = self._as_values(
            requests, {request: min(found.items()) for request, found in owners.items() if found}
        )
        self._values += [erasures.key_values(texts, *owner) for owner, texts in keys.items()]
        erasures.keep_first(before)
        erasures.add(self._values, reason, self._phrases)
        self._shared_phrases = self._in_others_scopes(before)
        erasures.keep_first(before)
        erasures.add(self._values, reason, self._phrases, self._shared_phrases)

    def add_spared_keys(self, file_or_id: str, allow_large: bool) -> None:
        """Erase the keys whose rows a file lost for an erased value. Only their hashes are known."""
        search = self._search
        spared = spared_in(search.ledger)
        versions = retractions.find(deliveries(search.ledger, search.feed), file_or_id)
        self._spared = [spared[version.delivery]["keys"] for version in versions if version.delivery in spared]
        self.key_count = len({hashed for keys in self._spared for hashed in keys["hashes"]})
        if self.key_count >= _MANY_KEYS and not allow_large:
            raise UsageError(
                f"That is {counted(self.key_count, 'key')}, which is a lot for one person. Nothing was erased. "
                "If they are other people, ask the supplier for a corrected file. If it is meant, add --allow-large."
            )
        if self._erasures.matcher(None).is_in(self._reason):
            raise UsageError("The reason has an erased value in it, and it is kept in the ledger. Give another.")
        if self._spared:
            self._erasures.add(self._spared, self._reason)

    def _in_others_scopes(self, before: int) -> set[str]:
        """Such as a manager's address, where the scope is the manager. Without it, covered rows would come back."""
        found: set[str] = set()
        for supplier, rows in self._in_scopes:
            staying = rows.filter(pc.invert(self._erasures.matcher(supplier).rows(rows)))
            for column in self._search.feed.of(supplier).rule.scope:
                for text in _texts(staying, (column,)):
                    found.update(self._erasures.matcher(supplier, before).phrases_in(text))
        return found

    def _is_recorded(self, request: ErasureRequest) -> bool:
        """Asking again, such as after a crash, only finishes the erasure."""
        [hashed] = self._erasures.hashed([request.text])
        known = self._erasures.matcher(request.supplier).values
        is_known = any(
            hashed in values.hashes for values in known if values.columns == request.columns and not values.is_key
        )
        if request.supplier or not request.phrases or not is_known:
            return is_known
        # It now asks for the rows of every supplier.
        standing = map(self._erasures.without_lifted, self._erasures.entries)
        listed = (values for entry in standing for values in entry["values"])
        return any(hashed in values["hashes"] and not values["supplier"] for values in listed)

    def _as_values(
        self, requests: list[ErasureRequest], owners: dict[ErasureRequest, tuple[str | None, str]]
    ) -> list[ErasedValues]:
        alike = defaultdict(list)
        for request in requests:
            for_all = request.phrases and not request.supplier
            supplier, source_key = owners[request] if request in owners and not for_all else (request.supplier, None)
            alike[request.columns, bool(request.phrases), supplier, source_key].append(request.text)
        return [
            ErasedValues(
                columns=list(columns),
                hashes=self._erasures.hashed(texts),
                is_key=False,
                is_distinctive=is_distinctive,
                supplier=supplier,
                source_key=source_key,
            )
            for (columns, is_distinctive, supplier, source_key), texts in alike.items()
        ]

    def _search_for(
        self, requests: list[ErasureRequest], before: int
    ) -> tuple[dict[ErasureRequest, dict[str | None, str]], dict[tuple[str | None, str], set[str]], int]:
        """The suppliers who have each request, with a path of theirs; the new keys; and how many rows match."""
        search = self._search
        stored = list(search.deliveries(defaultdict(lambda: before)))
        seen: dict[tuple[tuple[str, ...], str], set[str | None]] = defaultdict(set)
        paths: dict[str | None, str] = {}
        new_keys, every_key, rows = defaultdict[str | None, set[str]](set), set[tuple[str | None, str]](), 0
        for delivery, (tables, in_scope) in search.each(
            stored, lambda search: (search.matches(), search.with_value_in_scope())
        ):
            supplier = delivery.lineage.supplier
            self._in_scopes += [(supplier, table) for table in in_scope]
            rows += max(map(len, tables), default=0)
            for table in filter(len, tables):
                paths[supplier] = min(paths.get(supplier, delivery.source_key), delivery.source_key)
                new_keys[supplier] |= self._erasures.new_keys(table, supplier)
                every_key.update((supplier, text) for text in self._erasures.keys_of(table))
                for columns in {request.columns for request in requests}:
                    for text in _texts(table, columns):
                        seen[columns, text].add(supplier)
        self.key_count = len(every_key) if search.feed.key else rows
        owners = {
            request: {who: paths[who] for who in seen[request.columns, request.text] if request.supplier in (None, who)}
            for request in requests
        }
        return owners, {(supplier, paths[supplier]): texts for supplier, texts in new_keys.items() if texts}, rows

    def _check_owners(
        self, requests: list[ErasureRequest], owners: dict[ErasureRequest, dict[str | None, str]]
    ) -> None:
        for request in requests if self._search.feed.has_suppliers else ():
            if not request.phrases and not request.supplier and len(owners[request]) != 1:
                who = (
                    f"Suppliers {some(sorted(map(str, owners[request])))} all have"
                    if owners[request]
                    else "No supplier has"
                )
                raise UsageError(
                    f"{who} the values of request {self._numbers[request]}, and each may mean someone else by them. "
                    "Add _supplier=NAME. Nothing was erased."
                )

    def _check_share(self, rows: int, requests: int) -> None:
        """A list of many requests is meant to match many."""
        loads = {
            load["delivery"]: load.get("stored_rows", load["rows"]) for load in self._search.ledger.of_kind("load")
        }
        share, keys = rows / max(sum(loads.values()), rows, 1), self.key_count / requests
        if (share > 0.5 and keys >= _MANY_KEYS) or (share > 0.1 and keys > 20):
            what = counted(self.key_count, "key" if self._search.feed.key else "row")
            raise UsageError(
                f"That matches {what}, and {share:.0%} of the feed's rows, which is a lot for one person. "
                "Nothing was erased. If it is meant, add --allow-large."
            )

    def record(self, erasures: Erasures) -> dict[str, str]:
        """Write the erasure to the ledger. Returns what the hashes stand for."""
        texts = self._erasures.texts
        values = [
            values | {"hashes": erasures.hashed(texts[hashed] for hashed in values["hashes"])}
            for values in self._values
        ]
        erasures.hashed(texts.values())
        if values or self._spared:
            erasures.add(values + self._spared, self._reason, self._phrases, self._shared_phrases)
        return erasures.texts


def _texts(rows: pa.Table, columns: tuple[str, ...]) -> list[str]:
    has_them = columns and set(columns) <= set(rows.column_names)
    return list(joined_texts(rows, columns).unique().to_pylist()) if has_them else []
