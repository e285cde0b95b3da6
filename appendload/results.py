"""The types of the dicts that `Project` returns, which are also what `--json` prints.

Their keys are public: a later release may add some, and removes one only with a note in the changelog.
"""

from datetime import datetime
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict, final

from appendload.detected import Detected
from appendload.refusal import Refusal
from appendload.report import Finding as Finding
from appendload.report import Report

if TYPE_CHECKING:
    import pyarrow as pa


class Draft(TypedDict):
    """What `init` wrote, and how the sampled files fared with it."""

    config: str
    feed: str
    feeds: list[str]
    """`feed`, and the others if the files are archives of several tables."""
    sampled: int
    unsure: list[str]
    files_tried: int
    rows_loaded: int
    rows_refused: int
    files_failed: int


class RejectedRow(TypedDict):
    _row: int
    _line: int
    column_name: str | None
    value: str | None
    reason: str


class Validation(TypedDict):
    """What would become of one file. `rejects` has the first 20."""

    file: str
    valid: bool
    rows: int
    rejected_rows: int
    error: str | None
    refusal: Refusal | None
    rejects: list[RejectedRow]
    warnings: list[str]
    detected: Detected


class SupplierChanges(TypedDict):
    supplier: str
    inserted: int
    updated: int
    deleted: int
    unchanged: int


class ChangedRow(TypedDict):
    """`change` is "inserted", "updated" or "deleted". `changed` has the columns in which an update differs."""

    change: str
    supplier: str | None
    file: str
    row: int
    old: dict[str, Any] | None
    new: dict[str, Any] | None
    changed: list[str]


class RowChanges(TypedDict):
    """`columns` counts the updated rows that differ in each column. `samples` has up to 5 rows of each kind."""

    inserted: int
    updated: int
    deleted: int
    unchanged: int
    paired_by: list[str]
    columns: dict[str, int]
    added_columns: list[str]
    dropped_columns: list[str]
    retyped_columns: list[str]
    suppliers: list[SupplierChanges]
    samples: list[ChangedRow]


class TriedFile(TypedDict):
    """How `diff` took a file. `named_by` is "source", "known file" or "bare name"."""

    file: str
    supplier: str | None
    named_by: str
    received_at: datetime | None
    status: str
    rows: int | None
    rejected_rows: int | None
    warnings: list[str]


class TriedFailure(TypedDict):
    file: str
    supplier: str | None
    error: str
    fails_today: bool


class Diff(RowChanges):
    """What a config or a file would do to a view. `reloaded` counts the raw copies that were read."""

    feed: str
    file: TriedFile | None
    reloaded: int
    failures: list[TriedFailure]
    notes: list[str]


class Compaction(TypedDict):
    """One feed's caches. `loads` and `rows` are those of its checkpoint, and `removed` counts old cache objects."""

    feed: str
    built: bool
    loads: int
    rows: int
    history: bool
    """Whether its stored past has every load."""
    entries: int
    removed: int


class ErasedFile(TypedDict):
    """`parts` says which of its objects were rewritten. The counts are of the records that each lost."""

    file: str
    delivery: str
    supplier: str | None
    parts: list[str]
    rows: int
    rejected_rows: int
    raw_records: int


class Mention(TypedDict):
    """Someone else's good record that has an erased value, and stays."""

    file: str
    delivery: str
    row: int
    line: int


class UnreadableFile(TypedDict):
    file: str
    delivery: str
    reason: str


class Erasure(TypedDict):
    """The receipt. `unmatched` has the numbers of the requests that matched no row, counted from 1."""

    feed: str
    dry_run: bool
    finished: bool
    requests: int
    unmatched: list[int]
    keys: int
    rewritten: list[ErasedFile]
    removed_objects: int
    mentions: list[Mention]
    unreadable: list[UnreadableFile]
    not_removed: dict[str, str]
    beyond_reach: list[str]


class LiftedErasure(TypedDict):
    """Requests are numbered from 1.

    `not_erased` are those that no erasure stands against. `keys_unknown` are those that were erased in a list, so that
    their keys cannot be told from the others', and stay erased until they are lifted too.
    """

    feed: str
    dry_run: bool
    requests: int
    keys: int
    not_erased: list[int]
    keys_unknown: list[int]


class Expiry(TypedDict):
    """What one feed lost. With an `error`, it has only `name` and `exit_code` beside it.

    `horizon` is the ISO time from which its history is whole. In a dry run, `bytes_freed` is an estimate.
    `unsettled` counts the deliveries that are old enough to expire, but are kept until they are settled.
    """

    name: str
    dry_run: NotRequired[bool]
    horizon: NotRequired[str | None]
    raw_copies: NotRequired[int]
    rows: NotRequired[int]
    reject_files: NotRequired[int]
    leftovers: NotRequired[int]
    unsettled: NotRequired[int]
    bytes_freed: NotRequired[int]
    error: str | None
    exit_code: int


class DamagedObject(TypedDict):
    object: str
    fault: str
    repaired: bool
    advice: str | None


class Fingerprint(TypedDict):
    rows: int
    fingerprint: str


class RebuiltView(TypedDict):
    view: str
    lake: Fingerprint
    rebuilt: Fingerprint


