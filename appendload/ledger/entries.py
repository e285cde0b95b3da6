"""The form of ledger entries and their names. `docs/format.md` says what each field means."""

import re
from collections.abc import Iterable
from typing import Any, Literal, NotRequired, TypedDict

from appendload.detected import Detected
from appendload.refusal import Refusal


class _Written(TypedDict):
    written_at: NotRequired[str]
    """A commit sets it, so every stored entry has it."""


class SourceFacts(TypedDict):
    """What a source knows about a delivery. Files have the fields from `etag`, and extractions those from `stream`."""

    delivery: str
    file: str
    source_key: str
    sequence: int
    supplier: NotRequired[str]
    etag: NotRequired[str]
    version: NotRequired[str | None]
    last_modified: NotRequired[str]
    asked_at: NotRequired[str]
    was_only_copy: NotRequired[bool]
    """Set if the server removed the file because we had read it."""
    listed_size: NotRequired[int]
    """Set if another number of bytes came, and the file could not be fetched again."""
    stream: NotRequired[str | None]
    reach: NotRequired[str]
    low: NotRequired[int | None]
    high: NotRequired[int | None]
    ceiling: NotRequired[int | None]


class DeliveryEntry(_Written, SourceFacts):
    kind: Literal["delivery"]
    modified_at: str
    received_at: str | None
    timing: str
    size: int
    sha256: str
    raw: str
    """Empty if there is no raw copy."""
    erasures: NotRequired[int]


class OutcomeFacts(TypedDict):
    """What a load and a failure have in common."""

    delivery: str
    contract: str
    timing: str
    received_at: str | None
    rejected_rows: int
    rejects: str | None
    warnings: list[str]
    detected: Detected
    supplier: NotRequired[str]
    erasures: NotRequired[int]


class Summary(TypedDict, total=False):
    """What holds are judged by. Loads of formats 1 and 2 have none. Any other has at least `sketch_rows`."""

    sketch_rows: int
    sketch: list[int]
    sketch_of: str
    keys_hash: str


class LoadEntry(_Written, OutcomeFacts, Summary):
    kind: Literal["load"]
    number: int
    data: str
    rows: int
    parts: int
    reader: NotRequired[int]
    highest: NotRequired[int | None]
    stored_rows: NotRequired[int]
    spans: NotRequired[str | None]
    expired: NotRequired[bool]
    load_id: NotRequired[str]


class FailureEntry(_Written, OutcomeFacts):
    kind: Literal["failure"]
    error: str
    refusal: NotRequired[Refusal | None]
    after_load: NotRequired[int]


class RetractionEntry(_Written):
    kind: Literal["retract", "restore"]
    delivery: str
    number: int
    reason: str | None
    replaced: NotRequired[bool]


class PresenceEntry(_Written):
    kind: Literal["removed", "returned"]
    delivery: str
    number: int
    rolled_back: NotRequired[bool]
    timing: NotRequired[str]
    beside_until: NotRequired[str]
    removed_at: NotRequired[str]


class RestatedEntry(_Written):
    kind: Literal["restated"]
    delivery: str
    number: int


class AcceptanceEntry(_Written):
    kind: Literal["accept"]
    finding: str
    check_name: str
    reason: str


class ReleaseEntry(_Written):
    """A person has accepted a finding, and this delivery was among those that it held."""

    kind: Literal["release"]
    delivery: str
    hold: str
    finding: str
    reason: str


class BatchEntry(_Written):
    kind: Literal["batch"]
    received_at: str
    timing: str
    paths: list[str]
    source_keys: list[str]
    supplier: NotRequired[str]


class ReconciledEntry(_Written):
    kind: Literal["reconciled"]
    began_at: str


class AnswersEntry(_Written):
    kind: Literal["answers"]
    asked_at: str
    validators: dict[str, list[str]]
    final: dict[str, list[str]]


class ArchivedEntry(_Written):
    kind: Literal["archived"]
    delivery: str
    file: str
    source_key: str
    modified_at: str
    is_latest: bool
    command: str
    of_supplier: str | None


class RefusedEntry(_Written):
    kind: Literal["refused"]
    file: str
    modified_at: str
    of_supplier: str | None
    reason: str


class ContractEntry(_Written):
    kind: Literal["contract"]
    contract: str
    settings: dict[str, Any]


class Thinning(TypedDict, total=False):
    """Why `expire` could take rows from a load."""

    horizon: str
    load_id: str
    was_serving: bool
    kept_for: list[str]
    outranked_by: list[str]
    outranked_by_earlier: list[str]


class ExpireEntry(_Written):
    kind: Literal["expire"]
    number: int
    horizon: str | None
    rules: list[str]


class RewriteEntry(_Written, Thinning):
    kind: Literal["rewrite"]
    replaces: str
    number: int
    cause: Literal["erase", "expire"]
    object: str | None
    stored_rows: int | None
    spans: str | None
    expired: bool


class ErasedValues(TypedDict):
    columns: list[str]
    hashes: list[str]
    is_key: bool
    is_distinctive: bool
    supplier: str | None
    source_key: str | None
    """With `supplier`, it says whose rows are meant, as in a delivery. If both are None, everyone's are."""


