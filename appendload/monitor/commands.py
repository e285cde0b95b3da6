"""Commands that a message tells its reader to run. They can be pasted into a shell."""

import shlex

from appendload.config import Config, Feed
from appendload.config.patterns import escaped
from appendload.ledger import Delivery
from appendload.monitor.resent import resend_of
from appendload.sources.database.watermarks import CHANGES


def with_config(config: Config, command: str) -> str:
    """The command, in a form that works from any folder. Those of other programs stay as they are."""
    program, _, rest = command.partition(" ")
    if program != "appendload" or config.is_from_lake:
        return command
    return f"{program} -c {shlex.quote(str(config.path))} {rest}"


def feed_command(verb: str, feed_name: str, supplier: str | None) -> str:
    only = f" --supplier={shlex.quote(supplier)}" if supplier and supplier.isprintable() else ""
    return f"appendload {verb} {feed_name}{only}"


def retry_command(feed_name: str, feed: Feed, delivery: Delivery, known: list[Delivery]) -> str:
    """What to run once a failed file, or the config, has been put right. `known` has its supplier's deliveries."""
    if delivery.status == "failed" and resend_of(delivery, known):  # Trying it again would never help.
        return retract_command(feed_name, delivery.delivery, "It was sent again", replaced=True)
    if feed.source.is_database and not delivery.stale:
        return f"appendload run {feed_name}" + ("" if delivery.file.startswith(CHANGES) else " --full")
    command = feed_command("reprocess" if delivery.stale else "run", feed_name, delivery.supplier)
    return f"{command} --only={shlex.quote(escaped(delivery.file))}" if delivery.file.isprintable() else command


def retract_command(feed_name: str, delivery: str, reason: str, replaced: bool = False) -> str:
    option = " --replaced" if replaced else ""
    return f"appendload retract {feed_name} {delivery}{option} --reason {shlex.quote(reason)}"


def explain_command(feed_name: str, delivery: str) -> str:
    return f"appendload explain {feed_name} --file {delivery}"
