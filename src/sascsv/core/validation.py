"""Checks settings against a typed model, and lists every error in plain words."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import cache
from itertools import takewhile
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from sascsv.core.errors import SasCsvError, choices

Model = TypeVar("Model")

_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)  # each takes 10 ms to build
_UNKNOWN = ("extra_forbidden", "unexpected_keyword_argument")
_UNION_MEMBER = re.compile(r"str|int|(list|dict|literal|function-\w+|constrained-\w+)\[.*\]")
_CAUSES = {
    "missing": "this key is required.",
    "int": "write a whole number here.",
    "int_from_float": "write a whole number here.",
    "float": "write a number here, with a point before any decimals.",
    "bool": "write true or false here.",
    "string": "write one value here. If it starts with a bracket or a brace, put it in quotes.",
    "list": "write a list here, as in [A, B].",
    "tuple": "write a list here, as in [-365, 0].",
    "literal_error": "write one of {expected} here.",
    "greater_than_equal": "this must be at least {ge}.",
    "greater_than": "this must be more than {gt}.",
    "less_than_equal": "this must be at most {le}.",
    "too_short": "this needs at least {min_length} value(s).",
    "too_long": "this takes at most {max_length} value(s).",
} | dict.fromkeys(["dict", "model", "dataclass"], "write names with values here, as in {{A: B}}.")


def validated(model: type[Model], settings: Any, where: Sequence[str] = ()) -> Model:
    """Validates the settings as `model`, and raises an error that lists every problem.

    `where` is the path of keys that leads to the settings.
    """
    adapter: TypeAdapter[Model] = _adapter(model)
    try:
        return adapter.validate_python(settings)
    except ValidationError as error:
        errors: dict[str, str] = {}
        for failure in error.errors():
            *parents, key = failure["loc"] or ("",)
            cause = failure["msg"].removeprefix("Value error, ").rstrip(".") + "."
            if failure["type"] in _UNKNOWN:
                known = _keys_at(adapter.json_schema(), parents)
                cause = f"there is no such key.{choices(str(key), known)}"
            elif plain := _CAUSES.get(
                failure["type"].removesuffix("_parsing").removesuffix("_type")
            ):
                cause = plain.format(**failure.get("ctx", {}))
            # A union of types fails once for each, under the type's name.
            keys = takewhile(lambda key: not _UNION_MEMBER.fullmatch(str(key)), failure["loc"])
            path = ".".join(map(str, (*where, *keys)))
            errors.setdefault(path, f"{path}: {cause}" if path else cause)
        raise SasCsvError("\n".join(errors.values())) from None


def _keys_at(schema: dict[str, Any], path: Sequence[str | int]) -> list[str]:
    def resolved(node: Any) -> Any:
        node = node.get("anyOf", [node])[0]
        return schema["$defs"][node["$ref"].rpartition("/")[2]] if "$ref" in node else node

    node = resolved(schema)
    for key in path:
        inner = node.get("properties", {}).get(key) or node.get("additionalProperties")
        node = resolved(inner or node.get("items", {}))
    return list(node.get("properties", {}))