class EraseEntry(_Written):
    kind: Literal["erase"]
    number: int
    reason: str | None
    salt: str
    values: list[ErasedValues]
    phrases: list[str]
    phrase_lengths: list[int]
    shared_phrases: NotRequired[list[str]]
    """Those of `phrases` that stand in the scope of someone else's row, and so stay in spans."""


class LiftEntry(_Written):
    kind: Literal["lift"]
    number: int
    reason: str
    erasures: int
    """How many erasures there were. A later one is not lifted."""
    values: list[ErasedValues]
    phrases: list[str]


class SparedEntry(_Written):
    """The keys of a delivery's rows that were left out for an erased value, as far as nobody has erased those keys."""

    kind: Literal["spared"]
    delivery: str
    number: int
    keys: ErasedValues
    key_count: int
    lines: list[int]
    """Of the first few rows."""


class ScrubEntry(_Written):
    """The texts of another entry may quote an erased record, and are to be cleaned."""

    kind: Literal["scrub"]
    entry: str
    of_supplier: str | None
    of_file: str
    had_records: bool


class SweptEntry(_Written):
    kind: Literal["swept"]
    number: int
    erasures: int
    checked: int
    entries: dict[str, Any]
    contracts: list[str]
    unreadable: list[str]
    refused: list[str]


OutcomeEntry = LoadEntry | FailureEntry
Entry = (
    DeliveryEntry
    | OutcomeEntry
    | RetractionEntry
    | PresenceEntry
    | RestatedEntry
    | AcceptanceEntry
    | ReleaseEntry
    | BatchEntry
    | ReconciledEntry
    | AnswersEntry
    | ArchivedEntry
    | RefusedEntry
    | ContractEntry
    | RewriteEntry
    | ExpireEntry
    | EraseEntry
    | LiftEntry
    | SparedEntry
    | ScrubEntry
    | SweptEntry
)

NAME = re.compile(r"[0-9a-f]+\.[a-z]+(\.[0-9a-f]+)?\.json")
WHOLE_FEED = "0"
"""The subject of entries about no one delivery."""

# The fields that the SQL reads, with their DuckDB types. Any other is ignored.
FIELDS = {
    **dict.fromkeys(["kind", "delivery", "file", "source_key", "sha256", "raw", "timing"], "varchar"),
    **dict.fromkeys(["contract", "data", "rejects", "error", "stream", "supplier"], "varchar"),
    **dict.fromkeys(["written_at", "modified_at", "received_at", "beside_until", "removed_at"], "timestamptz"),
    **dict.fromkeys(["number", "sequence", "rows", "rejected_rows", "parts", "low", "high", "after_load"], "bigint"),
    **dict.fromkeys(["key_count", "sketch_rows"], "bigint"),
    **dict.fromkeys(["hold", "finding", "sketch_of", "keys_hash"], "varchar"),
    "sketch": "bigint[]",
    **dict.fromkeys(["warnings", "paths", "source_keys"], "varchar[]"),
    **dict.fromkeys(["replaced", "rolled_back", "expired"], "boolean"),
    **{"replaces": "varchar", "object": "varchar", "spans": "varchar", "stored_rows": "bigint"},  # noqa: PIE800
    **{"horizon": "timestamptz", "load_id": "varchar", "was_serving": "boolean"},  # noqa: PIE800
    **dict.fromkeys(["kept_for", "outranked_by", "outranked_by_earlier", "rules"], "varchar[]"),
}


def name_of(subject: str, kind: str, detail: str | int | None = None) -> str:
    return f"{subject}.{kind}.json" if detail is None else f"{subject}.{kind}.{detail}.json"


def subjects(names: list[str], kind: str) -> set[str]:
    """The ids that have an entry of this kind, from names alone."""
    return {parts[0] for parts in (name.split(".") for name in names) if parts[1] == kind}


def numbers_of(names: Iterable[str], kind: str) -> list[int]:
    """Of the entries of a kind that is numbered for the whole feed."""
    return sorted(int(name.split(".")[2]) for name in names if name.startswith(f"{WHOLE_FEED}.{kind}."))


def objects_named_by(entry: Entry) -> dict[str, str]:
    """The keys of its `raw`, `data`, `spans` and `rejects` objects, as far as it has them."""
    parts = () if entry["kind"] == "rewrite" else ("raw", "data", "spans", "rejects")
    return {part: key for part in parts if isinstance(key := entry.get(part), str) and key}


def outcomes_among(entries: Iterable[Entry]) -> list[OutcomeEntry]:
    return [entry for entry in entries if entry["kind"] == "load" or entry["kind"] == "failure"]


def objects_needed(entries: Iterable[Entry]) -> set[str]:
    """The raw copies, and the objects of the newest outcomes. A repair may have removed those of older ones."""
    listed = list(entries)
    needed = [*(entry for entry in listed if entry["kind"] == "delivery"), *newest_outcomes(listed)]
    return {key for entry in needed for key in objects_named_by(entry).values()}


def newest_outcomes(entries: Iterable[Entry]) -> list[OutcomeEntry]:
    """Each delivery's last load and last failure under each contract. Only `--known-at` reads the others."""
    outcomes = outcomes_among(entries)
    outcomes.sort(key=lambda outcome: (outcome.get("number", 0), outcome["written_at"]))
    return list({(entry["delivery"], entry["kind"], entry["contract"]): entry for entry in outcomes}.values())
