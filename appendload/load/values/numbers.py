"""Numbers as people write them."""

import math
import re
from decimal import Context, Decimal

from appendload.config import Column
from appendload.load.values.readings import EITHER, Readings, Refused, attempt

CURRENCY = re.compile(
    r"(?:US|AU?|CA?|NZ|HK|S|R)?\$|[¢-¥֏؋৳฿៛\u20a0-\u20c0円元]|zł|Kč|kr\.?|Fr\.|Rs\.?"
    r"|USD|EUR|GBP|CHF|JPY|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|CNY|INR|BRL|MXN|ZAR"
)
_AROUND = re.compile(r"([^0-9.,]*)([0-9.,](?:.*[0-9.,])?)([^0-9.,]*)", re.DOTALL)
_SIGNS: dict[tuple[str, ...], str] = {("", ""): "", ("+", ""): "", ("-", ""): "-", ("", "-"): "-", ("(", ")"): "-"}
_EXACT = Context(prec=500)


def _grammar(mark: str, separator: str) -> re.Pattern[str]:
    grouped = rf"[1-9][0-9]{{0,2}}(?P<by>[{separator}\s'’])[0-9]{{3}}(?:(?P=by)[0-9]{{3}})*"
    lakhs = r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if separator == "," else ""
    return re.compile(
        rf"(?=.?[0-9])(?P<whole>{grouped}{lakhs}|[0-9]*)(?:[{mark}](?P<part>[0-9]*))?"
        r"(?:[eE](?P<power>[+-]?[0-9]{1,3}))?"
    )


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}


def number_readings(text: str, column: Column, native: bool) -> Readings:
    around = _AROUND.fullmatch(CURRENCY.sub("¤", text.replace("−", "-"), count=1)) if len(text) <= 400 else None
    sign = around and _SIGNS.get(tuple("".join(side.replace("¤", "").split()) for side in (around[1], around[3])))
    found = {}
    if around and sign is not None:
        for mark, grammar in _GRAMMARS.items():
            if (parts := grammar.fullmatch(around[2])) and (mark == "." or not native):
                found[mark] = attempt(_convert, sign, parts, column, native)
    if not found:
        return {EITHER: Refused(f"is not {'an int' if column.kind == 'int' else 'a number'}")}
    return found if re.search("[.,]", text) and not native else {EITHER: found["."]}


def _convert(sign: str, parts: re.Match[str], column: Column, native: bool) -> int | float | Decimal:
    part, power = parts["part"] or "", int(parts["power"] or 0)
    number = Decimal(f"{sign}{re.sub('[^0-9]', '', parts['whole']) or 0}.{part}e{power}")
    if column.kind == "float":
        result = float(number)
        if math.isinf(result) or (number and not result):
            raise Refused("is out of the range of a float")
        if not part and not parts["power"] and result != number:
            raise Refused("has more digits than a float holds (declare the column int or decimal)")
        return result
    # Spreadsheets show a long code as 1.23457E+11, and its last digits are gone.
    if not native and part and power >= 11 and power > len(part):
        raise Refused("looks like a long number that a spreadsheet has rounded")
    if column.kind == "int":
        if number != number.to_integral_value():
            raise Refused("is not an int")
        if not -(2**63) <= number < 2**63:
            raise Refused("does not fit a 64-bit int")
        return int(number)
    precision, scale = column.digits
    if number.copy_abs() >= 10 ** (precision - scale):
        raise Refused(f"is too large for {column.type}")
    exact = number.quantize(Decimal(1).scaleb(-scale), context=_EXACT)
    if exact != number:
        raise Refused(f"has more decimal places than {column.type}")
    return exact
