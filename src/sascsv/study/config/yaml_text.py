"""YAML in which every scalar stays the text that was typed: 0042, 250.00 and NO are codes."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import yaml

from sascsv.core.errors import SasCsvError, error_context, wrap_os_errors

MAX_BYTES = 2**22
MAX_DEPTH = 32
MAX_VALUES = 1_000_000

_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_PUT_IN_QUOTES = 'Put double quotes around the whole value, as in where: "DX IN (1, 2)".'
_CODES_WITHOUT_COMMAS = re.compile(r"[\w.*%]*\d[\w.*%]*( +[\w.*%]*\d[\w.*%]*)+")
_TOO_DEEP = f"it is nested more than {MAX_DEPTH} deep."
_NO_VALUE = ("", "~", "null")


def read_yaml(path: Path) -> dict[str, Any]:
    with error_context(path), wrap_os_errors("read", path):
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise SasCsvError(f"a config may take at most {MAX_BYTES:,} bytes. Put codes in files.")
        root = composed(data)
        settings = _Builder(data).build(root, 0) if root else {}
        if not isinstance(settings, dict):
            raise SasCsvError("it must hold lines of the form key: value.")
        return settings


def composed(data: bytes) -> yaml.Node | None:
    try:
        _check_depth(data)
        root: yaml.Node | None = yaml.compose(data, _Loader)
    except yaml.MarkedYAMLError as error:
        if "nest" in (error.problem or ""):  # the parser's own limit
            raise SasCsvError(_TOO_DEEP) from None
        # An open bracket or quote shows only on a later line.
        is_open = error.context_mark and re.search("flow|quoted|simple key", error.context or "")
        mark = error.context_mark if is_open else error.problem_mark
        line = mark.line if mark else 0
        text = "".join(data.decode(errors="replace").splitlines()[line : line + 1])[:2000]
        raise SasCsvError(f"line {line + 1} is not valid YAML. {_advice_for(text)}") from None
    except yaml.YAMLError:
        raise SasCsvError("it is not UTF-8 text. Save it as UTF-8.") from None
    return root


def _advice_for(line: str) -> str:
    bare = re.sub(r""""[^"]*"|'[^']*'""", "''", line)
    for is_likely, advice in (
        ("\t" in line, "Indent with spaces, and not with tabs."),
        (re.search("[\"']", bare.replace("''", "")), "A quote is not closed."),
        (re.search(r"\[.*'' +''", bare), "Put a comma between the values of a list."),
        (re.search(r"[:\[,] +[*%]|\[[*%]", bare), 'Put a pattern in quotes, as in "*_2015".'),
        ("${" in bare, 'Inside brackets or braces, put quotes around a parameter: "${name}".'),
        (bare.count("[") != bare.count("]"), "A bracket is not closed."),
        (bare.count("{") != bare.count("}"), "A brace is not closed."),
        (re.search(r"[({]|: ''.*\S|: .*: |: [>|!&]", bare), _PUT_IN_QUOTES),
    ):
        if is_likely:
            return advice
    return "Give each key a colon and a space, and indent it as far as the keys beside it."


def _check_depth(data: bytes) -> None:
    """Raises if the YAML is nested too deeply.

    It checks the flat stream of events, before anything recurses.
    """
    depth = 0
    for event in yaml.parse(data, _Loader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise SasCsvError(_TOO_DEEP)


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

    def build(self, node: yaml.Node, depth: int, section: str = "") -> Any:
        self._count(depth)
        if isinstance(node, yaml.SequenceNode):
            return [self.build(item, depth + 1) for item in node.value]
        is_mapping = isinstance(node, yaml.MappingNode)
        return self._mapping(node, depth + 1, section) if is_mapping else node.value

    def _mapping(self, node: yaml.Node, depth: int, section: str) -> dict[str, Any]:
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
            _refuse_split_value(
                node, key.value, value, is_code_list=section == "codes" and depth == 2
            )
            if depth == 1 and key.value == "user":
                # The user's own rules expect numbers and truth values, as Snakemake gives them.
                self._count_all(value, depth)
                try:
                    own["user"] = yaml.safe_load(self._text)["user"]
                except (yaml.YAMLError, ValueError):
                    raise SasCsvError(f"line {line}: `user` is not plain YAML.") from None
                continue
            built = self.build(value, depth, section or key.value)
            # Only a whole section may be empty. Elsewhere this is a slip that would change results.
            if built == "" and not value.style and (depth > 1 or _is_in_braces(node)):
                raise SasCsvError(
                    f"line {line}: {key.value!r} has no value. Put a space after each colon, and "
                    "brackets around a list, as in {by: [AGE, SEX]}."
                )
            if key.value == "<<" and isinstance(built, dict):
                inherited = built
            elif built not in _NO_VALUE or value.style:
                own[key.value] = built
        return inherited | own


def _is_in_braces(mapping: yaml.Node) -> bool:
    return isinstance(mapping, yaml.MappingNode) and bool(mapping.flow_style)


def _refuse_split_value(mapping: yaml.Node, key: str, value: yaml.Node, is_code_list: bool) -> None:
    """Raises if a comma has cut an expression in two, or a missing one has joined two codes."""
    items = value.value if isinstance(value, yaml.SequenceNode) else [value]
    for item in (item for item in items if isinstance(item, yaml.ScalarNode) and not item.style):
        start, text = f"line {item.start_mark.line + 1}", item.value
        if _is_in_braces(mapping) and item is value and text.count("(") > text.count(")"):
            raise SasCsvError(f"{start}: inside braces, a comma ends {key}. {_PUT_IN_QUOTES}")
        is_codes = key in ("values", "covered") or (is_code_list and item is not value)
        if is_codes and _CODES_WITHOUT_COMMAS.fullmatch(text):
            raise SasCsvError(
                f"{start}: a comma seems to be missing in this list of codes. Write [A1, B2]. If "
                "one code really has a space in it, put it in quotes."
            )
