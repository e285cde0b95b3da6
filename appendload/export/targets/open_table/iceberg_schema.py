"""Gives an Iceberg table the schema and partition spec of a layout. A column keeps its id while its type stays."""

from itertools import count

from pyiceberg.io.pyarrow import _pyarrow_to_schema_without_ids, schema_to_pyarrow
from pyiceberg.partitioning import PartitionField, PartitionSpec
from pyiceberg.schema import Schema, assign_fresh_schema_ids
from pyiceberg.table import update
from pyiceberg.table.metadata import TableMetadata, new_table_metadata
from pyiceberg.table.sorting import UNSORTED_SORT_ORDER
from pyiceberg.transforms import parse_transform
from pyiceberg.types import NestedField

from appendload.export.targets.open_table.table_layout import TableLayout


def with_layout(metadata: TableMetadata | None, layout: TableLayout, address: str) -> TableMetadata:
    """With no `metadata`, that of a new table."""
    schema = _schema(metadata, layout)
    spec = _spec(metadata, layout, schema)
    if not metadata:
        return new_table_metadata(schema, spec, UNSORTED_SORT_ORDER, address)
    changes: list[update.TableUpdate] = [update.SetLocationUpdate(location=address)]
    if schema.fields != metadata.schema().fields:
        changes += [update.AddSchemaUpdate(schema=schema), update.SetCurrentSchemaUpdate(schema_id=-1)]
    if spec.fields != metadata.spec().fields:
        changes += [] if spec in metadata.partition_specs else [update.AddPartitionSpecUpdate(spec=spec)]
        changes.append(update.SetDefaultSpecUpdate(spec_id=spec.spec_id))
    # Another writer may have set a sort order, which our files do not follow.
    unsorted = metadata.model_copy(update={"sort_orders": [UNSORTED_SORT_ORDER], "default_sort_order_id": 0})
    return update.update_table_metadata(unsorted, tuple(changes))


def _schema(metadata: TableMetadata | None, layout: TableLayout) -> Schema:
    ids = count(metadata.last_column_id + 1 if metadata else 1)
    fresh = assign_fresh_schema_ids(_pyarrow_to_schema_without_ids(layout.schema), lambda: next(ids))
    if not metadata:
        return fresh

    def without_ids(field: NestedField) -> object:
        return schema_to_pyarrow(Schema(field), include_field_ids=False)

    earlier = metadata.schema().fields
    fields = [next((old for old in earlier if without_ids(old) == without_ids(new)), new) for new in fresh.fields]
    return Schema(*fields, schema_id=max(known.schema_id for known in metadata.schemas) + 1)


def _spec(metadata: TableMetadata | None, layout: TableLayout, schema: Schema) -> PartitionSpec:
    known = metadata.partition_specs if metadata else []
    earlier = {(field.source_id, str(field.transform)): field.field_id for spec in known for field in spec.fields}
    ids, fields = count(((metadata and metadata.last_partition_id) or 999) + 1), []
    sources = {field.name: field.field_id for field in schema.fields}
    for partition in layout.partitions:
        source, transform, name = sources[partition.column], partition.unit or "identity", partition.field_name
        while partition.unit and name in sources:
            name += "_"
        field_id = earlier.get((source, transform)) or next(ids)
        fields.append(PartitionField(source, field_id, parse_transform(transform), name))
    new = PartitionSpec(*fields, spec_id=max((spec.spec_id for spec in known), default=-1) + 1)
    return next((spec for spec in known if spec.fields == new.fields), new)
