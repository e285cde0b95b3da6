"""Iceberg's schema and partition spec for a layout, as JSON. A column keeps its id while its name and type stay."""

from collections.abc import Iterator
from itertools import count
from typing import Any

import pyarrow as pa

from appendload.export.targets.open_table.layout import Layout

Json = dict[str, Any]
_PRIMITIVES = {
    "bool": "boolean",
    "int32": "int",
    "int64": "long",
    "float": "float",
    "double": "double",
    "date32[day]": "date",
    "time64[us]": "time",
    "timestamp[us]": "timestamp",
    "timestamp[us, tz=UTC]": "timestamptz",
    "string": "string",
    "binary": "binary",
}


def with_layout(metadata: Json, layout: Layout) -> Json:
    """The metadata with the layout's schema and partition spec as the current ones."""
    earlier = {field["name"]: field for field in current_schema(metadata).get("fields", ())}
    ids, fields = count(metadata["last-column-id"] + 1), []
    for column in layout.schema:
        old = earlier.get(column.name)
        is_same = old and _without_ids(old) == _without_ids(_field(column, count()))
        fields.append(old if is_same else _field(column, ids))
    metadata = metadata | {"last-column-id": next(ids) - 1}
    metadata = _choose(metadata, "schemas", "schema-id", "current-schema-id", {"type": "struct", "fields": fields})
    return _with_spec(metadata, layout)


def current_schema(metadata: Json) -> Json:
    return next((one for one in metadata["schemas"] if one["schema-id"] == metadata["current-schema-id"]), {})


def current_spec(metadata: Json) -> Json:
    return dict(next(one for one in metadata["partition-specs"] if one["spec-id"] == metadata["default-spec-id"]))


def _with_spec(metadata: Json, layout: Layout) -> Json:
    sources = {field["name"]: field["id"] for field in current_schema(metadata)["fields"]}
    earlier = [field for spec in metadata["partition-specs"] for field in spec["fields"]]
    ids, fields = count(metadata["last-partition-id"] + 1), []
    for partition in layout.partitions:
        field = {"source-id": sources[partition.column], "transform": partition.unit or "identity"}
        old_id = next((old["field-id"] for old in earlier if field.items() <= old.items()), None)
        name = partition.field_name
        while partition.unit and name in sources:
            name += "_"
        fields.append(field | {"name": name, "field-id": old_id or next(ids)})
    metadata = metadata | {"last-partition-id": next(ids) - 1}
    return _choose(metadata, "partition-specs", "spec-id", "default-spec-id", {"fields": fields})


def _choose(metadata: Json, listed: str, id_name: str, current: str, wanted: Json) -> Json:
    """Make a schema or a spec the current one, and add it if it is new."""
    known = metadata[listed]
    if same := next((one for one in known if one["fields"] == wanted["fields"]), None):
        return metadata | {current: same[id_name]}
    number = max((one[id_name] for one in known), default=-1) + 1
    return metadata | {listed: [*known, wanted | {id_name: number}], current: number}


def _field(field: pa.Field, ids: Iterator[int]) -> Json:
    return {"id": next(ids), "name": field.name, "required": False, "type": _type(field.type, ids)}


def _type(kind: pa.DataType, ids: Iterator[int]) -> Json | str:
    if pa.types.is_struct(kind):
        return {"type": "struct", "fields": [_field(field, ids) for field in kind]}
    if pa.types.is_map(kind):
        own = {"type": "map", "key-id": next(ids), "value-id": next(ids), "value-required": False}
        return own | {"key": _type(kind.key_type, ids), "value": _type(kind.item_type, ids)}
    if pa.types.is_list(kind):
        own = {"type": "list", "element-id": next(ids), "element-required": False}
        return own | {"element": _type(kind.value_type, ids)}
    return f"decimal({kind.precision}, {kind.scale})" if pa.types.is_decimal(kind) else _PRIMITIVES[str(kind)]


def _without_ids(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_ids(inner) for name, inner in value.items() if name.rpartition("-")[2] != "id"}
    return [_without_ids(inner) for inner in value] if isinstance(value, list) else value


def with_field_ids(schema: pa.Schema, fields: list[Json]) -> pa.Schema:
    """Engines find a column in a Parquet file by its id."""
    return pa.schema(
        _numbered(one.name, one.type, field["id"], field["type"]) for one, field in zip(schema, fields, strict=True)
    )


def _numbered(name: str, kind: pa.DataType, number: int, iceberg: Any) -> pa.Field:
    if pa.types.is_struct(kind):
        kind = pa.struct(with_field_ids(pa.schema(kind), iceberg["fields"]))
    elif pa.types.is_map(kind):
        key = _numbered("key", kind.key_type, iceberg["key-id"], iceberg["key"]).with_nullable(False)
        kind = pa.map_(key, _numbered("value", kind.item_type, iceberg["value-id"], iceberg["value"]))
    elif pa.types.is_list(kind):
        kind = pa.list_(_numbered("element", kind.value_type, iceberg["element-id"], iceberg["element"]))
    return pa.field(name, kind, metadata={"PARQUET:field_id": str(number)})
