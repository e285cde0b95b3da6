"""Commands that a message tells its reader to run. They can be pasted into a shell."""

import re
import shlex

from appendload.config import Config
from appendload.config.patterns import escaped
from appendload.ledger import Delivery
from appendload.ledger.resends import resend_of
from appendload.query import FeedQueries, Group
from appendload.sources.database.watermarks import CHANGES
from appendload.text import naming_config

_ADVICE = r"(?<=\.) (?:If |Set |Ask |Run|To |That makes|expect\.).*|[;,]? (?:run )?`appendload .*"
_QUOTED = r'"(?:[^"\\]|\\.)*"'


def with_config(config: Config, text: str) -> str:
    """A command, or a message with commands in it, in a form that works from any folder."""
    return text if config.is_from_lake else naming_config(config.path, text)


def without_advice(message: str, files: list[str]) -> str:
    """A message says what is so, and then what to do. Quoted values and the names of these files are never cut."""
    theirs = "|".join([_QUOTED, *map(re.escape, files)])
    return re.sub(f"({theirs})|{_ADVICE}", lambda found: found[1] or "", message)


def feed_command(verb: str, feed_name: str, supplier: str | None) -> str:
    only = (
        f" --supplier={shlex.quote(supplier)}" if supplier and supplier.isprintable() and "  " not in supplier else ""
    )
    return f"appendload {verb} {feed_name}{only}"


def retry_command(queries: Group | FeedQueries, delivery: Delivery, known: list[Delivery]) -> str:
    """What to run once a failed file, or the config, has been put right. `known` has its supplier's deliveries."""
    feed_name = queries.name
    if delivery.stale:
        # A run of spaces, or a control character, would not survive copying.
        glob = re.sub(r"\s(?=\s)|[^\S ]", "?", "".join(c if c.isprintable() else "?" for c in escaped(delivery.file)))
        return f"{feed_command('reprocess', feed_name, delivery.supplier)} --only={shlex.quote(glob)}"
    if resend_of(delivery, known):
        return retract_command(feed_name, delivery.delivery, "It was sent again", replaced=True)
    if queries.feed.source.is_database:
        return f"appendload run {feed_name}" + ("" if delivery.file.startswith(CHANGES) else " --full")
    can_never_pass = not delivery.needs_load or not delivery.raw or not delivery.received_at
    if can_never_pass or queries.feed.of(delivery.supplier).source.excludes(delivery.file):
        return retract_command(feed_name, delivery.delivery, "It cannot be loaded")
    return f"appendload run {feed_name} --mended {delivery.delivery}"


def retract_command(feed_name: str, delivery: str, reason: str, replaced: bool = False) -> str:
    option = " --replaced" if replaced else ""
    return f"appendload retract {feed_name} {delivery}{option} --reason {shlex.quote(reason)}"


def explain_command(feed_name: str, delivery: str) -> str:
    return f"appendload explain {feed_name} --file {delivery}"
