"""Writes a feed that has suppliers, and a table for each supplier that needs one."""

from collections import Counter, defaultdict
from dataclasses import replace
from typing import Any

from appendload.config import plain_name
from appendload.draft import settings
from appendload.draft.columns import SampledColumn
from appendload.draft.config_text import ConfigText, toml_key
from appendload.draft.control import find_control
from appendload.draft.fetch import SampledFiles
from appendload.draft.read_settings import read_settings
from appendload.draft.rule import SuggestedRule, suggest_supplier_rules
from appendload.draft.supplier_columns import ReportKind
from appendload.text import printable, shown, some


def supplier_names(suppliers: list[SampledFiles], limit: int = 5) -> str:
    return some(sorted(sampled.supplier or "" for sampled in suppliers), limit)


def _conventions(draft: ConfigText, columns: dict[str, SampledColumn]) -> dict[str, str]:
    """From one supplier's own files. The feed never gets these, as every other supplier would inherit them."""
    read = settings.shown_by(list(columns.values()))
    for setting, choices in settings.CONVENTIONS.items():
        if unsettled := [name for name, column in columns.items() if column.inferred.unsettled == setting]:
            advice = (
                f"This {setting} is what the supplier's other values show."
                if setting in read
                else f"The supplier's own sampled files do not settle it. Ask, and add {setting} = {choices} to the "
                "supplier's read, not the feed's. Until then those files fail."
            )
            draft.doubt(f"read.{setting}", f"In some files {unsettled[0]} can be read in two ways. {advice}")
    return read


class _SupplierFeed:
    def __init__(self, report: ReportKind, everyone: list[SampledFiles]) -> None:
        self.everyone, self.columns = everyone, report.columns()
        for supplier in report.suppliers:
            conventions = settings.shown_by([own[supplier] for own in self.columns.values() if supplier in own])
            for sample in supplier.samples:
                sample.conventions = conventions
        self.column_doubts = ConfigText()
        settings.write_text_nulls(self.column_doubts, list(self.columns))
        settings.widen_money(list(self.columns))
        self.rule, rules = suggest_supplier_rules(
            list(self.columns), [len(sampled.samples) for sampled in report.suppliers]
        )
        self.rules = dict(zip(report.suppliers, rules, strict=True))
        patterns = Counter(sampled.pattern for sampled in everyone)
        # A new supplier inherits the pattern, and one that starts with the year cannot swap day and month.
        self.pattern = max(patterns, key=lambda pattern: (patterns[pattern], (pattern or "").startswith("%Y")))
        # A mode that deletes goes to the feed only if every supplier's own files show it.
        if len(rules) == len(everyone) and all(_same_mode(rule, rules[0]) for rule in rules):
            self.rule = replace(self.rule, mode=rules[0].mode, window=rules[0].window, scope=rules[0].scope)

    def _aliases(self, column: SampledColumn) -> list[str]:
        header = next(iter(self.columns[column].values())).spellings[0]
        return [header] if plain_name(header) != plain_name(column.name) else []

    def _is_optional(self, column: SampledColumn) -> bool:
        return 2 * sum(own.in_every_sample for own in self.columns[column].values()) < len(self.rules)

    def write_feed(self, draft: ConfigText, name: str) -> None:
        timed_alike = [sampled for sampled in self.everyone if sampled.pattern == self.pattern]
        for doubt, suppliers in _grouped({sampled: settings.time_doubt(sampled) for sampled in timed_alike}).items():
            draft.doubt("received_at", f"For {supplier_names(suppliers)}: {doubt}")
        draft.set("received_at", self.pattern or "modified")
        settings.write_sample_doubt(draft, next(iter(self.columns)).samples)
        draft.set("key", self.rule.key, self.rule.key_doubt)
        inheriting = {sampled: rule.mode_doubt for sampled, rule in self.rules.items() if _same_mode(rule, self.rule)}
        for doubt, suppliers in _grouped(inheriting).items():
            draft.doubt("mode", f"For {supplier_names(suppliers)}: {doubt}")
        doubt = (
            "" if self.rule.mode == "upsert" else "A new supplier gets this mode too, unless its table sets another."
        )
        settings.write_mode(draft, replace(self.rule, mode_doubt=doubt))
        draft.set("read", self.everyone[0].given)
        draft.lines += ["", f"[feeds.{name}.columns]"]
        draft.extend(self.column_doubts)
        settings.write_column_doubts(draft, list(self.columns), list(filter(self._is_optional, self.columns)))
        for column, own in self.columns.items():
            typed = [supplier for supplier, column in own.items() if column.inferred.type != "string"]
            doubt = ""
            if typed and column.inferred.type == "string":
                doubt = f"It is text, as no other type fits every supplier, though one fits {supplier_names(typed)}."
            settings.write_column(draft, column, self._aliases(column), self._is_optional(column), doubt, self.rule.key)
        settings.write_day_column(draft, self.rule)

    def supplier_table(self, supplier: SampledFiles) -> ConfigText:
        """What the supplier needs beyond the feed's settings."""
        table = ConfigText()
        if supplier.pattern != self.pattern:
            table.set("received_at", supplier.pattern or "modified", settings.time_doubt(supplier))
        settings.write_revision(table, supplier.files)
        if supplier not in self.rules:
            return table
        if not _same_mode(self.rules[supplier], self.rule):
            settings.write_mode(table, self.rules[supplier])
        typed = {
            column.name: own[supplier]
            for column, own in self.columns.items()
            if supplier in own and column.inferred.type != "string"
        }
        for name, own in typed.items():
            own.name = name
        control = find_control(supplier.samples, list(typed.values()))
        read = read_settings(table, supplier, list(typed.values()))
        table.set("read", read | _conventions(table, typed))
        settings.write_control(table, control)
        settings.write_max_bad_rows(table, supplier.samples, list(self.columns))
        self._write_own_columns(table, supplier)
        return table

    def _write_own_columns(self, table: ConfigText, supplier: SampledFiles) -> None:
        changes: dict[str, dict[str, Any]] = defaultdict(dict)
        guesses, lacking = [], []
        for column, by_supplier in self.columns.items():
            own, known = by_supplier.get(supplier), set(map(plain_name, [column.name, *self._aliases(column)]))
            if own and (others := [header for header in own.spellings if plain_name(header) not in known]):
                changes[column.name]["aliases"] = [
                    header for header in own.spellings if plain_name(header) != plain_name(column.name)
                ]
                guesses += [f"{shown(header)} for {column.name}" for header in others]
            if not (own and own.in_every_sample) and not self._is_optional(column):
                changes[column.name]["optional"] = True
                lacking.append(column.name)
        if guesses:
            table.doubt("columns", f"By type, position and values, this takes {', '.join(guesses)}.")
        if lacking:
            advice = "If it has another header there, add that to aliases."
            table.doubt(
                "columns",
                f"Some or all of the supplier's files lack {some(lacking, 100)}, so that is optional. {advice}",
            )
        for name, change in changes.items():
            table.set(name, change, within="columns.")


