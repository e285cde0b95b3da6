"""Patterns over paths: globs, and the time in a file's name."""

import re
from datetime import UTC, datetime, tzinfo
from functools import cache

SUPPLIER = re.compile(r"(?<!\$)\{supplier\}")
WILDCARD = re.compile(rf"[*?\[]|{SUPPLIER.pattern}")
_GLOB_PARTS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_TIME_PARTS = {
    **dict.fromkeys("ymdHMS", "[0-9]{2}"),
    **dict.fromkeys("bB", "[A-Za-z]{3,9}"),
    "Y": "[0-9]{4}",
    "j": "[0-9]{3}",
    "f": "[0-9]{1,6}",
    "s": "[0-9]{9,10}",
    "z": "(?:Z|[+-][0-9]{2}:?[0-9]{2})",
    "%": "%",
}


def glob_regex(glob: str) -> str:
    """A regex for whole paths, valid in Python and DuckDB. `*` stays within a folder; `**` does not."""
    out = ["(?s)"]
    for part in re.findall(r"\*\*/?|\[!?+[^\]/]+\]|.", glob, re.DOTALL):
        if part in _GLOB_PARTS:
            out.append(_GLOB_PARTS[part])
        elif len(part) > 1:
            members = re.sub(r"([\\^\[])", r"\\\1", part[1:-1].removeprefix("!"))
            out.append(f"[^/{members}]" if part[1] == "!" else f"[{members}]")
        else:
            out.append("\\" + part if part in r".^$+{}()[]|\\" else part)
    return "".join(out)


def escaped(text: str) -> str:
    """A glob that matches just this text."""
    return "".join(f"[{letter}]" if letter in "*?[" else letter for letter in text)


def supplier_regex(glob: str) -> str:
    """As `glob_regex`. Its one group, if the glob has `{supplier}`, is the supplier's name."""
    return "(?s)" + "([^/]+?)".join(glob_regex(part).removeprefix("(?s)") for part in SUPPLIER.split(glob))


def with_files(path: str) -> str:
    """A path that ends with a supplier's folder means all that is in it."""
    return path.removesuffix("/") + "/**" if SUPPLIER.search(path) and path.endswith(("/", "{supplier}")) else path


def name_regex(glob: str) -> str:
    """As `glob_regex`, but a glob without a slash matches a name in any folder."""
    return glob_regex(glob if "/" in glob else "**/" + glob)


@cache
def time_regex(pattern: str) -> re.Pattern[str]:
    """Finds each place where a strftime pattern fits, but not inside a longer run of digits."""
    parts = re.findall("%.?|.", pattern, re.DOTALL)
    codes = [part[1:] for part in parts if part[0] == "%"]
    if not set(codes) <= set(_TIME_PARTS) or not set(codes) & set("Yys") or len(set(codes)) < len(codes):
        raise ValueError(
            'must be "modified", or a pattern with a year such as "sales_%Y%m%d". '
            "It may use each of %Y %y %m %b %B %d %j %H %M %S %f %z %s once"
        )
    body = "".join(_TIME_PARTS[part[1]] if part[0] == "%" else re.escape(part) for part in parts)
    if "s" in codes:
        body = body.replace(_TIME_PARTS["s"], f"(?P<epoch>{_TIME_PARTS['s']})")
    before = "(?<![0-9])" if parts[0][0] == "%" else ""
    after = "(?![0-9])" if parts[-1][0] == "%" else ""
    return re.compile(f"{before}(?=({body}){after})")


def time_in_path(pattern: str, path: str, zone: tzinfo, after: int = 0) -> datetime | None:
    """The time, in UTC, of the pattern's last match that ends past the index `after`.

    None if nothing matches, or if the match is not a real time. A time with no offset is taken to be in `zone`.
    """
    matches = [found for found in time_regex(pattern).finditer(path) if found.end(1) > after]
    if not matches:
        return None
    if epoch := matches[-1].groupdict().get("epoch"):
        return datetime.fromtimestamp(int(epoch), UTC)
    try:
        moment = datetime.strptime(matches[-1][1], pattern)
        return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).astimezone(UTC)
    except (ValueError, OverflowError):
        return None
