"""The `appendload` command: parsing and printing only."""

import gc
import logging
import os
import signal
import sys
from types import FrameType

from appendload.cli import (  # noqa: F401 (they add their commands to the app)
    changing,
    configuring,
    databases,
    diffing,
    downstream,
    erasing,
    expiring,
    explaining,
    loading,
    mending,
    reading,
    starting,
    syncing,
    verifying,
)
from appendload.cli.app import app
from appendload.cli.output import say
from appendload.errors import BUG_EXIT_CODE, AppendloadError, describe_bug, memory_errors

log = logging.getLogger(__name__)

_GRACE_SECONDS = 3


def _stop(number: int, frame: FrameType | None) -> None:
    """Unwind, so that temporary files go. A thread stuck on the network is not waited for: any exit is safe."""
    say("Stopping. Nothing is lost: run again to go on.")
    for again in (signal.SIGINT, signal.SIGTERM, signal.SIGALRM):
        signal.signal(again, lambda *_: os._exit(128 + number))
    signal.alarm(_GRACE_SECONDS)
    raise SystemExit(128 + number)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _stop)
    gc.set_threshold(50_000)  # Imports make many lasting objects, and collecting among them is a tenth of start-up.
    try:
        with memory_errors():
            app(prog_name="appendload")
    except AppendloadError as error:
        say(f"Error: {error}")
        sys.exit(error.exit_code)
    except Exception as error:
        log.exception("The command met a bug in appendload")
        say(f"Error: {describe_bug(error)}")
        sys.exit(BUG_EXIT_CODE)
    finally:
        gc.freeze()  # Likewise on the way out.
