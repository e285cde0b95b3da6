"""What every table of settings has in common."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from appendload import times
from appendload.text import shown, suggestion


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", serialize_by_alias=True, hide_input_in_errors=True)

    @classmethod
    def setting_names(cls) -> list[str]:
        """As the config spells them."""
        return [field.alias or name for name, field in cls.model_fields.items()]

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown(cls, given: Any) -> Any:
        if isinstance(given, dict):
            refuse_unknown(given, cls.setting_names())
        return given


def refuse_unknown(given: dict[str, Any], known: list[str]) -> None:
    for name in given:
        if name not in known:
            raise ValueError(f"unknown setting {shown(name)}. {suggestion(name, known)}")


def _duration(text: str) -> str:
    times.duration(text)
    return text


def _regex(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"is not a regular expression: {error}") from None
    return text


def is_name(text: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,62}", text))


def check_name(text: str) -> str:
    if not is_name(text):
        raise ValueError("a name starts with a letter, and has up to 63 letters, digits, _ or -")
    return text


def _from_environment(text: str) -> str:
    if not re.fullmatch(r"\$\{\w+(:-)?\}", text):
        raise ValueError('must come from the environment, as in "${NAME}"')
    return text


Secret = Annotated[str, AfterValidator(_from_environment)]
Texts = Annotated[tuple[str, ...], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)]
Count = Annotated[int, Field(ge=0, strict=True)]
Percent = Annotated[str, Field(pattern=r"^(100|[0-9]{1,2}(\.[0-9]+)?)%$")]
Duration = Annotated[str, AfterValidator(_duration)]
Regex = Annotated[str, AfterValidator(_regex)]
Name = Annotated[str, AfterValidator(check_name)]
