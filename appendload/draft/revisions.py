"""Finds resends among the files' names."""

import re
from collections import defaultdict

_MARK = re.compile(
    r"([-_. ](?:version|ver|v|revision|rev|r|resend|corr|correction)[-_.]?)[0-9]{1,3}(?![0-9A-Za-z])", re.I
)


def find_revision(files: list[str]) -> tuple[str | None, list[list[str]]]:
    """A `revision` under which some of the paths are versions of one file; and those paths, oldest first."""
    best: tuple[str | None, list[list[str]]] = None, []
    for mark in sorted({found[1] for file in files for found in _MARK.finditer(file)}):
        pattern = mark.replace(".", r"\.") + "([0-9]+)"
        versions = defaultdict(list)
        for file in files:
            found = re.search(pattern, file)
            versions[re.sub(pattern, "", file, count=1)].append((int(found[1]) if found else -1, file))
        resent = [[file for _, file in sorted(paths)] for paths in versions.values() if len(paths) > 1]
        if len(resent) > len(best[1]):
            best = pattern, resent
    return best
