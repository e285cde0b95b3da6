"""The JSON that is posted. Chat tools show its `text`."""

import re
from collections import Counter
from typing import Any

from appendload.monitor.alerts.alert import Alert
from appendload.text import counted, printable, some

_STORM, _SHOWN_IN_A_STORM, _MOST_FIELDS, _LONGEST = 8, 3, 200, 300
_TEAMS = re.compile(r"/triggers/\w+/paths/invoke|/webhookb2/|\.(logic\.azure|powerplatform|webhook\.office)\.com[:/]")
_LOOK_ALIKES = str.maketrans("<>@`#", "‹›＠’＃")
_FILE_ENDINGS = "csv|tsv|txt|dat|json|jsonl|ndjson|xlsx?|xml|html?|parquet|avro|orc|gz|bz2|zst|pgp|gpg|sql|toml"
_DOT_OF_A_HOST = re.compile(rf"\.(?!(?:{_FILE_ENDINGS})\b)(?=[^\W\d_])|(?<=www)\.", re.IGNORECASE)


def inert(text: str) -> str:
    """It looks the same, but Slack, Teams, Mattermost and Discord find no mention, link or markup in it."""
    text = printable(text).translate(_LOOK_ALIKES).replace("//", "/\u200b/").replace("](", "] (")
    return _DOT_OF_A_HOST.sub("\u2024", text)


def payload(new: list[Alert], cleared: list[Alert], with_values: bool) -> dict[str, Any]:
    def message_of(alert: Alert) -> str:
        return (with_values and alert.full_message) or alert.message

    def line(label: str, alert: Alert) -> str:
        message = message_of(alert)
        parts = (label, alert.feed, alert.check_name, message[:_LONGEST] + ("..." if len(message) > _LONGEST else ""))
        said = inert(": ".join(filter(None, parts)))
        can_be_pasted = label == "New" and alert.command and inert(alert.command) == alert.command
        return f"{said}\n    `{alert.command}`" if can_be_pasted else said

    counts = ([f"{counted(len(new), 'new problem')}"] if new else []) + (
        [f"{len(cleared):,} cleared"] if cleared else []
    )
    lines = [f"appendload: {', '.join(counts)}."]
    if len(new) + len(cleared) <= _STORM:
        lines += [*(line("New", alert) for alert in new), *(line("Cleared", alert) for alert in cleared)]
    else:
        lines += [_summary(label, alerts) for label, alerts in (("New", new), ("Cleared", cleared)) if alerts]
        lines += [line("New", alert) for alert in new[:_SHOWN_IN_A_STORM]]
    fields = [
        {
            "state": state,
            "id": alert.id,
            "feed": alert.feed,
            "supplier": alert.supplier,
            "check_name": alert.check_name,
            "message": message_of(alert),
            "command": alert.command if state == "new" else None,
        }
        for state, alerts in (("new", new), ("cleared", cleared))
        for alert in alerts
    ]
    return {"text": "\n".join(lines), "new": len(new), "cleared": len(cleared), "findings": fields[:_MOST_FIELDS]}


def for_webhook(url: str, body: dict[str, Any]) -> dict[str, Any]:
    """Teams accepts any JSON, and shows only an Adaptive Card. Other tools refuse the fields that hold one."""
    if not _TEAMS.search(url):
        return body
    lines = [
        {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": line.strip(" `")}]}
        for line in body["text"].splitlines()
    ]
    card = {"type": "AdaptiveCard", "version": "1.2", "body": lines, "msteams": {"width": "Full"}}
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": None, "content": card}
    # A message may have 28 kB.
    return {**body, "findings": body["findings"][:_STORM], "type": "message", "attachments": [attachment]}


def _summary(label: str, alerts: list[Alert]) -> str:
    kinds = some(
        (f"{count:,} {name}" for name, count in Counter(alert.check_name for alert in alerts).most_common()), 8
    )
    feeds = some(dict.fromkeys(alert.feed for alert in alerts if alert.feed))
    return inert(f"{label}: {kinds}{f', in {feeds}' if feeds else ''}.")
