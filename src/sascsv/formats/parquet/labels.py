"""The footer entries from which R's arrow package and pandas take a table's labels."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence

from sascsv.core.columns import Column
from sascsv.core.value_labels import Key

_NEEDS_ESCAPE = re.compile(rb"""[^!-~]|["'\\?]""")


def label_entries(columns: Sequence[Column], label: str) -> dict[bytes, bytes]:
    labels = {column.name: column.label for column in columns if column.label}
    codes = {column.name: own for column in columns if (own := _labelled_codes(column))}
    if not (label or labels or codes):
        return {}
    described = {c.name: _attributes(c, codes.get(c.name, {})) for c in columns}
    for_r = _list(
        {
            "columns": _list(
                {name: _list({"attributes": own}) for name, own in described.items() if own}
            )
        }
    )
    for_pandas: dict[str, object] = {"label": label, "column_labels": labels}
    values = {c.name: c.value_labels.to_json().get("value_labels") for c in columns}
    for_pandas |= {"value_labels": {name: own for name, own in values.items() if own}}
    return {
        b"r": "\n".join(["A", "2", "263170", "131840", *for_r, ""]).encode(),
        b"PANDAS_ATTRS": json.dumps(for_pandas).encode(),
    }


def _labelled_codes(column: Column) -> dict[Key, str]:
    """Returns the labels of single values, since R has no labels for ranges or for dates."""
    kind = {"number": float, "text": str}.get(column.type, type(None))
    return {key: text for key, text in column.value_labels.singles.items() if isinstance(key, kind)}


def _attributes(column: Column, codes: dict[Key, str]) -> list[str]:
    attributes = {"label": _strings([column.label])} if column.label else {}
    if codes:
        is_text, names = column.type == "text", _names(list(codes.values()))
        keys = list(map(str, codes))
        values = ["528", *_strings(keys)[1:]] if is_text else ["526", str(len(keys)), *keys]
        attributes["labels"] = [*values, *names]
        classes = ["haven_labelled", "vctrs_vctr", "character" if is_text else "double"]
        attributes["class"] = _strings(classes)
    return _list(attributes) if attributes else []


# The rest writes R's ASCII serialisation, version 2: a token on each line, and each object after
# a number that gives its type, and says whether attributes follow.


def _list(items: Mapping[str, list[str]]) -> list[str]:
    tokens = (token for item in items.values() for token in item)
    return ["531", str(len(items)), *tokens, *_names(list(items))]


def _names(names: Sequence[str]) -> list[str]:
    return ["1026", "1", *_string("names"), *_strings(names), "254"]


def _strings(texts: Sequence[str]) -> list[str]:
    return ["16", str(len(texts)), *(token for text in texts for token in _string(text))]


def _string(text: str) -> Iterator[str]:
    data = text.replace("\0", " ").encode(errors="replace")
    escaped = _NEEDS_ESCAPE.sub(lambda byte: b"\\%03o" % ord(byte[0]), data)
    yield from ("32777", str(len(data)), escaped.decode())
