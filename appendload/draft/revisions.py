"""Finds resends among the files' names."""

import re
from collections import defaultdict

from appendload.config.resend_names import RESEND_MARK, WORDS


def find_revision(files: list[str]) -> tuple[str | None, list[list[str]]]:
    """A `revision` under which some of the paths are versions of one file; and those paths, oldest first."""
    best: tuple[str | None, list[list[str]]] = None, []
    words = (
        re.match(WORDS + "(?=[0-9])", found[0], re.IGNORECASE) for found in map(RESEND_MARK.search, files) if found
    )
    for mark in sorted({word[0] for word in words if word}):
        pattern = mark.replace(".", r"\.") + "([0-9]+)"
        versions = defaultdict(list)
        for file in files:
            found = re.search(pattern, file)
            versions[re.sub(pattern, "", file, count=1)].append((int(found[1]) if found else -1, file))
        resent = [[file for _, file in sorted(paths)] for paths in versions.values() if len(paths) > 1]
        if len(resent) > len(best[1]):
            best = pattern, resent
    return best
