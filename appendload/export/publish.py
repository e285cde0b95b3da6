"""Makes each target equal to its view."""

from collections.abc import Callable
from typing import Any

from appendload.config import Config
from appendload.export.targets import TARGETS, Request
from appendload.query import FindingsView, Session
from appendload.report import each_alone
from appendload.results import Published
from appendload.store import Lake

RefuseIfHeld = Callable[[Session, list[str], tuple[str, ...]], None]
"""Given the feeds that a target reads, and its `hold_on`. `monitor/` has it."""


def publish(
    config: Config,
    lake: Lake,
    publications: list[str],
    findings: FindingsView,
    allow_empty: bool,
    refuse_if_held: RefuseIfHeld,
    take_over: bool = False,
) -> list[Published]:
    def publish_one(publication: str) -> dict[str, Any]:
        if not config.publish[publication].enabled:
            return {"enabled": False}
        request = Request(config, lake, publication, findings, allow_empty, take_over)
        if request.wanted.hold_on:
            with Session(config, lake, findings=findings) as session:
                refuse_if_held(session, session.own.feeds_read_by(request.query), request.wanted.hold_on)
        [setting] = (setting for setting in TARGETS if getattr(request.wanted, setting))
        return TARGETS[setting](request)

    return each_alone(publish_one, publications)