class ReadDifferently(TypedDict):
    """A file that an earlier release loaded, and that this one reads in another way."""

    file: str
    delivery: str
    difference: str


class Rebuild(TypedDict):
    error: str | None
    views: list[RebuiltView]
    read_differently: list[ReadDifferently]


class FeedVerification(TypedDict):
    feed: str
    objects: int
    damage: list[DamagedObject]
    leftovers: list[str]
    archived: list[str]
    rebuild: Rebuild | None
    unfinished_erasure: str | None
    ok: bool


class Verification(TypedDict):
    ok: bool
    feeds: list[FeedVerification]


class MissedRows(TypedDict):
    """How many rows a watermark missed in one way, and the keys of the first few."""

    rows: int
    keys: list[dict[str, Any]]


class Audit(TypedDict):
    feed: str
    ok: bool
    mark: int | str
    rows: int
    rejected_rows: int
    changed_silently: MissedRows
    behind_lookback: MissedRows
    null_watermark: MissedRows
    deleted: MissedRows
    suggested_lookback: int | str | None


class Published(TypedDict):
    """One target. With an `error`, it has only `name` and `exit_code` beside it.

    A database table has `inserted`, `updated` and `deleted`. An Iceberg or Delta table has `partitions` (those written
    again or dropped), `version`, and `committed`, which is false if nothing had changed. One that is switched off has
    none of them, and `enabled`, which is false.
    """

    name: str
    table: NotRequired[str]
    rows: NotRequired[int]
    inserted: NotRequired[int]
    updated: NotRequired[int]
    deleted: NotRequired[int]
    partitions: NotRequired[int]
    version: NotRequired[int]
    committed: NotRequired[bool]
    enabled: NotRequired[bool]
    error: str | None
    exit_code: int


class Changes(TypedDict):
    """`rows` has `_change` and the feed's columns. Keep `cursor` once you have applied them."""

    rows: "pa.Table"
    cursor: str


class Materialized(TypedDict):
    """One table. `built` is "no" or "in full". With an `error`, it has only `name` and `exit_code` too."""

    name: str
    built: NotRequired[str]
    rows: NotRequired[int]
    why: NotRequired[str | None]
    error: str | None
    exit_code: int


class Sync(TypedDict):
    """What each step gave. `alerts` counts those that were sent, and `errors` are the faults of whole steps."""

    run: Report
    tables: list[Materialized]
    findings: list[Finding]
    published: list[Published]
    alerts: int
    errors: list[str]
    exit_code: int


class Failure(TypedDict):
    file: str
    delivery: str
    supplier: str | None
    error: str | None
    refusal: Refusal | None
    command: str
    rejected_rows: int | None


class DeliveryCounts(TypedDict):
    """`loaded` to `stale` count deliveries. `newest` is an ISO time."""

    loaded: int
    failed: int
    pending: int
    held: int
    superseded: int
    repeat: int
    retracted: int
    withdrawn: int
    stale: int
    rows: int
    rejected_rows: int
    newest: str | None


class SupplierStatus(DeliveryCounts):
    supplier: str
    mode: str


class FeedStatus(DeliveryCounts):
    """`mark` is a database feed's watermark. `bytes` has the size of `raw`, `data`, `rejects`, `ledger` and `cache`.

    `is_watched` is false if a silence would go unnoticed: there is no schedule, and no rhythm has been learnt.
    """

    feed: str
    mode: str
    mark: int | str | None
    is_watched: bool
    held_back: str | None
    failures: list[Failure]
    suppliers: list[SupplierStatus]
    bytes: dict[str, int]


class TableStatus(TypedDict):
    name: str
    built_at: str | None
    rows: int | None
    out_of_date: bool


class Status(TypedDict):
    feeds: list[FeedStatus]
    tables: list[TableStatus]
    broken_views: list[str]
    other_feeds: list[str]
    """Those that are in the lake and not in the config."""


class ConfigChanges(TypedDict):
    lake: str | None
    """The lake's id. None if it has no config yet."""
    number: int
    """Of the config that is in force. The first is 1."""
    changes: list[str]
    """A line for each way in which this config differs from the lake's, or did before it was adopted."""
    refusal: str | None
    """Why commands that write would refuse this config."""


class DroppedFeed(TypedDict):
    feed: str
    deliveries: int
    erasures: int
    objects: int
    bytes: int
    dropped: bool
    """False if it was only shown."""


class RowVersion(TypedDict):
    verdict: str
    why: str
    file: str
    line: int
    row: int
    delivery: str
    supplier: str | None
    received_at: datetime | None
    values: dict[str, Any]


@final
class KeyExplanation(TypedDict):
    """`versions` come newest first. `notes` say what could not be searched."""

    feed: str
    versions: list[RowVersion]
    notes: list[str]


class Event(TypedDict):
    at: str
    what: str


class DeliveryExplanation(TypedDict):
    file: str
    delivery: str
    supplier: str | None
    status: str
    stale: bool
    received_at: datetime | None
    modified_at: datetime
    why: str
    covers: str
    rows: int | None
    rejected_rows: int | None
    raw: str
    sha256: str
    data: str | None
    detected: Detected
    warnings: list[str]
    events: list[Event]


@final
class FileExplanation(TypedDict):
    feed: str
    deliveries: list[DeliveryExplanation]
