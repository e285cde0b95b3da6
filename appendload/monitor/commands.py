"""Commands that a message tells its reader to run. They can be pasted into a shell."""

import shlex

from appendload.ledger import Delivery
from appendload.query import FeedViews
from appendload.sources.database.watermarks import CHANGES


def retry_command(views: FeedViews, one: Delivery) -> str:
    """What to run once a failed file, or the config, has been put right."""
    if views.feed.source.is_database and not one.stale:
        return f"appendload run {views.name}" + ("" if one.file.startswith(CHANGES) else " --full")
    command = f"appendload {'reprocess' if one.stale else 'run'} {views.name}"
    exact_glob = "".join(f"[{letter}]" if letter in "*?[" else letter for letter in one.file)
    return f"{command} --only={shlex.quote(exact_glob)}" if one.file.isprintable() else command


def retract_command(feed_name: str, delivery: str, reason: str) -> str:
    return f"appendload retract {feed_name} {delivery} --reason {shlex.quote(reason)}"


def explain_command(feed_name: str, delivery: str) -> str:
    return f"appendload explain {feed_name} --file {delivery}"
