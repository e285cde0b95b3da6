"""Iceberg and Delta tables as publish targets. `steps.py` has what the two share.

PyIceberg and delta-rs write the metadata, and every object goes through a `Store`. So a commit is one create-if-absent
of the next version's file. Their own commits would retry on top of a racer's, and let older rows replace newer ones.
"""

from typing import Any

from appendload.errors import extra
from appendload.export.targets.request import Request


def publish_iceberg(request: Request) -> dict[str, Any]:
    with extra("iceberg"):
        from appendload.export.targets.open_table.iceberg import IcebergTable
    from appendload.export.targets.open_table.steps import publish

    return publish(request, IcebergTable)


def publish_delta(request: Request) -> dict[str, Any]:
    with extra("delta"):
        from appendload.export.targets.open_table.delta import DeltaTable
    from appendload.export.targets.open_table.steps import publish

    return publish(request, DeltaTable)
