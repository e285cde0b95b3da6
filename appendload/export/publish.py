"""Makes each target equal to its view."""

from typing import Any

from appendload.config import Config
from appendload.export.targets import TARGETS, Request
from appendload.query import FindingsView
from appendload.report import each_alone
from appendload.results import Published
from appendload.store import Lake


def publish(
    config: Config, lake: Lake, publications: list[str], findings: FindingsView, allow_empty: bool
) -> list[Published]:
    def publish_one(publication: str) -> dict[str, Any]:
        request = Request(config, lake, publication, findings, allow_empty)
        [setting] = (setting for setting in TARGETS if getattr(request.wanted, setting))
        return TARGETS[setting](request)

    return each_alone(publish_one, publications)
