"""Takes erased values out of the texts in ledger entries. It is the only change that is ever made to an entry."""

from typing import Any, cast

from appendload.ledger import Entry, Ledger
from appendload.ledger.entries import encode
from appendload.redact.matcher import Matcher
from appendload.redact.search import name_has_value

_GONE = "(erased)"
_WARNINGS = ["its warnings were erased, as they may have quoted erased records."]


def _has_value(text: str, matcher: Matcher) -> bool:
    """It may be the name of a member, in which the value is no word of its own."""
    return matcher.is_in(text) or any(name_has_value(part, matcher) for part in text.split("/") if matcher.phrases)


def _without_phrases(value: Any, matcher: Matcher) -> Any:
    if isinstance(value, dict):
        return {_without_phrases(key, matcher): _without_phrases(inner, matcher) for key, inner in value.items()}
    if isinstance(value, list):
        return [_without_phrases(inner, matcher) for inner in value]
    return _GONE if isinstance(value, str) and _has_value(value, matcher) else value


def cleaned(entry: Entry, matcher: Matcher, file: str = "", had_records: bool = False) -> Entry:
    """A message can quote any cell, or a part of one. So if a file had erased records, all its messages go."""
    changes: dict[str, object] = {}
    if entry["kind"] == "load" or entry["kind"] == "failure":
        changes["detected"] = _without_phrases(entry["detected"], matcher)
        if entry["warnings"] and (had_records or any(map(matcher.is_in, entry["warnings"]))):
            changes["warnings"] = _WARNINGS
    if entry["kind"] == "failure" and (had_records or matcher.is_in(entry["error"])):
        changes["error"] = (
            f"{file}: its error was erased, as it may have quoted erased records. Run it again to see why it fails."
        )
        if entry.get("refusal"):
            changes["refusal"] = None
    if "reason" in entry:
        changes["reason"] = _without_phrases(entry.get("reason"), matcher)
    return cast(Entry, {**entry, **changes})


def store_again(ledger: Ledger, name: str, entry: Entry) -> None:
    with ledger.lake.scratch() as scratch:
        (scratch / "entry").write_bytes(encode(entry))
        ledger.lake.store.upload(ledger.folder + name, scratch / "entry", replace=True)
