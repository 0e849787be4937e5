"""Draws an attrition table as a flow diagram, in SVG."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Sequence
from html import escape

from sascsv.core.checksum import Json
from sascsv.formats.journal.table import one_line
from sascsv.records.guard import SIGNATURE

_BOX, _SIDE_BOX, _GAP, _MARGIN, _LINE, _PADDING = 200, 180, 24, 10, 16, 8
_ARM = _BOX // 2 + 2 * _GAP + _SIDE_BOX + _BOX // 2
_CHARACTER = 7.4  # wide enough for most text at this size

Text = list[tuple[str, bool]]  # lines, and whether each is bold


def flow_diagram(arms: Sequence[Sequence[Json]], footnote: str) -> str:
    """Draws the arms side by side. Each has the same steps, and a label unless it is alone."""
    shapes, top = list[str](), _MARGIN
    every = (line for lines in arms for line in lines if line["rows"] is not None)
    unit = "Excluded" if all(x["people"] in (None, x["rows"]) for x in every) else "Rows excluded"
    for number, lines in enumerate(zip(*arms, strict=True)):
        lefts = range(_MARGIN, _MARGIN + _ARM * len(arms), _ARM)
        if number:
            texts = [_excluded(line, unit) for line in lines]
            height = _height(texts)
            for left, text in zip(lefts, texts, strict=True):
                middle, side = left + _BOX // 2, left + _BOX // 2 + 2 * _GAP
                shapes.append(_arrow(middle, top, 0, height + _GAP))
                shapes.append(_arrow(middle, top + (height + _GAP) // 2, 2 * _GAP, 0))
                shapes += _box(side, top + _GAP // 2, _SIDE_BOX, height, text)
            top += height + _GAP
        texts = [_kept(line, "" if number else line.get("label", "")) for line in lines]
        for left, text in zip(lefts, texts, strict=True):
            shapes += _box(left, top, _BOX, _height(texts), text)
        top += _height(texts)
    width = 2 * _MARGIN + _ARM * max(len(arms), 1) - _BOX // 2
    for line in textwrap.wrap(footnote, int(width / 6)):
        top += _LINE
        shapes.append(f'<text x="{_MARGIN}" y="{top + 4}" font-size="11">{escape(line)}</text>')
    size = f'width="{width}" height="{top + _MARGIN}" viewBox="0 0 {width} {top + _MARGIN}"'
    start = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} role="img" '
        'font-family="Arial, Helvetica, sans-serif" font-size="13">'
    )
    paper = '<rect width="100%" height="100%" fill="#fff"/>'
    return "\n".join([start, f"<!-- {SIGNATURE} -->", paper, *shapes, "</svg>\n"])


def _kept(line: Json, arm: str) -> Text:
    rows, people = line["rows"], line["people"]
    if rows is not None and people not in (None, rows):
        count = f"{people:,} people, {rows:,} rows"
    else:
        count = _count(people if rows is None else rows)
    return [*_wrapped(arm, _BOX, True), *_wrapped(line["text"], _BOX), *_wrapped(count, _BOX, True)]


def _excluded(line: Json, unit: str) -> Text:
    heading = _wrapped(f"{unit}: {_count(line['excluded'])}", _SIDE_BOX, True)
    return [*heading, *_wrapped(f"Not met: {line['text']}", _SIDE_BOX)]


def _count(count: int | None) -> str:
    return "n not shown" if count is None else f"n = {count:,}"


def _wrapped(text: str, width: int, is_bold: bool = False) -> Text:
    lines = textwrap.wrap(one_line(text), int((width - _PADDING) / _CHARACTER))
    return [(line, is_bold) for line in lines]


def _height(texts: Sequence[Text]) -> int:
    return max(map(len, texts)) * _LINE + 2 * _PADDING


def _box(left: int, top: int, width: int, height: int, text: Text) -> Iterator[str]:
    size = f'width="{width}" height="{height}"'
    yield f'<rect x="{left}" y="{top}" {size} fill="none" stroke="#000"/>'
    first = top + (height - len(text) * _LINE) // 2 + _LINE - 4
    for number, (line, is_bold) in enumerate(text):
        style = 'text-anchor="middle"' + ' font-weight="bold"' * is_bold
        place = f'x="{left + width // 2}" y="{first + number * _LINE}"'
        yield f"<text {place} {style}>{escape(line)}</text>"


def _arrow(x: int, y: int, across: int, down: int) -> str:
    head = "l-4 -8h8z" if down else "l-8 -4v8z"
    line = f'<path d="M{x} {y}l{across} {down}" stroke="#000"/>'
    return f'{line}<path d="M{x + across} {y + down}{head}"/>'
