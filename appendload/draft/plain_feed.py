"""Writes a feed that has no suppliers."""

from typing import Any

from appendload.config import plain_name
from appendload.draft import settings
from appendload.draft.columns import SampledColumn
from appendload.draft.config_text import ConfigText
from appendload.draft.control import find_control
from appendload.draft.fetch import SampledFiles
from appendload.draft.read_settings import read_settings
from appendload.draft.rule import suggest_rule
from appendload.text import shown, some


def _conventions(draft: ConfigText, columns: list[SampledColumn], given: dict[str, Any]) -> dict[str, str]:
    """What the samples show is written down, as a later file may have only values that can be read in two ways."""
    read = {name: choice for name, choice in settings.shown_by(columns).items() if name not in given}
    for setting, choices in settings.CONVENTIONS.items():
        if unsettled := [column for column in columns if column.inferred.unsettled == setting]:
            advice = f"Add {setting} = {choices} to read, or give init --read {setting}=VALUE, or those files fail."
            if setting in read:
                advice = f"This {setting} is what the other values show."
            draft.doubt(f"read.{setting}", f"In some files {unsettled[0].name} can be read in two ways. {advice}")
    return read


def write_plain_feed(draft: ConfigText, name: str, sampled: SampledFiles) -> None:
    """Writes all that follows the feed's `source`."""
    samples, columns = sampled.samples, sampled.columns
    column_doubts = ConfigText()
    settings.write_text_nulls(column_doubts, columns)
    settings.widen_money(columns)
    settings.write_column_doubts(column_doubts, columns, [column for column in columns if not column.in_every_sample])
    rule, control = suggest_rule(columns), find_control(samples, columns)
    draft.set("received_at", sampled.pattern or "modified", settings.time_doubt(sampled))
    settings.write_revision(draft, sampled.files)
    settings.write_sample_doubt(draft, samples)
    draft.set("key", rule.key, rule.key_doubt)
    settings.write_mode(draft, rule)
    draft.set(
        "read",
        sampled.given | read_settings(draft, sampled, columns) | _conventions(draft, columns, sampled.given),
    )
    settings.write_control(draft, control)
    settings.write_max_bad_rows(draft, samples, columns)
    draft.lines += ["", f"[feeds.{name}.columns]"]
    draft.extend(column_doubts)
    for column in columns:
        aliases = [header for header in column.spellings if plain_name(header) != plain_name(column.name)]
        doubt = ""
        if len(column.spellings) > 1:
            headers = some(map(shown, column.spellings))
            doubt = f"{headers} never occur together and look alike, so they are one column here."
        settings.write_column(draft, column, aliases, not column.in_every_sample, doubt, rule.key)
    settings.write_day_column(draft, rule)
