"""Turns Avro values into those that JSON records have, so that both share one reader.

Logical types are converted here. fastavro would fail a whole file for one far date, and leaves nanoseconds as numbers.
"""

import struct
from collections.abc import Callable
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import partial
from typing import Any
from uuid import UUID

from appendload.formats import limits
from appendload.formats.faults import ASK_SUPPLIER, BadFile
from appendload.formats.nested.json_stream import Number, TimeText

_EPOCH = datetime(1970, 1, 1)
_DIGITS = {"millis": 3, "micros": 6, "nanos": 9}
_OURS = "appendload"  # The logical type of everything that is converted here.


def _date(days: int) -> str:
    try:
        return TimeText(date.fromordinal(_EPOCH.toordinal() + days))
    except (ValueError, OverflowError):
        return f"{days} days after 1970"  # It is rejected as no date.


def _timestamp(digits: int, zone: str, ticks: int) -> str:
    seconds, fraction = divmod(ticks, 10**digits)
    try:
        whole = (_EPOCH + timedelta(seconds=seconds)).isoformat(" ")
    except OverflowError:
        return f"{seconds} seconds after 1970"
    return TimeText(whole + f".{fraction:0{digits}}".rstrip("0").rstrip(".") + zone)


def _time(digits: int, ticks: int) -> str:
    return _timestamp(digits, "", ticks).removeprefix("1970-01-01 ")


def _decimal(scale: int, data: bytes) -> str:
    return Number(format(Decimal(f"{int.from_bytes(data, signed=True)}e{-scale}"), "f"))


def _float(value: float) -> str:
    """The shortest text for a 32-bit float: 0.1, and not 0.10000000149."""
    exact = struct.pack("f", value)
    short = (float(f"{value:.{digits}g}") for digits in range(6, 10))
    return Number(
        next((number for number in short if abs(number) <= 3.4028235e38 and struct.pack("f", number) == exact), value)
    )


def _converter(schema: dict[str, Any]) -> Callable[[Any], str] | None:
    kind, logical = schema["type"], str(schema.get("logicalType"))
    family, _, unit = logical.rpartition("-")
    if kind == "float":
        return _float
    if kind in ("int", "long") and logical == "date":
        return _date
    if kind in ("int", "long") and unit in _DIGITS and family == "time":
        return partial(_time, _DIGITS[unit])
    if kind == "long" and unit in _DIGITS and family in ("timestamp", "local-timestamp"):
        return partial(_timestamp, _DIGITS[unit], "Z" if family == "timestamp" else "")
    if kind in ("bytes", "fixed") and logical == "decimal":
        if not 0 <= (scale := int(schema.get("scale", 0))) <= 1000:
            raise ValueError(f"a decimal has the scale {scale}")
        return partial(_decimal, scale)
    if kind == "fixed" and logical == "uuid":
        return lambda data: str(UUID(bytes=data))
    return None


def register(readers: dict[str, Any]) -> None:
    """Adds our logical type to fastavro's table. Its own types stay as they are."""
    for kind in ("int", "long", "float", "bytes", "fixed"):
        readers[f"{kind}-{_OURS}"] = lambda value, schema, _: schema[_OURS](value)


def prepared(schema: Any, inside: tuple[str, ...] = ()) -> Any:
    """The schema with our conversions in it. Raises `BadFile` if values of any depth or size could fit in few bytes."""
    if len(inside) > limits.JSON_DEPTH or (isinstance(schema, str) and schema.rpartition(".")[2] in inside):
        raise BadFile(
            f"the Avro schema holds itself, or is nested more than {limits.JSON_DEPTH} deep, which is the limit. "
            f"{ASK_SUPPLIER}.",
            code="limit",
        )
    if isinstance(schema, list):
        return [prepared(branch, inside) for branch in schema]
    if schema == "float":
        schema = {"type": "float"}
    if not isinstance(schema, dict):
        return schema
    result = {name: schema[name] for name in ("type", "name", "namespace", "size", "symbols") if name in schema}
    if "fields" in schema:
        inside = (*inside, schema["name"].rpartition(".")[2])
        result["fields"] = [
            {"name": field["name"], "type": prepared(field["type"], inside)} for field in schema["fields"]
        ]
    for part in {"items", "values"} & schema.keys():
        result[part] = prepared(schema[part], (*inside, ""))
    if "items" in result and _takes_no_bytes(result["items"]):
        raise BadFile(f"the Avro schema has an array of nothing but nulls, which cannot be read. {ASK_SUPPLIER}.")
    if convert := _converter(schema):
        result |= {"logicalType": _OURS, _OURS: convert}
    return result


def _takes_no_bytes(schema: Any) -> bool:
    if not isinstance(schema, dict):
        return bool(schema == "null")
    if "fields" in schema:
        return all(_takes_no_bytes(field["type"]) for field in schema["fields"])
    return bool(schema["type"] == "null" or schema.get("size") == 0)


def as_json_value(value: Any) -> Any:
    kind = type(value)
    if kind is int or kind is float:
        return Number(value)
    if kind is dict:
        return {name: as_json_value(inner) for name, inner in value.items()}
    if kind is list:
        return [as_json_value(inner) for inner in value]
    if kind is bytes:
        try:
            return value.decode()
        except UnicodeError:
            return value
    return value
