"""The base of every model that a config file fills."""

from __future__ import annotations

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        defer_build=True,
        serialize_by_alias=True,
    )


# A list of one may be typed without its brackets.
ONE_OR_MORE = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
Names = Annotated[list[str], ONE_OR_MORE]


def as_typed(value: Any) -> Any:
    """Converts numbers and dates to text, since a module's config and --config contain them."""
    if isinstance(value, dict):
        return {str(key): as_typed(item) for key, item in value.items()}
    return list(map(str, value)) if isinstance(value, list | tuple) else str(value)


AS_TYPED = BeforeValidator(as_typed)
Texts = Annotated[list[str], AS_TYPED, ONE_OR_MORE]
