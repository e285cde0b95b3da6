"""One feed: a source, a contract, a rule, and what is expected of it."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, model_validator

from appendload import hashes
from appendload.config.base import refuse_unknown
from appendload.config.column import NUMBER_KINDS, TIME_KINDS, Column
from appendload.config.contract import Contract
from appendload.config.expect import Expect
from appendload.config.rule import Rule
from appendload.config.source import FULL, DatabaseTable, SourceSettings, is_database
from appendload.text import shown, suggestion

PARTS = ("source", "contract", "rule")
_ONLY_FOR_FILES = {"received_at", "ready_marker", "snapshots", "window", "order_by", "scope"}


class Feed(BaseModel):
    """The config lists a feed's settings side by side. Each goes to the part whose type declares it."""

    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)

    source: SourceSettings
    contract: Contract
    rule: Rule
    expect: Expect = Expect()

    @staticmethod
    def setting_names() -> list[str]:
        """The settings of `[feeds.NAME]`, as the config spells them."""
        names = (name for part in (SourceSettings, Contract, Rule) for name in part.setting_names())
        return [*dict.fromkeys(names), "expect"]

    @model_validator(mode="before")
    @classmethod
    def _split(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        refuse_unknown(given, cls.setting_names())
        if is_database(given.get("source")):
            given = _with_database_defaults(given)

        def settings_of(part: type[SourceSettings | Contract | Rule]) -> dict[str, Any]:
            return {name: given[name] for name in part.setting_names() if name in given}

        contract, rule = settings_of(Contract), settings_of(Rule)
        if "max_window" not in given or given["max_window"] is None:
            contract = {name: value for name, value in contract.items() if name not in rule}
        parts = {"source": settings_of(SourceSettings), "contract": contract, "rule": rule}
        return parts | {"expect": given.get("expect", {})}

    @model_validator(mode="after")
    def _check_columns_exist(self) -> Self:
        named = {
            "key": self.key,
            "scope": self.rule.scope,
            "order_by": self.contract.order_by,
            "window": [self.rule.window],
            "watermark": [self.source.watermark],
        }
        for setting, names in named.items():
            if len(set(names)) < len(names):
                raise ValueError(f"{setting} names a column twice")
            for used in names:
                if used is not None and used not in self.columns:
                    raise ValueError(f"{setting} names {shown(used)}, not a column. {suggestion(used, self.columns)}")
        return self

    @model_validator(mode="after")
    def _check_rule(self) -> Self:
        rule, order_by, max_window = self.rule, self.contract.order_by, self.contract.max_window
        kind = self.columns[rule.window].kind if rule.window in self.columns else None
        for wrong, message in (
            (rule.mode == "window" and not rule.window, 'mode = "window" needs window = "COLUMN"'),
            (rule.mode != "window" and rule.window, 'window needs mode = "window"'),
            (order_by and not self.key, "order_by picks among the versions of a key, so it needs key"),
            (order_by and rule.covers, 'order_by cannot be combined with snapshots or a mode but "upsert"'),
            (rule.scope and not rule.covers, 'scope needs mode = "snapshot" or "window", or snapshots'),
            (max_window is not None and not rule.window, 'max_window needs mode = "window"'),
            (isinstance(max_window, str) and kind not in TIME_KINDS, "max_window in time needs a date or time"),
            (isinstance(max_window, int) and kind not in NUMBER_KINDS, 'max_window needs a unit, as in "31d"'),
        ):
            if wrong:
                raise ValueError(message)
        return self

    @model_validator(mode="after")
    def _check_watermark(self) -> Self:
        source, lookback = self.source, self.source.lookback
        column = self.columns.get(source.watermark or "")
        kind = column and not column.expr and column.kind
        for wrong, message in (
            (column and not source.is_database, "watermark needs source = { database = ..., table = ... }"),
            (column and not self.key, "watermark needs key, since rows are read more than once"),
            (column and kind not in ("int", *TIME_KINDS), "watermark must be an int, date or time column with no expr"),
            (not column and (lookback or source.reconcile_every), "lookback and reconcile_every need watermark"),
            (isinstance(lookback, str) and kind == "int", "lookback must be a number, as the watermark is an int"),
            (lookback and isinstance(lookback, int) and kind != "int", 'lookback needs a unit, as in "1h"'),
        ):
            if wrong:
                raise ValueError(message)
        return self

    @property
    def columns(self) -> dict[str, Column]:
        return self.contract.columns

    @property
    def key(self) -> tuple[str, ...]:
        return self.contract.key

    @property
    def row_key(self) -> tuple[str, ...]:
        """What identifies a row of the view: the key, or in a feed without one, the row's place in its file."""
        return self.key or ("_file", "_row")

    @property
    def stream(self) -> str | None:
        """For a database source, a hash of its table and watermark column. Watermarks compare only within one."""
        table, watermark = self.source.location, self.source.watermark
        if not isinstance(table, DatabaseTable):
            return None
        return hashes.of_value([table.table, table.query, watermark, watermark and self.columns[watermark].kind], 12)


def _with_database_defaults(given: dict[str, Any]) -> dict[str, Any]:
    """Treat a database source as an upsert feed whose full reads are snapshots. Its decimal mark is `.`."""
    if unfit := _ONLY_FOR_FILES & given.keys():
        raise ValueError(f"{min(unfit)} applies only to files, not to a database source")
    if given.get("mode", "upsert") not in ("upsert", "upsert" if given.get("watermark") else "snapshot"):
        raise ValueError("a database source needs no mode: it is incremental with a watermark, else a snapshot")
    read = given.get("read", {})
    if isinstance(read, dict):
        read = {"decimal": ".", **read}
    return given | {"mode": "upsert", "snapshots": f"{FULL}/*", "read": read}
