"""Whether a person has accepted a finding."""

from appendload.ledger.entries import name_of
from appendload.ledger.ledger import Ledger
from appendload.rule import scratch_cursor


def id_sql(feed: str, check_name: str, supplier: str, subject: str) -> str:
    """SQL for a finding's id, from SQL for each of its parts."""
    return f"left(sha256(to_json([{feed}, {check_name}, {supplier}, {subject}])::varchar), 10)"


def is_accepted(ledger: Ledger, check_name: str, supplier: str | None, subject: str) -> bool:
    if not ledger.of_kind("accept"):
        return False
    with scratch_cursor() as db:
        query = f"select {id_sql('$1', '$2', '$3::varchar', '$4')}"
        [(finding,)] = db.execute(query, [ledger.feed_name, check_name, supplier, subject]).fetchall()
    return ledger.has(name_of(finding, "accept"))
