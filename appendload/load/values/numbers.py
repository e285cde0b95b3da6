"""Numbers as people write them."""

import math
import re
from decimal import Context, Decimal

from appendload.config import Column
from appendload.load.values.meanings import UNAMBIGUOUS, BadValue, Meanings, NearMiss, value_or_error

CURRENCY = re.compile(
    r"(?:US|AU?|CA?|NZ|HK|S|R)?\$|[£-¥֏؋৳฿៛\u20a0-\u20c0円元]|zł|Kč|kr\.?|Fr\.|Rs\.?"
    r"|USD|EUR|GBP|CHF|JPY|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|CNY|INR|BRL|MXN|ZAR"
)
_PREFIX_DIGITS_SUFFIX = re.compile(r"([^0-9.,]*)([0-9.,](?:.*[0-9.,])?)([^0-9.,]*)", re.DOTALL)
_SIGNS: dict[tuple[str, ...], str] = {("", ""): "", ("+", ""): "", ("-", ""): "-", ("", "-"): "-", ("(", ")"): "-"}
_DEBIT_OR_CREDIT = re.compile(r"^[DC]R\.?\s*(?P<after>.+)|(?P<before>.+?)\s*[DC]R\.?$", re.I)
_SIGN_UNKNOWN = (
    "is marked DR or CR, and which of them is negative differs between banks (read it into a string column, such as "
    "written, and give this one expr = \"replace(replace(upper(written), 'DR', '-'), 'CR', '')\", or the reverse)"
)
_EXACT = Context(prec=500)


def _grammar(mark: str, separator: str) -> re.Pattern[str]:
    grouped = rf"[1-9][0-9]{{0,2}}(?P<by>[{separator}\s'’])[0-9]{{3}}(?:(?P=by)[0-9]{{3}})*"
    lakhs = r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if separator == "," else ""
    return re.compile(
        rf"(?=.?[0-9])(?P<whole>{grouped}{lakhs}|[0-9]*)(?:[{mark}](?P<part>[0-9]*))?"
        r"(?:[eE](?P<power>[+-]?[0-9]{1,3}))?"
    )


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}


def split_sign(text: str) -> tuple[str | None, str]:
    """The sign ("-" or "") and the digits, without any currency. The sign is None if this cannot be a number."""
    if len(text) > 400:
        return None, ""
    parts = _PREFIX_DIGITS_SUFFIX.fullmatch(CURRENCY.sub("¤", text.replace("−", "-"), count=1))
    if not parts:
        return None, ""
    prefix, suffix = ("".join(side.replace("¤", "").split()) for side in (parts[1], parts[3]))
    return _SIGNS.get((prefix, suffix)), parts[2]


def number_meanings(text: str, column: Column, native: bool) -> Meanings:
    """What the text means under each decimal mark that fits it."""
    found = {}
    sign, digits = split_sign(text)
    if sign is not None:
        for mark, grammar in _GRAMMARS.items():
            parts = grammar.fullmatch(digits)
            if parts and (mark == "." or not native):
                found[mark] = value_or_error(_convert, sign, parts, column, native)
    if not found:
        marked = _DEBIT_OR_CREDIT.fullmatch(text) if len(text) < 100 else None
        if marked and split_sign(marked["after"] or marked["before"])[0] is not None:
            return {UNAMBIGUOUS: NearMiss(_SIGN_UNKNOWN)}
        return {UNAMBIGUOUS: BadValue(f"is not {'an int' if column.kind == 'int' else 'a number'}")}
    return found if re.search("[.,]", text) and not native else {UNAMBIGUOUS: found["."]}


def _convert(sign: str, parts: re.Match[str], column: Column, native: bool) -> int | float | Decimal:
    part, power = parts["part"] or "", int(parts["power"] or 0)
    number = Decimal(f"{sign}{re.sub('[^0-9]', '', parts['whole']) or 0}.{part}e{power}")
    if column.kind == "float":
        result = float(number)
        if math.isinf(result) or (number and not result):
            raise BadValue("is out of the range of a float")
        if not part and not parts["power"] and result != number:
            raise BadValue("has more digits than a float holds (declare the column int or decimal)")
        return result
    # Spreadsheets show a long code as 1.23457E+11, and its last digits are gone.
    if not native and part and power >= 11 and power > len(part):
        raise BadValue("looks like a long number that a spreadsheet has rounded")
    if column.kind == "int":
        if number != number.to_integral_value():
            raise BadValue("is not an int")
        if not -(2**63) <= number < 2**63:
            raise BadValue("does not fit a 64-bit int")
        return int(number)
    precision, scale = column.digits
    if number.copy_abs() >= 10 ** (precision - scale):
        raise BadValue(f"is too large for {column.type}")
    exact = number.quantize(Decimal(1).scaleb(-scale), context=_EXACT)
    if exact != number:
        raise BadValue(f"has more decimal places than {column.type}")
    return exact
