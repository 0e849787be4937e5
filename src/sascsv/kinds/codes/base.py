"""What the kinds that look for codes share: codes, and the values that they match."""

from __future__ import annotations

import math
import re
from dataclasses import replace
from datetime import date, datetime, time
from typing import Literal

from pydantic import field_validator, model_validator

from sascsv.core.errors import SasCsvError
from sascsv.core.settings import Names
from sascsv.engine.code_lists.as_table import rows_of, table_of
from sascsv.engine.code_lists.patterns import Pattern, Range, Wildcard
from sascsv.engine.code_lists.read import CodeList
from sascsv.engine.run.context import Context
from sascsv.engine.run.scope import Scope
from sascsv.engine.tables.casts import SQL_TYPES
from sascsv.engine.tables.relation import listed
from sascsv.kinds.partitioned import PartitionedQuery

Place = Literal["whole", "start", "end", "anywhere"]

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)")
_PARSERS = {
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
    "time": time.fromisoformat,
}


class CodeQuery(PartitionedQuery):
    values: Names | None = None
    """The codes to look for."""
    codes: str | None = None
    """The name of a code list, in place of `values`."""
    ignore_case: bool = False
    """Match letters in either case."""
    patterns: bool | None = None
    """For `values`: whether they hold patterns, as a code list may."""

    @model_validator(mode="after")
    def _one_origin(self) -> CodeQuery:
        if (self.values is None) == (self.codes is None):
            raise ValueError("give either values or codes")
        if self.codes and self.patterns is not None:
            raise ValueError(f"patterns belongs under codes.{self.codes}")
        return self

    @field_validator("codes", mode="before")
    @classmethod
    def _is_a_name(cls, value: object) -> object:
        if isinstance(value, list):
            raise ValueError("this names a code list. For the codes themselves, use values")
        return value

    def code_lists(self) -> list[str]:
        return [self.codes] if self.codes else []

    def code_list(self, scope: Scope) -> CodeList:
        if self.codes:
            return scope.codes[self.codes]
        return CodeList(values=self.values, patterns=self.patterns)

    def read_codes(self, scope: Scope) -> list[str]:
        code_list = self.code_list(scope)
        try:
            return code_list.read()
        except SasCsvError as error:
            raise SasCsvError(
                f"{f'codes.{self.codes}' if self.codes else 'values'}: {error}"
            ) from None

    def note_unmatched(self, context: Context) -> None:
        """Records the codes that matched nothing, once the hits of all datasets are known."""
        codes = self.read_codes(context.scope)
        found = {code for by_code in context.notes["hits"].values() for code in by_code}
        found.update(context.notes.pop("codes_found", []))
        unmatched = [code for code in codes if code not in found]
        context.notes |= {"codes": len(codes), "unmatched_codes": unmatched}

    def patterns_among(self, context: Context, codes: list[str]) -> dict[str, Pattern]:
        code_list = self.code_list(context.scope)
        return {code: pattern for code in codes if (pattern := code_list.pattern_of(code))}

    def is_literal(self, context: Context) -> bool:
        return not (self.ignore_case or self.code_list(context.scope).ignore_dots)

    def normalised(self, context: Context, text: str) -> str:
        if self.code_list(context.scope).ignore_dots:
            text = f"replace({text}, '.', '')"
        return f"upper({text})" if self.ignore_case else text

    def as_values(self, context: Context, codes: list[str], held_as: str) -> str:
        """Returns a SELECT of each `code`, and of that code as a `value` of type `held_as`."""
        values = [f"code::{SQL_TYPES[held_as]}"]
        if held_as == "number" and self.code_list(context.scope).ignore_dots:
            values.append("replace(code, '.', '')::DOUBLE")
        return f"SELECT unnest([{listed(values)}]) AS value, code FROM {table_of(codes)}"

    def matches(self, context: Context, codes: list[str], values: str, place: Place) -> str:
        """Returns a SELECT of each `value` in the table `values` with each `code` it matches.

        Columns of codes hold few distinct values, so the list's length hardly affects the cost.
        """
        patterns, text = self.patterns_among(context, codes), self.normalised(context, "value")
        plain = table_of([code for code in codes if code not in patterns])
        keys = f"SELECT code, {self.normalised(context, 'code')} AS key FROM {plain}"
        selects = [_found(context, keys, values, text, place)]
        if wildcards := {c: p for c, p in patterns.items() if isinstance(p, Wildcard)}:
            selects.append(self._wildcard_matches(context, wildcards, values, place))
        if ranges := {c: p for c, p in patterns.items() if isinstance(p, Range)}:
            selects.append(self._range_matches(context, ranges, values, place))
        return "\nUNION\n".join(f"({select})" for select in selects)

    def refuse_doubt_about_dots(
        self, context: Context, codes: list[str], values: str, place: Place
    ) -> None:
        """Raises if a pattern's dot alone keeps it from matching one of the `values`.

        E11.x would otherwise find E11 and silently miss E119.
        """
        patterns = self.patterns_among(context, codes).items()
        dotted = {c: p for c, p in patterns if isinstance(p, Wildcard) and "." in p.stem}
        if not dotted or self.code_list(context.scope).ignore_dots is not None:
            return
        if context.checking:
            return
        without_dots = f"FROM {values} WHERE NOT contains(value, '.')"
        values = context.define("dotless", without_dots, keep=True)
        dotless = {code: replace(p, stem=p.stem.replace(".", "")) for code, p in dotted.items()}
        loose, strict = (
            self._wildcard_matches(context, w, values, place) for w in (dotless, dotted)
        )
        [(code,)] = context.fetch(f"SELECT min(code) FROM (({loose}) EXCEPT ({strict}))")
        if code:
            remedy = (
                f"Under codes.{self.codes}, add one of\n"
                "  ignore_dots: true    # E11.x matches E119\n"
                "  ignore_dots: false   # a dot must be in the data too"
                if self.codes
                else "Write it without the dot, or use a code list and set its ignore_dots."
            )
            raise SasCsvError(
                f"the pattern {code} has a dot, so it misses codes in the data that have none. "
                + remedy
            )

    def _wildcard_matches(
        self, context: Context, wildcards: dict[str, Wildcard], values: str, place: Place
    ) -> str:
        before, after = "%" * (place in ("end", "anywhere")), "%" * (place in ("start", "anywhere"))
        rows = [
            [code, wildcard.start, before + like + after]
            for code, wildcard in wildcards.items()
            for like in wildcard.likes()
        ]
        start, like, text = (self.normalised(context, s) for s in ("item[2]", "item[3]", "value"))
        keys = f"SELECT item[1] AS code, {start} AS key, {like} AS pattern FROM {rows_of(rows)}"
        test = f"{text} LIKE pattern ESCAPE '\\'"
        return _found(context, keys, values, text, "anywhere" if before else "start", test)

    def _range_matches(
        self, context: Context, ranges: dict[str, Range], values: str, place: Place
    ) -> str:
        if place not in ("whole", "start"):
            raise SasCsvError(f"a range, such as {min(ranges)}, needs `at: start`.")
        rows = [[c, r.start, r.low, r.high] for c, r in ranges.items()]
        start, low, high = (self.normalised(context, f"item[{place}]") for place in (2, 3, 4))
        keys = f"SELECT item[1] AS code, {start} AS key, {low} AS low, {high} AS high"
        text = self.normalised(context, "replace(value, '.', '')")
        test = f"left({text}, length(low)) >= low AND left({text}, length(high)) <= high"
        return _found(context, f"{keys} FROM {rows_of(rows)}", values, text, "start", test)


