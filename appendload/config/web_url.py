"""The parts of a web source's URL that may be shown and stored, and its time codes."""

import re
from datetime import date

from appendload.config.patterns import SUPPLIER

TIME_CODE = re.compile(r"%[Yymdj]")
_DEFAULT_VALUE = re.compile(r":-[^{}]*(?=\})")
_CHANGING = re.compile(f"{TIME_CODE.pattern}|{SUPPLIER.pattern}")


def has_year(url: str) -> bool:
    return "%Y" in url or "%y" in url


def on_day(template: str, day: date) -> str:
    """`%%` stands for `%`. Any other `%` stays, as it starts an escape."""
    return re.sub(f"%%|{TIME_CODE.pattern}", lambda code: day.strftime(code[0]), template)


def without_query(url: str) -> str:
    return re.split("[?#]", url)[0]


def file_template(url: str) -> str:
    """What the URL's files are called: the end of its path, and the parameters that have a time code or a supplier.

    The rest may be a secret. The path is kept from its first part that changes.
    """
    url = _DEFAULT_VALUE.sub("", url)
    path, _, query = url.partition("#")[0].partition("?")
    parts = [part for part in path.rpartition("://")[2].split("/")[1:] if part] or ["index"]
    first = next((at for at, part in enumerate(parts) if _is_changing(part, url)), len(parts) - 1)
    parameters = "&".join(parameter for parameter in query.split("&") if _is_changing(parameter, url))
    return "/".join(parts[first:]) + (f"?{parameters}" if parameters else "")


def _is_changing(part: str, url: str) -> bool:
    return bool((_CHANGING if has_year(url) else SUPPLIER).search(part))


def time_pattern(url: str) -> str:
    """A `received_at` pattern for the files of a URL with time codes: the last stretch in which no code repeats."""
    template, codes = file_template(url), list[re.Match[str]]()
    for code in reversed([*TIME_CODE.finditer(template)]):
        if code[0] in (match[0] for match in codes):
            break
        codes.append(code)
    return template[codes[-1].start() : codes[0].end()]
