"""Finds resends among the files' names."""

import re
from collections import defaultdict

from appendload.config.resend_names import RESEND_MARK


def find_revision(files: list[str]) -> tuple[str | None, list[list[str]]]:
    """A `revision` under which some of the paths are versions of one file; and those paths, oldest first."""
    best: tuple[str | None, list[list[str]]] = None, []
    for mark in sorted({found["word"] for found in map(RESEND_MARK.search, files) if found and found["word"]}):
        pattern = mark.replace(".", r"\.") + "([0-9]+)"
        versions = defaultdict(list)
        for file in files:
            found = re.search(pattern, file)
            versions[re.sub(pattern, "", file, count=1)].append((int(found[1]) if found else -1, file))
        resent = [[file for _, file in sorted(paths)] for paths in versions.values() if len(paths) > 1]
        if len(resent) > len(best[1]):
            best = pattern, resent
    return best