def _found(
    context: Context, keys: str, values: str, text: str, place: Place, test: str = "true"
) -> str:
    """Returns a SELECT of each `value` whose `text` has a `key` at `place` and passes `test`."""
    keys = context.define_once("keys", keys)
    if place in ("whole", "anywhere"):
        found = f"key = {text}" if place == "whole" else f"contains({text}, key)"
        return f"SELECT value, code FROM {values} JOIN {keys} ON {found} WHERE {test}"
    cut = f"{'left' if place == 'start' else 'right'}({text}, n)"
    lengths = f"(SELECT DISTINCT length(key) AS n FROM {keys})"
    return (
        f"SELECT value, code FROM (SELECT value, n, {cut} AS cut FROM {values}, {lengths})\n"
        f"JOIN {keys} ON key = cut AND length(key) = n WHERE {test}"
    )


def fitting(codes: list[str], held_as: str) -> list[str]:
    """Returns the codes that can be values of this type."""
    return [code for code in codes if _fits(code, held_as)]


def _fits(code: str, held_as: str) -> bool:
    if held_as == "text":
        return True
    if held_as == "number":
        # Past 2^53, a neighbouring id would match too.
        return bool(_NUMBER.fullmatch(code)) and math.fabs(float(code)) < 2**53
    try:
        _PARSERS[held_as](code)
    except ValueError:
        return False
    return not code.isdecimal()
