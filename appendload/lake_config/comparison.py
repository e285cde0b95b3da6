"""Compares a config with the lake's record of it, and works out the record that it would leave.

No clock says which of two configs is newer. The lake remembers the fingerprints of the settings that it has moved
past, and a config that brings one of them back is outdated.
"""

import uuid
from collections.abc import Collection
from typing import Any

from appendload import times
from appendload.config import Config, Feed
from appendload.errors import UsageError
from appendload.lake_config.differences import differences
from appendload.lake_config.other_feeds import has_same_source, other_feeds
from appendload.lake_config.stored_form import StoredForm, rule_hash, stored_feed, stored_outputs, variables_of
from appendload.ledger import Ledger
from appendload.ledger.entries import subjects
from appendload.ledger.suppliers import copies_by_supplier
from appendload.store import Lake
from appendload.store.config_log import ConfigRecord, RecordedFeed, RecordedOutput, RecordedSettings


def new_id() -> str:
    return uuid.uuid4().hex[:16]


def _moved_on(recorded: RecordedSettings, form: StoredForm) -> dict[str, Any]:
    earlier = {*recorded.earlier, *recorded.fingerprints}.difference(form.fingerprints)
    return {"settings": form.settings, "fingerprints": form.fingerprints, "earlier": sorted(earlier)}


