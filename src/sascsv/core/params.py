"""`${name}` in a query stands for a parameter's value, if there is one of that name."""

from __future__ import annotations

import re
from typing import Any

from sascsv.core.errors import SasCsvError

Params = dict[str, str | list[str]]
NAME = re.compile(r"\w+")
_PLACE = re.compile(rf"\$\{{({NAME.pattern})\}}")
_MINUS_PLACE = re.compile(f"-{_PLACE.pattern}")


def filled(settings: Any, params: Params) -> Any:
    """Substitutes the parameters into the settings' keys and values, at any depth."""
    if isinstance(settings, dict):
        return {filled_text(str(key), params): filled(v, params) for key, v in settings.items()}
    if isinstance(settings, list):
        return [filled(item, params) for item in settings]
    if not isinstance(settings, str):
        return settings
    whole = _PLACE.fullmatch(settings)
    return params.get(whole[1], settings) if whole else filled_text(settings, params)


def filled_text(text: str, params: Params) -> str:
    def value(place: re.Match[str]) -> str:
        if isinstance(found := params.get(place[1], place[0]), list):
            raise SasCsvError(f"{place[0]} is a list, so it can stand only for a whole value.")
        return found

    def negated(place: re.Match[str]) -> str:
        """Substitutes a negative parameter that follows a minus sign, as in 1+30.

        SQL would read 1--30 as a 1 followed by a comment.
        """
        is_negative = re.match(r"-[\d.]", str(found := params.get(place[1])))
        return f"+{str(found)[1:]}" if is_negative else place[0]

    return _PLACE.sub(value, _MINUS_PLACE.sub(negated, text))


def params_in(text: str, params: Params) -> Params:
    return {name: params[name] for name in _PLACE.findall(text) if name in params}
