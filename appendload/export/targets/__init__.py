"""What can be published to, by the setting of `[publish.NAME]` that names the place."""

from collections.abc import Callable
from typing import Any

from appendload.export.targets import open_table
from appendload.export.targets.database import steps
from appendload.export.targets.request import Request

TARGETS: dict[str, Callable[[Request], dict[str, Any]]] = {
    "database": steps.publish,
    "iceberg": open_table.publish_iceberg,
    "delta": open_table.publish_delta,
}

__all__ = ["Request", "publish_to"]


def publish_to(request: Request) -> dict[str, Any]:
    """Make the target equal to its view."""
    [setting] = (setting for setting in TARGETS if getattr(request.wanted, setting))
    return TARGETS[setting](request)
