"""Codes as tables in SQL."""

from __future__ import annotations

import json
from collections.abc import Collection, Sequence

from sascsv.core.columns import Column
from sascsv.engine.code_lists.read import CodeList
from sascsv.engine.database import literal, quoted
from sascsv.engine.tables.relation import listed


def table_of(codes: list[str]) -> str:
    # One JSON literal parses far faster than a list of thousands.
    text = literal(json.dumps(codes, ensure_ascii=False))
    return f"(SELECT unnest(from_json({text}, '[\"VARCHAR\"]')) AS code)"


def rows_of(rows: Sequence[Sequence[str]]) -> str:
    """Returns a subquery that gives each of the rows as a list, in the column `item`."""
    text = literal(json.dumps(rows, ensure_ascii=False))
    return f"(SELECT unnest(from_json({text}, '[[\"VARCHAR\"]]')) AS item)"


def group_column(codes: CodeList) -> Column:
    groups = tuple(dict.fromkeys(entry.group for entry in codes.entries()))
    return Column(codes.group or "", "text", groups=groups, weights=codes.weights())


def may_use_codes(code_list: CodeList, words: Collection[str]) -> bool:
    """Tells whether SQL with these words may need more of a list than groups and systems."""
    is_named = (code_list.column or "code").casefold() in words or "natural" in words
    return is_named or not (code_list.group or code_list.system)


def list_table(code_list: CodeList) -> tuple[str, list[Column]]:
    """Returns a SELECT of a list's codes, groups and systems, and the columns of that SELECT.

    The columns are named after the list's headings.
    """
    entries = code_list.entries()
    code = "replace(item[1], '.', '')" if code_list.ignore_dots else "item[1]"
    fields = {code: Column(code_list.column or "code", "text")}
    if code_list.group:
        fields["item[2]"] = group_column(code_list)
    if code_list.system:
        fields["item[3]"] = Column(code_list.system, "text")
    named = listed(f"{value} AS {quoted(column.name)}" for value, column in fields.items())
    return f"SELECT {named} FROM {rows_of(entries)}", list(fields.values())
