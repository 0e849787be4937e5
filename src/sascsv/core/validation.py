"""Checks settings against a typed model, and lists every error in plain words."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from sascsv.core.errors import SasCsvError, nearest

Model = TypeVar("Model")

_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)  # each takes 10 ms to build
_UNKNOWN = ("extra_forbidden", "unexpected_keyword_argument")


def validated(model: type[Model], settings: Any, where: Sequence[str] = ()) -> Model:
    """Validates the settings as `model`, and raises an error that lists every problem.

    `where` is the path of keys that leads to the settings.
    """
    adapter: TypeAdapter[Model] = _adapter(model)
    try:
        return adapter.validate_python(settings)
    except ValidationError as error:
        errors = []
        for failure in error.errors():
            *parents, key = failure["loc"] or ("",)
            cause = failure["msg"].removeprefix("Value error, ").rstrip(".") + "."
            if failure["type"] in _UNKNOWN:
                known = _keys_at(adapter.json_schema(), parents)
                cause = f"there is no such key.{nearest(str(key), known)}"
            elif failure["type"] == "missing":
                cause = "this key is required."
            path = ".".join(str(part) for part in (*where, *failure["loc"]))
            errors.append(f"{path}: {cause}" if path else cause)
        raise SasCsvError("\n".join(errors)) from None


def _keys_at(schema: dict[str, Any], path: Sequence[str | int]) -> list[str]:
    def resolved(node: Any) -> Any:
        node = node.get("anyOf", [node])[0]
        return schema["$defs"][node["$ref"].rpartition("/")[2]] if "$ref" in node else node

    node = resolved(schema)
    for key in path:
        inner = node.get("properties", {}).get(key) or node.get("additionalProperties")
        node = resolved(inner or node.get("items", {}))
    return list(node.get("properties", {}))
