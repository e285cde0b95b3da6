"""Whose a message is, and whether that can be believed."""

import re
from collections.abc import Iterator, Mapping, Sequence
from email.message import Message

_QUOTED_OR_COMMENT = re.compile(r'"(?:[^"\\]|\\.)*"|\((?:[^()\\]|\\.)*\)')
_DOMAIN_OF_METHOD = {"dmarc": ("header.from",), "dkim": ("header.d", "header.i"), "spf": ("smtp.mailfrom",)}


def _without_free_text(header: str) -> str:
    """A sender can put anything in quotes or comments."""
    count = 1
    while count:
        header, count = _QUOTED_OR_COMMENT.subn("", header)
    return header.lower()


def sender_of(headers: Message) -> str | None:
    """None unless it has exactly one. People's programs write lines that `email` refuses, such as `Lee, Ann <a@b>`."""
    lines = _without_free_text(", ".join(map(str, headers.get_all("From", []))))
    addresses = set(re.findall(r"[^\s<>,;:]*@[^\s<>,;:]*", lines))
    return addresses.pop() if len(addresses) == 1 and min(addresses).count("@") == 1 else None


def names_of(trusted: Sequence[str] | Mapping[str, Sequence[str]]) -> Mapping[str, Sequence[str]]:
    """The addresses and domains that each name stands for. In a list, each is its own name."""
    return trusted if isinstance(trusted, Mapping) else {entry.lower().lstrip("*@"): [entry] for entry in trusted}


def supplier_of(sender: str, trusted: Sequence[str] | Mapping[str, Sequence[str]]) -> str | None:
    """None if the sender is not trusted. An address comes before its domain."""
    suppliers = {entry.lower().lstrip("*@"): name for name, entries in names_of(trusted).items() for entry in entries}
    return suppliers.get(sender) or suppliers.get(sender.partition("@")[2])


def _verdicts(header: str) -> Iterator[tuple[str, str, str]]:
    """Each method, its result, and the domain that it is about."""
    for clause in _without_free_text(header).split(";"):
        if pairs := re.findall(r"([\w.-]+)\s*=\s*(\S*)", clause):
            (method, result), properties = pairs[0], dict(reversed(pairs))
            about = (properties[name] for name in _DOMAIN_OF_METHOD.get(method, ()) if name in properties)
            yield method, result, next(about, "").rpartition("@")[2]


def is_authentic(sender: str, headers: Message) -> bool:
    """Whether the receiving server found that the message is from the sender's domain (RFC 8601).

    That server puts its verdict on top. Any below it may have been written by the sender.
    """
    verdicts = list(_verdicts(str(headers.get("Authentication-Results", ""))))
    if any((method, result) == ("dmarc", "fail") for method, result, _ in verdicts):
        return False
    own = sender.partition("@")[2]
    passed = (domain for _, result, domain in verdicts if result == "pass" and domain)
    return any(f".{own}".endswith(f".{domain}") or domain.endswith(f".{own}") for domain in passed)
