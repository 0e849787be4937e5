"""Finds the file and line of a config that an error message is about.

Every such message starts with the path of a key, as in `queries.cohort: steps.Adult: ...`.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import yaml

from sascsv.core.errors import PlacedError, SasCsvError, StorageError
from sascsv.study.config.yaml_text import composed

_VARIANT = re.compile(r"variants\.[\w.-]+: (?=queries\.)")
_QUOTED = re.compile(r"""(?<!\w)['"`]([^'"`]+)['"`]""")
_CAPITALS = re.compile(r"\b[A-Z][A-Z0-9_]+\b")  # as the names of columns usually are


@contextmanager
def with_lines(files: Sequence[Path]) -> Iterator[None]:
    """Puts its file and line before each error that is about a key of these files."""
    try:
        yield
    except SasCsvError as error:
        roots = {}
        for file in reversed(files):  # a later file overrides an earlier one
            with suppress(SasCsvError, OSError):
                roots[file] = composed(file.read_bytes())
        message = "\n".join(_located(line, roots) for line in str(error).split("\n"))
        if message == str(error):
            raise
        raise (StorageError if isinstance(error, StorageError) else PlacedError)(message) from None


def _located(message: str, roots: dict[Path, yaml.Node | None]) -> str:
    for file, root in roots.items():
        plain = message.removeprefix(f"{file}: ")
        if root and (line := _line_of(_VARIANT.sub("", plain, count=1), root)):
            return f"{file}: line {line}: {plain}"
    return message


def _line_of(message: str, root: yaml.Node) -> int | None:
    node, key, rest = root, None, message
    while step := _child_named(node, rest):
        key, node, rest = step
    if key is None:  # it may start with a path that the config names
        found = (own for own in _scalars(root) if message.startswith(f"{own.value}: "))
        return next((own.start_mark.line + 1 for own in found), None)
    named = (own for word in _words(rest) for own in _scalars(node) if _has_word(own.value, word))
    return next(named, key).start_mark.line + 1


def _child_named(node: yaml.Node, path: str) -> tuple[yaml.Node, yaml.Node, str] | None:
    """Returns the key and the value that the path starts with, and the rest of the path."""
    children = []
    if isinstance(node, yaml.MappingNode):
        children = [(str(key.value), key, value) for key, value in node.value]
    elif isinstance(node, yaml.SequenceNode):
        children = [(str(place), item, item) for place, item in enumerate(node.value)]
    for name, key, value in sorted(children, key=lambda child: -len(child[0])):
        if path.startswith((f"{name}.", f"{name}: ")):
            return key, value, path[len(name) + 1 :].lstrip()
    return None


def _words(cause: str) -> list[str]:
    """Returns what the cause's first sentence quotes or names, most likely from the config."""
    sentence = re.split(r"\. ", cause, maxsplit=1)[0]
    return [*_QUOTED.findall(sentence), *_CAPITALS.findall(sentence), sentence.partition(": ")[0]]


def _has_word(text: str, word: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text, re.IGNORECASE))


def _scalars(node: yaml.Node, depth: int = 0) -> Iterator[yaml.Node]:
    if isinstance(node, yaml.ScalarNode):
        yield node
    elif depth < 8:  # an alias may lead back up
        for item in node.value:
            for child in item if isinstance(item, tuple) else [item]:
                yield from _scalars(child, depth + 1)
