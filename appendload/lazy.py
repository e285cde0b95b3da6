"""A value that is worked out when first asked for."""

from contextlib import nullcontext
from functools import cached_property
from typing import Any, TypeVar

Value = TypeVar("Value", covariant=True)


class lazy(cached_property[Value]):
    """In Python 3.11 `cached_property` has one lock for all instances, so one slow store would hold up every feed."""

    def __set_name__(self, owner: type[Any], name: str) -> None:
        super().__set_name__(owner, name)
        self.lock = nullcontext()
