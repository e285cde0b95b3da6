"""Suppliers for whom the SQL is the same share one set of steps, so that 200 of them cost about what one does."""

from appendload import hashes
from appendload.config import Feed
from appendload.rule.settings import settings_of
from appendload.rule.steps import Steps


def groups_of(feed_name: str, feed: Feed) -> list[Steps]:
    """The first has the feed's own rule, and every supplier that no other has. Each view is the union of them all."""
    alike: dict[str, tuple[Feed, list[str]]] = {}
    for supplier, own in [(None, feed), *feed.suppliers.items()]:
        # The SQL looks the first two up by supplier. The third differs only in aliases, if all else is the same.
        left_out = dict.fromkeys(["contract", "timing", "needs_kept"], "")
        shape = hashes.of_value(settings_of(feed_name, _with_rule_of(own, feed, suppliers={})) | left_out)
        alike.setdefault(shape, (own, []))[1].extend([supplier] if supplier else [])
    _, *others = alike.values()
    first = Steps.of(feed_name, feed).given(non_members=[supplier for _, members in others for supplier in members])
    return [
        first,
        *(
            Steps.of(feed_name, _with_rule_of(own, feed), f"{feed_name}.{number}").given(members=members)
            for number, (own, members) in enumerate(others, 2)
        ),
    ]


def _with_rule_of(supplier: Feed, feed: Feed, **more: object) -> Feed:
    return feed.model_copy(update={"contract": supplier.contract, "rule": supplier.rule, **more})


def union_of(queries: list[str]) -> str:
    return queries[0] if len(queries) == 1 else "\nunion all\n".join(f"(\n{query}\n)" for query in queries)
