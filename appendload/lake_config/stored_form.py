"""What the lake keeps of a config. Variables stay as they are written, and whatever may be a secret is left out."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from appendload import hashes
from appendload.config import Config, DatabaseTable, Feed, Location, web_url
from appendload.config.source import is_database
from appendload.config.variables import expand, values_used, without_defaults
from appendload.rule.safe_sql import expression_stays_in_lake, query_stays_in_lake

SQL_FOLDERS = ("views", "checks")
NOT_STORED = "(not stored)"
_PARAMETERS = re.compile(r"\?[\w.-]+=.*", re.DOTALL)
OUTSIDE_THE_LAKE = "error('its deleted_when reads outside the lake. Give --config FILE.')::boolean"
"""Stands in for such a condition, so that the feed's views fail and never show rows that were deleted."""
_OF_A_TARGET = ("from", "table", "key", "partition_by", "keep_snapshots", "hold_on")


class StoredForm(NamedTuple):
    settings: dict[str, Any]
    fingerprints: list[str]


def _stored_source(source: Any) -> Any:
    """Readers need the shape of a source's paths, and not the way in. So hosts may each have their own credentials."""
    if isinstance(source, Location | DatabaseTable):
        source = source.model_dump(exclude_none=True)
    if isinstance(source, str):
        source = {"url": source}
    if not isinstance(source, dict):
        return source
    if is_database(source):
        names = {setting: without_defaults(source[setting]) for setting in ("table", "query") if setting in source}
        return {"database": NOT_STORED, **names}
    stored = {"first_date": str(source["first_date"])} if "first_date" in source else {}
    if "url" not in source:  # A supplier's own credentials for the feed's source.
        return stored
    place = Location.model_construct(url=without_defaults(source["url"]))
    if place.is_web or stored:
        host = web_url.without_query(place.bucket)
        return {"url": f"{place.scheme or 'https://'}{host}/{web_url.file_template(place.url)}", **stored}
    return {"url": _PARAMETERS.sub("", place.url) if place.url.startswith("${") else place.url}


def _without_secrets(settings: dict[str, Any]) -> dict[str, Any]:
    """Of a feed or a supplier, as the config has it."""
    stored = dict(settings)
    if "source" in settings:
        stored["source"] = _stored_source(settings["source"])
    if decrypt := settings.get("decrypt"):
        stored["decrypt"] = {setting: NOT_STORED for setting in ("key_file", "signed_by") if decrypt.get(setting)}
    if settings.get("deleted_when") and not expression_stays_in_lake(expand(settings["deleted_when"])):
        stored["deleted_when"] = OUTSIDE_THE_LAKE
    if "suppliers" in settings:
        stored["suppliers"] = {name: _without_secrets(own) for name, own in settings["suppliers"].items()}
    return stored


def _by_supplier(feed: Feed) -> dict[str, Feed]:
    return {"": feed, **feed.suppliers}


def fingerprint(feed: Feed) -> str:
    """Of the settings that decide the feed's rows. Defaults are left out, so a new release gives the same."""
    return hashes.of_value(
        {
            name: [own.contract.hash, own.rule.model_dump(exclude_defaults=True), own.has_suppliers]
            for name, own in _by_supplier(feed).items()
        }
    )


def rule_hash(feed: Feed) -> str:
    """Of the settings that choose among the stored rows. Suppliers who share the feed's are left out."""
    rules = {
        name: [own.rule.settings, sorted(own.key), own.contract.order_by, own.has_suppliers]
        for name, own in _by_supplier(feed).items()
    }
    return hashes.of_value({name: rule for name, rule in rules.items() if not name or rule != rules[""]})


def _fingerprint_of_all(feed: Feed) -> str:
    def others(own: Feed) -> list[Any]:
        tables = (own.source, own.expect, own.keep)
        source, *rest = (table.model_dump(mode="json", exclude_defaults=True) for table in tables)
        return [source | {"source": _stored_source(own.source.location)}, *rest]

    renamed = {name: own.formerly for name, own in feed.suppliers.items()}
    settings = {name: others(own) for name, own in _by_supplier(feed).items()}
    return hashes.of_value([fingerprint(feed), list(feed.columns), feed.key, renamed, settings])


def stored_feed(config: Config, name: str) -> StoredForm:
    feed, settings = config.feeds[name], _without_secrets(config.as_written["feeds"][name])
    settings.pop("formerly", None)
    return StoredForm(settings, [fingerprint(feed), _fingerprint_of_all(feed)])


def variables_of(config: Config, name: str) -> dict[str, str]:
    """Those without which a reader could not work out the feed's rows."""
    return values_used(config.as_written["feeds"][name], ("feeds", name))


def stored_outputs(config: Config) -> Iterator[tuple[str, StoredForm]]:
    """What is made from the feeds, by names such as `views/daily.sql`, `tables.daily` and `publish.mart`."""
    yield from _sql_files(config)
    outputs = {f"tables.{name}": table.model_dump(exclude_defaults=True) for name, table in config.tables.items()}
    for name, target in config.as_written.get("publish", {}).items():
        outputs[f"publish.{name}"] = {setting: target[setting] for setting in _OF_A_TARGET if setting in target}
    if config.api.relations:
        outputs["api"] = config.api.model_dump(mode="json", exclude_defaults=True)
    for name, settings in outputs.items():
        yield name, StoredForm(settings, [hashes.of_value(settings)])


def _sql_files(config: Config) -> Iterator[tuple[str, StoredForm]]:
    texts = {}
    for folder in SQL_FOLDERS:
        for path in sorted((config.folder / folder).glob("[!.]*.sql")):
            with suppress(OSError, UnicodeError):  # Whoever uses the file reports that.
                texts[f"{folder}/{path.name}"] = path.read_text(encoding="utf-8-sig")
    for name, text in texts.items():
        settings = {"sql": text} if query_stays_in_lake(text) else {}
        yield name, StoredForm(settings, [hashes.of_value(text.split())])
