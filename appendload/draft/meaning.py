"""What a name says about its column or file."""

import re
import unicodedata

_ID = r"id|key|code|codice|sku|symbol|no|nr|num|number|ref|uuid|isin|store"
_MONEY = (
    r"amount|amt|price|cost|costs|revenue|fee|fees|tax|vat|balance|salary|debit|credit|spend|profit|discount|subtotal"
    r"|usd|eur|gbp|betrag|preis|umsatz|saldo|montant|prix|importe|importo|precio"
)
_NOT_MONEY = r"count|type|category|center|centre|year|month|days?|date|name|unit|currency|status|class|method|level"
LIKE_AN_ID = re.compile(rf"(^|_)({_ID})($|_)")
LIKE_A_LABEL = re.compile(r"(^|_)(name|zip|zip_?code|post_?code|postal_code|phone|tel|colou?r|version)$")
LIKE_A_QUANTITY = re.compile(r"(^|_)(quantity|qty)$")
LIKE_A_README = re.compile(r"(^|/)(readme|licen[cs]e)[^/]*$|\.md$", re.I)
LIKE_MONEY = re.compile(rf"(?!.*(^|_)({_ID}|{_NOT_MONEY})$).*(^|_)({_MONEY})($|_)")
LIKE_A_TIME = re.compile(r"(^|_)(date|datum|data|day|dt|time|timestamp|ts|epoch|at|on|created|updated|modified)($|_)")
LIKE_A_COORDINATE = re.compile(r"(^|_)(lat|latitude|lon|lng|long|longitude)$")


def snake_case(text: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", text)).replace("%", " pct")
    return re.sub(r"[\W_]+", "_", spaced.lower()).strip("_")
