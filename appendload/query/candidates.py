"""What the ledger alone shows about `F`: which loads can have a current row, and which batches can cover one."""

from collections import defaultdict

from appendload import hashes
from appendload.config import Feed
from appendload.ledger import Delivery, State


class Candidates:
    def __init__(self, feed: Feed, state: State) -> None:
        self._feed, self._complete = feed, state.complete
        loaded = [one for one in state.deliveries if one.status == "loaded"]
        self.batches: dict[str, list[Delivery]] = defaultdict(list)
        for one in loaded:
            self.batches[one.batch].append(one)
        snapshots = [self.position(batch) for batch, whole in state.complete.items() if whole and not feed.rule.scope]
        horizon = max(snapshots, default=0)
        newest = {one.file: one for one in loaded}
        self.loads = [one for one in loaded if one.position >= horizon and (feed.key or newest[one.file] is one)]
        self.covers = {
            batch: hashes.of_value([one.data for one in self.batches[batch]], 12)
            for batch in state.complete
            if self.loads and self.position(batch) > self.loads[0].position
        }
        """Each with a hash of its loads, which settle what it covers."""

    def position(self, batch: str) -> int:
        return self.batches[batch][0].position

    def need_ranking(self, loads: list[Delivery]) -> bool:
        """False if no key can have two uncovered rows among these."""
        feed = self._feed
        if not feed.key or not loads:
            return False
        if feed.contract.order_by or feed.contract.duplicate_keys != "fail" or any(one.stale for one in loads):
            return True
        # A file then covers each older row that has one of its keys, as that row has the same scope and window.
        by_key = {*feed.rule.scope, *filter(None, [feed.rule.window])} <= set(feed.key)
        covers_its_keys = by_key and not (feed.rule.window and feed.contract.nullable(feed.rule.window))
        return not all(
            covers_its_keys and one.batch in self._complete and len(self.batches[one.batch]) == 1 for one in loads[1:]
        )
