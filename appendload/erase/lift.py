"""Lifts an erasure, so that files that are copied from now on keep the person's rows. Nothing erased comes back."""

from collections.abc import Iterable, Iterator, Mapping

from appendload.config import Config
from appendload.erase.requests import ErasureRequest, parse
from appendload.errors import DataError, UsageError
from appendload.ledger import Ledger
from appendload.ledger.entries import WHOLE_FEED, ErasedValues, EraseEntry, LiftEntry, name_of
from appendload.ledger.erasures import lifts_in, why_unfinished
from appendload.ledger.suppliers import suppliers_of
from appendload.redact.erasures import Erasures
from appendload.results import LiftedErasure
from appendload.store import Lake


def lift(
    config: Config, lake: Lake, name: str, given: Iterable[Mapping[str, object]], reason: str, dry_run: bool
) -> LiftedErasure:
    feed, ledger = config.feed(name), Ledger(lake, name)
    requests, erasures = parse(feed, given), Erasures(ledger, feed)
    if not (reason or "").strip():
        raise UsageError("Give a reason, such as the number of the request. It is kept in the ledger.")
    if erasures.matcher(None).is_in(reason):
        raise UsageError("The reason has an erased value in it, and it is kept in the ledger. Give another.")
    if unfinished := why_unfinished(ledger, feed):
        raise DataError(f"An erasure is not finished, so nothing was lifted: {unfinished[0]}. Run: {unfinished[1]}")

    matches = [list(_matches(erasures, request)) for request in requests]
    if not any(matches):
        raise UsageError(
            f"No erasure of {name} has those values, so nothing was lifted. Give them as they were erased."
        )
    lifted = [values for found in matches for _, values in found]
    touched = {erasure["number"]: erasure for found in matches for erasure, _ in found}
    whole = {number for number, erasure in touched.items() if _has_no_other_request(erasure, lifted)}
    keys = [values for number in sorted(whole) for values in touched[number]["values"] if values["is_key"]]
    if not dry_run:
        phrases = erasures.hashed(phrase for request in requests for phrase in request.phrases)
        _record(ledger, reason, len(erasures.entries), lifted + keys, phrases)

    def leaves_keys(erasure: EraseEntry, values: ErasedValues) -> bool:
        has_keys = any(other["is_key"] for other in erasure["values"])
        return has_keys and erasure["number"] not in whole and not set(values["columns"]) <= set(feed.key)

    return LiftedErasure(
        feed=name,
        dry_run=dry_run,
        requests=len(requests),
        keys=len({hashed for values in lifted + keys if values["is_key"] for hashed in values["hashes"]}),
        not_erased=[number for number, found in enumerate(matches, 1) if not found],
        keys_unknown=[number for number, found in enumerate(matches, 1) if any(leaves_keys(*pair) for pair in found)],
    )


def _matches(erasures: Erasures, request: ErasureRequest) -> Iterator[tuple[EraseEntry, ErasedValues]]:
    """Each erasure that has the request, as a request or as a key, with just that part of it."""
    [hashed] = erasures.hashed([request.text])
    for erasure in map(erasures.without_lifted, erasures.entries):
        for values in erasure["values"]:
            if hashed in values["hashes"] and tuple(map(erasures.name_today, values["columns"])) == request.columns:
                [owner] = suppliers_of(erasures.feed, [(values["supplier"], values["source_key"] or "")])
                is_anyones = (values["supplier"], values["source_key"]) == (None, None)
                if erasures.feed.has_suppliers and not is_anyones and not request.supplier:
                    raise UsageError("Each supplier may mean someone else by those values. Add _supplier=NAME.")
                if is_anyones or request.supplier == owner:
                    yield erasure, values | {"hashes": [hashed]}


def _has_no_other_request(erasure: EraseEntry, lifted: list[ErasedValues]) -> bool:
    """Only then are all its keys those of the people who come back."""

    def requests_in(listed: list[ErasedValues]) -> set[str]:
        return {hashed for values in listed if not values["is_key"] for hashed in values["hashes"]}

    requests = requests_in(erasure["values"])
    return bool(requests) and requests <= requests_in(lifted)


def _record(ledger: Ledger, reason: str, erasures: int, values: list[ErasedValues], phrases: list[str]) -> None:
    while True:
        number = len(lifts_in(ledger)) + 1
        entry = LiftEntry(kind="lift", number=number, reason=reason, erasures=erasures, values=values, phrases=phrases)
        written = ledger.append(name_of(WHOLE_FEED, "lift", number), entry)
        if (written["erasures"], written["values"]) == (erasures, values):
            return
