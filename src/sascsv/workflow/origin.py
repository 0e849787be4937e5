"""Finds the config that a Snakefile was given.

Its files are read again as text, because Snakemake reads a code such as 0123 as the number 83.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from sascsv.core.errors import SasCsvError
from sascsv.study.config.model import Origin
from sascsv.study.config.yaml_text import read_yaml


def origin_of(
    named: Sequence[Path],
    loaded: Mapping[Path, Mapping[str, Any]],
    overrides: Mapping[str, Any],
    of_module: Mapping[str, Any] | None,
    prefix: object,
) -> Origin:
    """Returns the origin of the config that Snakemake has loaded.

    Files are `named` on the command line, and `loaded` from there or by `configfile:`.
    """
    if prefix:
        raise SasCsvError("a module's `prefix` is not supported. Give its config an `output`.")
    if of_module is None:
        # A file without `input` holds the user's own settings.
        ours = [path for path, parsed in loaded.items() if "input" in parsed]
        return Origin(tuple(named or ours), overrides)
    for path, parsed in loaded.items():
        if parsed == of_module:
            return Origin((path,))
    settings = dict(of_module)
    for path, parsed in loaded.items():
        for part, typed in _parts(parsed, read_yaml(path)):
            settings = _as_typed(settings, part, typed)
    return Origin((), settings, uses_default=False)


def _parts(parsed: Any, typed: Any) -> Iterator[tuple[Any, Any]]:
    """Yields each mapping that a module may have been given, as parsed and as typed."""
    if isinstance(parsed, Mapping) and isinstance(typed, Mapping):
        yield parsed, typed
        for key in parsed.keys() & typed.keys():
            yield from _parts(parsed[key], typed[key])


def _as_typed(value: Any, parsed: Any, typed: Any) -> Any:
    if value == parsed:
        return typed
    if all(isinstance(each, Mapping) for each in (value, parsed, typed)):
        shared = value.keys() & parsed.keys() & typed.keys()
        return {**value, **{key: _as_typed(value[key], parsed[key], typed[key]) for key in shared}}
    return value
