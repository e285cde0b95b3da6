"""Writes a feed that has no suppliers."""

from appendload.config import plain_name
from appendload.draft import settings
from appendload.draft.columns import SampledColumn, match_columns
from appendload.draft.config_text import ConfigText
from appendload.draft.fetch import SampledFiles
from appendload.draft.rule import suggest_rule
from appendload.text import shown, some


def _conventions(draft: ConfigText, columns: list[SampledColumn]) -> dict[str, str]:
    read = {}
    for setting, choices in settings.CONVENTIONS.items():
        if unsettled := [column for column in columns if column.inferred.unsettled == setting]:
            evidence = set().union(*(column.inferred.evidence for column in unsettled))
            advice = f"Add {setting} = {choices} to read, or those files will fail."
            if len(evidence) == 1:
                read[setting], advice = evidence.pop(), f"This {setting} is what the other files show."
            draft.doubt(f"read.{setting}", f"In some files {unsettled[0].name} can be read in two ways. {advice}")
    return read


def write_plain_feed(draft: ConfigText, name: str, sampled: SampledFiles) -> None:
    """Writes all that follows the feed's `source`."""
    samples, columns = sampled.samples, match_columns(sampled.samples)
    rule = suggest_rule(columns)
    draft.set("received_at", sampled.pattern or "modified", settings.time_doubt(sampled))
    settings.write_sample_doubt(draft, samples)
    draft.set("key", rule.key, rule.key_doubt)
    settings.write_mode(draft, rule)
    draft.set("read", settings.read_settings(draft, samples, columns) | _conventions(draft, columns))
    settings.write_max_bad_rows(draft, samples)
    draft.lines += ["", f"[feeds.{name}.columns]"]
    for column in columns:
        aliases = [header for header in column.spellings if plain_name(header) != plain_name(column.name)]
        doubt = ""
        if len(column.spellings) > 1:
            headers = some(map(shown, column.spellings))
            doubt = f"{headers} never occur together and look alike, so they are one column here."
        settings.write_column(draft, column, aliases, not column.in_every_sample, doubt)
    settings.write_day_column(draft, rule)
