"""The form of ledger entries and their names. `docs/format.md` says what each field means."""

import json
import re
from collections.abc import Iterable
from typing import Any

Entry = dict[str, Any]

NAME = re.compile(r"[0-9a-f]+\.[a-z]+(\.[0-9a-f]+)?\.json")

# The fields that the SQL reads, with their DuckDB types. Any other is ignored.
FIELDS = {
    **dict.fromkeys(["kind", "delivery", "file", "source_key", "sha256", "raw", "timing"], "varchar"),
    **dict.fromkeys(["contract", "data", "rejects", "error", "stream"], "varchar"),
    **dict.fromkeys(["written_at", "modified_at", "received_at"], "timestamptz"),
    **dict.fromkeys(["number", "sequence", "rows", "rejected_rows", "parts", "low", "high"], "bigint"),
    **dict.fromkeys(["warnings", "paths"], "varchar[]"),
}
_REQUIRED = {
    "delivery": ("delivery", "file", "source_key", "modified_at", "sequence", "sha256", "raw", "timing"),
    "load": ("delivery", "number", "contract", "received_at", "data", "rows", "rejected_rows", "timing"),
    "failure": ("delivery", "contract", "error"),
    "retract": ("delivery", "number"),
    "restore": ("delivery", "number"),
    "batch": ("received_at", "timing", "paths", "source_keys"),
    "contract": ("contract", "settings"),
}


def name_of(subject: str, kind: str, detail: str | int | None = None) -> str:
    return f"{subject}.{kind}.json" if detail is None else f"{subject}.{kind}.{detail}.json"


def subjects(names: list[str], kind: str) -> set[str]:
    """The ids that have an entry of this kind, from names alone."""
    return {parts[0] for parts in (name.split(".") for name in names) if parts[1] == kind}


def encode(entry: Entry) -> bytes:
    return json.dumps(entry, separators=(",", ":")).encode() + b"\n"


def decode(content: bytes) -> Entry | None:
    """None if the bytes are not an entry."""
    try:
        entry: Entry = json.loads(content)
        whole = all(entry[field] is not None for field in ("written_at", *_REQUIRED.get(entry["kind"], ())))
    except (ValueError, KeyError, TypeError):
        return None
    return entry if whole else None


def _age(outcome: Entry) -> tuple[int, str]:
    return outcome.get("number", 0), outcome["written_at"]


def newest_outcomes(entries: Iterable[Entry]) -> list[Entry]:
    """Each delivery's last load and last failure under each contract. Only `--known-at` reads the others."""
    outcomes = sorted((entry for entry in entries if entry["kind"] in ("load", "failure")), key=_age)
    return list({(entry["delivery"], entry["kind"], entry["contract"]): entry for entry in outcomes}.values())
