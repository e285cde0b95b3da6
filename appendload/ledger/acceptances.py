"""Whether a person has accepted a finding."""

from datetime import datetime

from appendload.ledger.entries import name_of
from appendload.ledger.ledger import Ledger
from appendload.rule import scratch_cursor


def id_sql(feed: str, check_name: str, supplier: str, subject: str) -> str:
    """SQL for a finding's id, from SQL for each of its parts."""
    return f"left(sha256(to_json([{feed}, {check_name}, {supplier}, {subject}])::varchar), 10)"


def accepted_at(ledger: Ledger, check_name: str, supplier: str | None, subject: str) -> datetime | None:
    if not ledger.of_kind("accept"):
        return None
    with scratch_cursor() as db:
        query = f"select {id_sql('$1', '$2', '$3::varchar', '$4')}"
        [(finding,)] = db.execute(query, [ledger.feed_name, check_name, supplier, subject]).fetchall()
    name = name_of(finding, "accept")
    return datetime.fromisoformat(ledger.get(name)["written_at"]) if ledger.has(name) else None
