"""Tells from the paths alone whether a source has a folder for each supplier."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from appendload.config.patterns import WILDCARD, supplier_regex

_TIME_WORDS = (
    r"jan(uary?)?|feb(ruary?)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|nov(ember)?"
    r"|dec(ember)?|märz|mai|juni|juli|okt(ober)?|dez(ember)?"
    r"|(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?"
    r"|(year|quarter|month|week|hour)(ly)?|day|daily|date|dt|time|today|yesterday"
)
_STAGE_WORDS = (
    r"archived?|archives|backups?|old(er)?|new|current|latest|previous|history|historic(al)?|backfill|late|resen[dt]"
    r"|corrections?|fixes|in|inbox|incoming|out|done|processed|pending|failed|errors?|rejected|tmp|temp|raw|staging"
    r"|full|deltas?|incremental|snapshots?|updates?|changes|data|files|csv|jsonl?|parquet|xlsx?"
)
_COUNTER_WORDS = r"part(ition)?|batch|run|chunk|shard|page|seq|export|load|drop|delivery|version|rev|id|wk|kw|fy"
_COMMON_WORD = re.compile(f"{_TIME_WORDS}|{_STAGE_WORDS}|{_COUNTER_WORDS}")
_TIME_OR_COUNTER = re.compile(
    r"(?<![0-9])(19|20)[0-9]{2}[-_.]?(0[1-9]|1[0-2])"  # A date, whatever is around it.
    r"|^([0-9]+[-_]?)?[hpqvw][-_]?[0-9.]+([-_][0-9]+)?$"  # v2, 2026-Q1
    r"|[0-9a-f]{8}-[0-9a-f]{4}-|^(?=.*[0-9])[0-9a-f]{12,}$"  # The id of a run.
)


@dataclass(frozen=True)
class SupplierFolders:
    source: str
    """With `{supplier}` in it."""
    suppliers: dict[str, str]
    """The supplier of each file that `source` matches."""
    is_wider: bool
    """Whether `{supplier}` took the place of a pattern that matched only some names."""


def could_be_supplier(folder: str) -> bool:
    """False for a time, a counter, or a stage that files pass through, such as `archive`."""
    words = re.findall(r"[^\W\d_]+", folder.lower())
    return not _TIME_OR_COUNTER.search(folder.lower()) and not all(map(_COMMON_WORD.fullmatch, words))


def _supplier_level(files: list[str]) -> int | None:
    """The first level of folders that holds most of the files, and whose names could mostly be suppliers'."""
    folders = [file.split("/")[:-1] for file in files]
    for level in range(max(map(len, folders))):
        of_files = [path[level] for path in folders if len(path) > level]
        names = set(of_files)
        if 2 * len(of_files) > len(files) and sum(map(could_be_supplier, names)) >= max(2, len(names) / 2):
            return level
    return None


def _globs_with_supplier(glob: str, level: int) -> Iterator[tuple[str, bool]]:
    """Ways to put `{supplier}` at this level of the glob, and whether each drops a condition on the folder's name."""
    parts = glob.split("/")
    deep = next((at for at, part in enumerate(parts) if "**" in part), len(parts))
    if deep <= level:
        yield "/".join([*parts[:deep], *["*"] * (level - deep), "{supplier}", *parts[deep:]]), False
    for at in [level] if level < deep else range(deep + 1, len(parts) - 1):
        has_one_star = WILDCARD.findall(parts[at]) == ["*"]
        folder = parts[at].replace("*", "{supplier}") if has_one_star else "{supplier}"
        yield "/".join([*parts[:at], folder, *parts[at + 1 :]]), not has_one_star


def find_supplier_folders(source: str, files: list[str]) -> SupplierFolders | None:
    """None if the files show no suppliers. `files` are paths below the source's last folder without a wildcard."""
    if (level := _supplier_level(files)) is None:
        return None
    if not WILDCARD.search(source):
        source = source.removesuffix("/") + "/**"
    cut = WILDCARD.split(source)[0].rfind("/") + 1
    in_folders = [file for file in files if file.count("/") > level]
    for glob, is_wider in _globs_with_supplier(source[cut:], level):
        match = re.compile(supplier_regex(glob)).fullmatch
        suppliers = {file: found[1] for file in in_folders if (found := match(file))}
        if len(suppliers) == len(in_folders) and len(set(suppliers.values())) > 1:
            return SupplierFolders(source[:cut] + glob, suppliers, is_wider)
    return None
