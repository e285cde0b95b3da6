"""Each engine's statements for one table."""

import re
from collections.abc import Callable

from appendload.export.attach.table import CannotAttach, PublishedTable, backslashed, comment
from appendload.rule import literal, name

_PINNED = "This stays at the present version. After each publish, print these statements again and run them."


def _in_s3(table: PublishedTable, engine: str) -> list[str]:
    if not table.location.is_s3:
        raise CannotAttach(f'{engine} cannot read a folder. Set {table.format} = "s3://bucket/path", and publish.')
    if table.location.endpoint_url:
        return [
            comment(f"This table has an endpoint_url. These statements work only if {engine} finds it in Amazon S3.")
        ]
    return []


def trino(table: PublishedTable) -> list[str]:
    catalog = table.format
    if table.catalog_table:
        return [
            comment(f"publish keeps it in your {table.catalog_type} catalog. Point Trino's catalog iceberg at that."),
            f"SELECT * FROM iceberg.{'.'.join(map(name, table.catalog_table))} LIMIT 10;",
        ]
    named = f"schema_name => 'appendload', table_name => {literal(table.name.lower())}"
    arguments = f"{named}, table_location => {literal(table.url)}"
    lines = [comment(f"It needs a catalog named {catalog}, with {catalog}.register-table-procedure.enabled=true.")]
    if not table.location.is_s3:
        lines.append(comment("Every Trino node must have this folder at this path."))
    if table.metadata_file:
        arguments += f", metadata_file_name => {literal(table.metadata_file)}"
        lines.append(comment(f"{_PINNED} Run this one before them:"))
    else:
        lines.append(comment("It follows each publish. To detach it:"))
    return [
        *lines,
        comment(f"CALL {catalog}.system.unregister_table({named});"),
        comment("Never use DROP TABLE, which can delete the table's files."),
        f"CREATE SCHEMA IF NOT EXISTS {catalog}.appendload;",
        f"CALL {catalog}.system.register_table({arguments});",
    ]


def athena(table: PublishedTable) -> list[str]:
    lines = _in_s3(table, "Athena")
    if table.format == "delta":
        return [
            *lines,
            comment("It follows each publish."),
            f"CREATE EXTERNAL TABLE `{table.name.lower()}`\n  LOCATION {backslashed(table.url + '/')}\n"
            "  TBLPROPERTIES ('table_type' = 'DELTA');",
        ]
    if table.catalog_type != "glue" or not table.catalog_table:
        raise CannotAttach(
            'Athena finds Iceberg tables only in Glue. Set catalog = { type = "glue", table = "DATABASE.NAME" }, '
            "or use delta, and publish."
        )
    return [
        *lines,
        comment("publish keeps it in Glue, so there is nothing to attach."),
        f"SELECT * FROM {'.'.join(map(name, table.catalog_table))} LIMIT 10;",
    ]


def snowflake(table: PublishedTable) -> list[str]:
    lines, bucket = _in_s3(table, "Snowflake"), table.location.bucket
    volume, integration = f"appendload_{re.sub('[.-]', '_', bucket)}", f"appendload_{table.format}"
    quoted = name(table.name.upper())  # Snowflake reads an unquoted name as capitals.
    lines += [
        comment(f"It needs an external volume named {volume}, with STORAGE_BASE_URL = 's3://{bucket}/'."),
        comment("Give that volume ALLOW_WRITES = FALSE, as publish must be the only writer."),
        f"CREATE CATALOG INTEGRATION IF NOT EXISTS {integration}\n"
        f"  CATALOG_SOURCE = OBJECT_STORE TABLE_FORMAT = {table.format.upper()} ENABLED = TRUE;",
    ]
    create = f"CREATE ICEBERG TABLE IF NOT EXISTS {quoted}\n  EXTERNAL_VOLUME = '{volume}' CATALOG = '{integration}'\n"
    folder = f"{table.path_in_bucket}/".lstrip("/")
    if not table.metadata_file:
        lines.append(comment("An erasure removes the earlier commits. After one, drop this table and create it again."))
        return [*lines, f"{create}  BASE_LOCATION = {backslashed(folder)} AUTO_REFRESH = TRUE;"]
    path = backslashed(f"{folder}metadata/{table.metadata_file}")
    return [
        *lines,
        comment(_PINNED),
        f"{create}  METADATA_FILE_PATH = {path};",
        f"ALTER ICEBERG TABLE {quoted} REFRESH {path};",
    ]


def bigquery(table: PublishedTable) -> list[str]:
    lines, region = _in_s3(table, "BigQuery"), f"aws-{table.location.region or 'REGION'}"
    lines.append(comment(f"It needs a dataset and an AWS connection, both named appendload, in {region}."))
    if not table.location.region:
        lines.append(comment("Replace REGION with the bucket's, or set region in the config."))
    if table.metadata_file:
        kind, uri = "ICEBERG", f"{table.url}/metadata/{table.metadata_file}"
        lines.append(comment(_PINNED))
    else:
        kind, uri = "DELTA_LAKE", table.url
        lines.append(comment("BigQuery cannot read a Delta column of type timestamp. With one, use iceberg."))
    return [
        *lines,
        f"CREATE OR REPLACE EXTERNAL TABLE `appendload.{table.name}`\n"
        f"  WITH CONNECTION {backslashed(f'{region}.appendload', '`')}\n"
        f"  OPTIONS (format = '{kind}', uris = [{backslashed(uri)}]);",
    ]


ENGINES: dict[str, Callable[[PublishedTable], list[str]]] = {
    "athena": athena,
    "snowflake": snowflake,
    "trino": trino,
    "bigquery": bigquery,
}