class ConfigComparison:
    """With the record that `lake.recorded` has. Feeds and outputs that are `left_out` stay as the lake has them."""

    def __init__(self, config: Config, lake: Lake, left_out: Collection[str] = ()) -> None:
        self._config, self._lake = config, lake
        self._record = lake.recorded or ConfigRecord(lake=new_id(), number=0, written_at="", feeds={})
        self._feeds, self._outputs = dict(self._record.feeds), list(self._record.outputs)
        self.changed_feeds: list[str] = []
        self.unrecorded_feeds: list[str] = []
        self.changed_outputs: list[str] = []
        self.changes: list[str] = []
        """A line for each difference."""
        self.outdated: list[str] = []
        """Those of `changes` that go back to what the lake has moved past."""
        self.renames: dict[str, str] = {}
        """For each new feed that looks like one that the config no longer has, the name of that one."""
        for name in config.feeds:
            if name not in left_out:
                self._compare_feed(name)
        self._compare_outputs(dict(stored_outputs(config)), left_out)

    @property
    def next_record(self) -> ConfigRecord:
        return ConfigRecord(
            lake=self._record.lake,
            number=self._record.number + 1,
            written_at=times.iso(times.now()),
            feeds=self._feeds,
            outputs=self._outputs,
        )

    def _note(self, lines: list[str], is_outdated: bool = False) -> None:
        self.changes += lines
        if is_outdated:
            self.outdated += lines

    def _compare_feed(self, name: str) -> None:
        feed, form = self._config.feeds[name], stored_feed(self._config, name)
        variables, before = variables_of(self._config, name), len(self.changes)
        recorded = self._take_recorded(name) or self._new_feed(name, form)
        if recorded.fingerprints != form.fingerprints:
            here, there = form.settings | _as_settings(variables), recorded.settings | _as_settings(recorded.variables)
            brought_in = {*form.fingerprints, *feed.contract_hashes}.difference(recorded.fingerprints)
            self._note(differences(f"feeds.{name}", here, there), not brought_in.isdisjoint(recorded.earlier))
        if len(self.changes) > before:
            moved = _moved_on(recorded, form)
            moved["earlier"] = sorted(set(moved["earlier"]) - feed.contract_hashes)
            recorded = recorded.model_copy(update=moved | {"variables": variables, "rule": rule_hash(feed)})
            self.changed_feeds.append(name)
        self._feeds[name] = recorded

    def _take_recorded(self, name: str) -> RecordedFeed | None:
        """The lake's record of this feed, under whichever name it has there."""
        names = self._names_in_the_lake(name)
        if len(names) > 1:
            raise UsageError(
                f"feeds.{name}.formerly makes one feed of {' and '.join(names)}, but the lake has them both. Take the "
                "one that you do not want out of the config, and remove it with: appendload drop FEED --reason TEXT"
            )
        if not (today := names and self._record.name_today(names[0])):
            return None
        if today != name and today in self._config.feeds:
            raise UsageError(f"{name} is a former name of the feed {today}. Give the new feed another name.")
        recorded = self._feeds[today]
        if recorded.dropped:
            self._note([f"feeds.{today} was dropped from the lake, and would start again with no rows"], True)
            if self._lake.has_ledger(recorded.folder):
                raise UsageError(
                    f"The feed {today} is being dropped. To finish that, take it out of the config and run: "
                    f"appendload drop {today} --confirm --reason TEXT"
                )
            recorded = recorded.model_copy(update={"id": new_id(), "dropped": None, "from_older_format": False})
        if today == name:
            return recorded
        self._note([f"feeds.{name} is called {today} in the lake"], name in recorded.former_names)
        del self._feeds[today]
        former_names = sorted({today, *recorded.former_names} - {name})
        return recorded.model_copy(update={"former_names": former_names})

    def _names_in_the_lake(self, name: str) -> list[str]:
        """One for each feed of the lake that has or had this feed's name, or one of its former names."""
        found: dict[str, str | None] = {}
        for candidate in (name, *self._config.feeds[name].formerly):
            if today := self._record.name_today(candidate):
                if not (found and self._record.feeds[today].dropped):
                    found[today] = self._record.feeds[today].dropped
            elif self._config.feeds[name].formerly and self._lake.has_ledger(candidate):
                found[candidate] = None
        return [today for today, dropped in found.items() if not dropped] or list(found)

    def _new_feed(self, name: str, form: StoredForm) -> RecordedFeed:
        """It is new to the record. In a lake of format 1 or 2 it may have a ledger already."""
        feed, ledger = self._config.feeds[name], Ledger(self._lake, name)
        self._note([f"feeds.{name} is not recorded in the lake yet"])
        self.unrecorded_feeds.append(name)
        if ledger.names:
            self._note(_older_contracts(feed, ledger), is_outdated=True)
        else:
            for other in other_feeds(self._config, self._lake):
                if has_same_source(feed, self._lake, other):
                    self.renames[name] = other
        return RecordedFeed(
            id=new_id(),
            folder=ledger.feed_folder,
            former_names=[ledger.feed_folder] if ledger.feed_folder != name else [],
            from_older_format=bool(ledger.names),
            settings=form.settings,
            fingerprints=form.fingerprints,
            earlier=sorted(subjects(ledger.names, "contract") - feed.contract_hashes),
        )

    def _compare_outputs(self, forms: dict[str, StoredForm], left_out: Collection[str]) -> None:
        feed_ids = sorted(self._feeds[name].id for name in self._config.feeds if name in self._feeds)
        places = {
            output.name: place
            for place, output in enumerate(self._outputs)
            if not set(output.feed_ids).isdisjoint(feed_ids)
        }
        for name in forms | places:
            form, recorded = forms.get(name), self._outputs[places[name]] if name in places else None
            if name in left_out or not feed_ids:
                continue
            if form and not recorded:
                self._note([f"{name} is not recorded in the lake yet"])
                self._outputs.append(RecordedOutput(name=name, feed_ids=feed_ids, **form._asdict()))
            elif form and recorded and (recorded.removed or recorded.fingerprints != form.fingerprints):
                self._note(
                    differences(name, form.settings, recorded.settings), form.fingerprints[0] in recorded.earlier
                )
                update = _moved_on(recorded, form) | {"feed_ids": feed_ids, "removed": False}
                self._outputs[places[name]] = recorded.model_copy(update=update)
            elif recorded and not form and not recorded.removed and self._would_have(recorded, feed_ids):
                self._note([f"{name} is in the lake and not here"])
                self._outputs[places[name]] = recorded.model_copy(update={"removed": True})
            else:
                continue
            self.changed_outputs.append(name)

    def _would_have(self, output: RecordedOutput, feed_ids: list[str]) -> bool:
        """A host that only loads may have been given some of the feeds, or none of the SQL files."""
        folder, is_a_file, _ = output.name.partition("/")
        live = {feed.id for feed in self._record.live_feeds.values()}
        has_the_feeds = live.intersection(output.feed_ids) <= set(feed_ids)
        return has_the_feeds and (not is_a_file or (self._config.folder / folder).is_dir())


def _as_settings(variables: dict[str, str]) -> dict[str, str]:
    return {f"${{{name}}}": value for name, value in variables.items()}


def _older_contracts(feed: Feed, ledger: Ledger) -> list[str]:
    """How this config's contracts differ from those that later loads were made under. Empty if there are none."""
    loads = sorted(ledger.of_kind("load"), key=lambda load: load["written_at"])
    for supplier, copies in copies_by_supplier(ledger, feed).items():
        ours, theirs = feed.of(supplier).contract, {copy["delivery"] for copy in copies}
        used = [load["contract"] for load in loads if load["delivery"] in theirs]
        if ours.hash in used and used[-1] != ours.hash:
            return differences(f"feeds.{ledger.feed_name}", ours.settings, ledger.contract(used[-1])["settings"])
    return []
