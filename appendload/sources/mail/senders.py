"""Whose a message is, and whether that can be believed."""

import re
from collections.abc import Iterator, Mapping, Sequence
from email.message import Message

Trusted = Sequence[str] | Mapping[str, Sequence[str]]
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


def supplier_of(sender: str, trusted: Trusted) -> str | None:
    """None if the sender is not trusted. An address comes before its domain."""
    names = _names(trusted)
    return names.get(sender) or names.get(sender.partition("@")[2])


def domains_of_several_senders(trusted: Trusted) -> list[str]:
    """Empty if all have one name or one domain."""
    names = _names(trusted)
    domains = sorted({entry.rpartition("@")[2] for entry in names})
    return domains if len(domains) > 1 and len(set(names.values())) > 1 else []


def _names(trusted: Trusted) -> dict[str, str]:
    """The name of each address or domain. In a list, each is its own."""
    named = trusted if isinstance(trusted, Mapping) else {entry.lower().lstrip("*@"): [entry] for entry in trusted}
    return {entry.lower().lstrip("*@"): name for name, entries in named.items() for entry in entries}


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
