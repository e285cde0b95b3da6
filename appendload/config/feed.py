"""One feed: a source, a contract, a rule, and what is expected of it."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from appendload import hashes, times
from appendload.config import web_url
from appendload.config.base import Texts, check_name, refuse_unknown
from appendload.config.column import NUMBER_KINDS, TIME_KINDS, Column
from appendload.config.contract import Contract
from appendload.config.expect import Expect
from appendload.config.keep import Keep
from appendload.config.rule import Rule
from appendload.config.source import FULL, DatabaseTable, SourceSettings, is_database
from appendload.config.suppliers import names_suppliers, url_of, with_overrides
from appendload.config.variables import expand
from appendload.text import shown, suggestion

PARTS = ("source", "contract", "rule")
_ONLY_FOR_FILES = {
    "received_at",
    "exclude",
    "ready_marker",
    "settle",
    "decrypt",
    "snapshots",
    "window",
    "order_by",
    "scope",
    "revision",
    "when_removed",
}
_OWN_SETTINGS = object()  # The key of a supplier's own settings, among all that apply to it.


class Feed(BaseModel):
    """The config lists a feed's settings side by side. Each goes to the part whose type declares it."""

    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)

    source: SourceSettings
    contract: Contract
    rule: Rule
    expect: Expect = Expect()
    keep: Keep = Keep()
    has_suppliers: bool = False
    suppliers: dict[str, "Feed"] = Field(default_factory=dict)
    """Those that the config names, each with the feed's settings under its own. Any other has just the feed's."""
    has_own_source: bool = False
    has_own_date_order: bool = False
    """These two are said of a supplier."""
    formerly: Texts = ()
    """The earlier names of the feed, or of the supplier."""

    @property
    def digest(self) -> str:
        """A hash of all its settings."""
        return hashes.of_value([self.model_dump(mode="json"), [own.contract.hash for own in self.with_suppliers]], 32)

    @staticmethod
    def setting_names() -> list[str]:
        """The settings of `[feeds.NAME]`, as the config spells them."""
        names = (name for part in (SourceSettings, Contract, Rule) for name in part.setting_names())
        return [*dict.fromkeys(names), "expect", "keep", "suppliers", "formerly"]

    @model_validator(mode="before")
    @classmethod
    def _split(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        given = dict(given)
        own = given.pop(_OWN_SETTINGS, None)
        refuse_unknown(given, cls.setting_names())
        about_suppliers = _suppliers_of(given) if own is None else _about_a_supplier(own)
        if given.get("suppliers"):
            given.setdefault("source", None)
        if is_database(given.get("source")):
            given = _with_database_defaults(given)
        if web_url.has_year(url := url_of(given.get("source"))) and "first_date" in given["source"]:
            given.setdefault("received_at", web_url.time_pattern(url))

        def settings_of(part: type[SourceSettings | Contract | Rule]) -> dict[str, Any]:
            return {name: given[name] for name in part.setting_names() if name in given}

        contract, rule = settings_of(Contract), settings_of(Rule)
        if isinstance(hold := rule.get("hold", {}), dict) and (limits := _limits_in(given.get("expect"))):
            rule["hold"] = limits | hold
        if "max_window" not in given or given["max_window"] is None:
            contract = {name: value for name, value in contract.items() if name not in rule}
        parts = {"source": settings_of(SourceSettings), "contract": contract, "rule": rule}
        return parts | {table: given.get(table, {}) for table in ("expect", "keep")} | about_suppliers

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
        kind, span = self.columns[rule.window].kind if rule.window in self.columns else None, rule.window_span
        for wrong, message in (
            (rule.mode == "window" and not rule.window, 'mode = "window" needs window = "COLUMN"'),
            (rule.mode != "window" and rule.window, 'window needs mode = "window"'),
            (order_by and not self.key, "order_by picks among the versions of a key, so it needs key"),
            (order_by and rule.covers, 'order_by cannot be combined with snapshots or a mode but "upsert"'),
            (rule.scope and not rule.covers, 'scope needs mode = "snapshot" or "window", or snapshots'),
            (max_window is not None and not rule.window, 'max_window needs mode = "window"'),
            (isinstance(max_window, str) and kind not in TIME_KINDS, "max_window in time needs a date or time"),
            (isinstance(max_window, int) and kind not in NUMBER_KINDS, 'max_window needs a unit, as in "31d"'),
            (span and not rule.window, 'window_span needs mode = "window"'),
            (isinstance(span, str) and kind not in TIME_KINDS, "window_span in time needs a date or time"),
            (isinstance(span, int) and kind not in NUMBER_KINDS, 'window_span needs a unit, as in "7d"'),
            (isinstance(span, str) and not times.duration(span), "window_span must be above 0"),
            (rule.hold_shrink and not rule.has_snapshots, 'hold_shrink needs mode = "snapshot", or snapshots'),
            (
                rule.revision == "modified" and not self.contract.timed_by_path,
                'revision = "modified" needs a received_at pattern, which says which files are one batch',
            ),
        ):
            if wrong:
                raise ValueError(message)
        return self

    @model_validator(mode="after")
    def _check_suppliers(self) -> Self:
        taken = set(self.suppliers)
        for name, supplier in self.suppliers.items():
            for column, declared in self.columns.items():
                if supplier.columns[column].type != declared.type:
                    raise ValueError(f"suppliers.{name} changes the type of {column}, which belongs to the feed")
            if clash := taken.intersection(supplier.formerly):
                raise ValueError(f"suppliers.{name}.formerly has {shown(min(clash))}, which another supplier has too")
            taken.update(supplier.formerly)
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
        """What identifies a row of the view: its supplier, and the key or else the row's place in its file."""
        return (*self.supplier_column, *(self.key or ("_file", "_row")))

    @property
    def supplier_column(self) -> tuple[str, ...]:
        return ("_supplier",) if self.has_suppliers else ()

    def of(self, supplier: str | None) -> "Feed":
        """The settings that apply to one supplier's files."""
        return self.suppliers.get(supplier or "", self)

    def name_today(self, supplier: str) -> str:
        """The same name, unless a supplier lists it in `formerly`."""
        return next((name for name, own in self.suppliers.items() if supplier in own.formerly), supplier)

    @property
    def with_suppliers(self) -> list["Feed"]:
        """The feed's own settings, and those of each supplier that the config names."""
        return [self, *self.suppliers.values()]

    @property
    def contract_hashes(self) -> set[str]:
        """Those in force for any supplier. They all give the feed's columns."""
        return {own.contract.hash for own in self.with_suppliers}

    @property
    def stream(self) -> str | None:
        """For a database source, a hash of its table and watermark column. Watermarks compare only within one."""
        table, watermark = self.source.location, self.source.watermark
        if not isinstance(table, DatabaseTable):
            return None
        names = [text and expand(text) for text in (table.table, table.query)]
        return hashes.of_value([*names, watermark, watermark and self.columns[watermark].kind], 12)


def _limits_in(expect: Any) -> dict[str, Any]:
    """The settings of `hold` that two of `expect` stand for."""
    expect = expect if isinstance(expect, dict) else {}
    limits = {"shrink": expect.get("max_shrink", expect.get("max_deletes")), "deletes": expect.get("max_deletes")}
    return {name: limit for name, limit in limits.items() if limit is not None}


def _suppliers_of(feed: dict[str, Any]) -> dict[str, Any]:
    declared = feed.get("suppliers", {})
    if not isinstance(declared, dict):
        raise ValueError("suppliers must be tables, as in [feeds.sales.suppliers.acme]")
    inherited = {setting: value for setting, value in feed.items() if setting != "formerly"}
    merged = {name: with_overrides(inherited, name, own) for name, own in declared.items()}
    return {
        "formerly": _former_names(feed.get("formerly", ())),
        "has_suppliers": bool(declared) or names_suppliers(feed.get("source")),
        "suppliers": {name: {**own, _OWN_SETTINGS: declared[name]} for name, own in merged.items()},
    }


def _former_names(given: Any) -> Any:
    """They name folders of the lake."""
    for name in [given] if isinstance(given, str) else given if isinstance(given, list) else ():
        try:
            check_name(str(name))
        except ValueError as error:
            raise ValueError(f"formerly has {shown(name)}, but {error}") from None
    return given


def _about_a_supplier(own: dict[str, Any]) -> dict[str, Any]:
    return {
        "has_own_source": "source" in own,
        "has_own_date_order": isinstance(own.get("read"), dict) and "date_order" in own["read"],
        "formerly": own.get("formerly", ()),
    }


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