def _same_mode(one: SuggestedRule, other: SuggestedRule) -> bool:
    return (one.mode, one.window, one.scope) == (other.mode, other.window, other.scope)


def _grouped(doubts: dict[SampledFiles, str]) -> dict[str, list[SampledFiles]]:
    """The suppliers that share each doubt."""
    found = defaultdict(list)
    for supplier, doubt in doubts.items():
        if doubt:
            found[doubt].append(supplier)
    return found


def write_supplier_feed(draft: ConfigText, name: str, report: ReportKind, everyone: list[SampledFiles]) -> None:
    """Writes all that follows the feed's `source`. `everyone` also has the suppliers that are not in `report`."""
    feed = _SupplierFeed(report, everyone)
    feed.write_feed(draft, name)
    doubts: dict[str, list[SampledFiles]] = defaultdict(list)
    for sampled in everyone:
        table, supplier = feed.supplier_table(sampled), sampled.supplier or ""
        if table.lines and not supplier.isprintable():
            draft.doubt(
                "suppliers", f"{shown(supplier)} needs settings of its own, and so a printable name. Rename it."
            )
        elif table.lines:
            draft.lines += ["", f"[feeds.{name}.suppliers.{toml_key(supplier)}]", *table.lines]
            for doubt in table.doubts:
                doubts[doubt].append(sampled)
    for doubt, suppliers in doubts.items():
        noun = "suppliers" if len(suppliers) > 1 else "supplier"
        draft.doubts.append(printable(f"{noun} {supplier_names(suppliers)}: {doubt}"))
