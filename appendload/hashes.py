"""SHA-256, from which ids and object names are made."""

import hashlib
import json
from pathlib import Path


def of_value(value: object, length: int = 16) -> str:
    """The hash of a value's canonical JSON."""
    text = json.dumps(value, sort_keys=True, separators=(",", ":"), default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:length]


def of_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
