"""YAML in which every scalar stays the text that was typed: 0042, 250.00 and NO are codes."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import yaml

from sascsv.core.errors import SasCsvError, error_context, wrap_os_errors

MAX_BYTES = 2**22
MAX_DEPTH = 32
MAX_VALUES = 1_000_000

_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_NO_VALUE = ("", "~", "null")


def read_yaml(path: Path) -> dict[str, Any]:
    with error_context(path), wrap_os_errors("read", path):
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise SasCsvError(f"a config may take at most {MAX_BYTES:,} bytes. Put codes in files.")
        try:
            _check_depth(data)
            root = yaml.compose(data, _Loader)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise SasCsvError(
                f"line {line} is not valid YAML: {error.problem}. Indent with spaces, and put "
                "patterns, and text with : or #, in quotes."
            ) from None
        except yaml.YAMLError:
            raise SasCsvError("it is not UTF-8 text. Save it as UTF-8.") from None
        settings = _Builder(data).build(root, 0) if root else {}
        if not isinstance(settings, dict):
            raise SasCsvError("it must hold lines of the form key: value.")
        return settings


def _check_depth(data: bytes) -> None:
    """Raises if the YAML is nested too deeply.

    It checks the flat stream of events, before anything recurses.
    """
    depth = 0
    for event in yaml.parse(data, _Loader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise SasCsvError(f"it is nested more than {MAX_DEPTH} deep.")


class _Builder:
    def __init__(self, text: bytes) -> None:
        self._text, self._values = text, 0

    def _count(self, depth: int) -> None:
        self._values += 1
        if self._values > MAX_VALUES or depth > MAX_DEPTH:
            raise SasCsvError(
                f"its aliases expand past {MAX_VALUES:,} values or {MAX_DEPTH} levels."
            )

    def _count_all(self, node: yaml.Node, depth: int) -> None:
        self._count(depth)
        if isinstance(node, yaml.CollectionNode):
            for item in node.value:
                for child in item if isinstance(item, tuple) else [item]:
                    self._count_all(child, depth + 1)

    def build(self, node: yaml.Node, depth: int) -> Any:
        self._count(depth)
        if isinstance(node, yaml.SequenceNode):
            return [self.build(item, depth + 1) for item in node.value]
        return self._mapping(node, depth + 1) if isinstance(node, yaml.MappingNode) else node.value

    def _mapping(self, node: yaml.MappingNode, depth: int) -> dict[str, Any]:
        inherited: dict[str, Any] = {}
        own: dict[str, Any] = {}
        seen = set()
        for key, value in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                raise SasCsvError(f"line {line}: a key must be plain text.")
            if key.value in seen:
                raise SasCsvError(f"line {line}: the key {key.value!r} appears twice.")
            seen.add(key.value)
            if depth == 1 and key.value == "user":
                # The user's own rules expect numbers and truth values, as Snakemake gives them.
                self._count_all(value, depth)
                try:
                    own["user"] = yaml.safe_load(self._text)["user"]
                except (yaml.YAMLError, ValueError):
                    raise SasCsvError(f"line {line}: `user` is not plain YAML.") from None
                continue
            built = self.build(value, depth)
            # Only a whole section may be empty. Elsewhere this is a slip that would change results.
            if built == "" and not value.style and (depth > 1 or node.flow_style):
                raise SasCsvError(
                    f"line {line}: {key.value!r} has no value. Put a space after each colon, and "
                    "brackets around a list, as in {by: [AGE, SEX]}."
                )
            if key.value == "<<" and isinstance(built, dict):
                inherited = built
            elif built not in _NO_VALUE or value.style:
                own[key.value] = built
        return inherited | own
