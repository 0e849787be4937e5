"""Which codes occur together in one basket, such as a person's claims."""

from __future__ import annotations

from typing import ClassVar

from pydantic import Field

from sascsv.errors import SasCsvError
from sascsv.queries.disclosure.mining import association_tests
from sascsv.queries.engine.context import Context
from sascsv.queries.engine.database import quoted
from sascsv.queries.mining.base import MiningQuery, text_of
from sascsv.queries.tables.relation import Relation, Result, listed
from sascsv.settings import Names

_ORDER = ("lift DESC", "baskets DESC", "confidence DESC", "antecedent", "consequent")


class Associations(MiningQuery):
    cuts_rows: ClassVar[bool] = True

    columns: Names = Field(min_length=1)
    """The columns that hold codes. A code is the same in any of them."""
    by: Names = Field(default_factory=list)
    """The columns that make a basket; the study's `person` by default."""
    prefix: int | None = Field(default=None, ge=1)
    """Cuts each code to this many characters, such as 3 for ICD categories."""
    min_support: float = Field(default=0.01, ge=0, le=1)
    """The least share of baskets that must hold both codes."""
    min_confidence: float = Field(default=0, ge=0, le=1)
    """The least share of the first code's baskets that must hold the second."""

    @property
    def uses_person(self) -> bool:
        return True

    def build(self, context: Context) -> Result:
        source = self.source(context)
        person = self.person_in(context, source)
        keys = [quoted(column.name) for column in source.find(self.by)]
        self.refuse_absent(context, source, source.find(self.by))
        if not (keys := keys or ([person] if person else [])):
            raise SasCsvError(
                "name the columns that make a basket in `by`, such as the person's id."
            )
        # People need counting apart only where a basket is something else.
        person = person if self.threshold and keys != [person] else None
        baskets, items = self._baskets(context, source, keys, person)
        rules = context.define(
            "rules", self._rules(context, baskets, items, keys, person), keep=True
        )
        if not context.checking:
            from sascsv.queries.mining.associations.figure import MOST_RULES, draw_rules

            # A pair has one lift, so the figure gives it once, in its more confident direction.
            pair = "least(antecedent, consequent), greatest(antecedent, consequent)"
            strongest = context.fetch(
                f"SELECT antecedent, consequent, support, confidence, lift FROM {rules} QUALIFY "
                f"row_number() OVER (PARTITION BY {pair} ORDER BY {listed(_ORDER)}) = 1 "
                f"ORDER BY {listed(_ORDER)} LIMIT {MOST_RULES}"
            )
            draw_rules(context.beside(".svg"), strongest)
        return Result(f"FROM {rules}", order=_ORDER)

    def _baskets(
        self, context: Context, source: Relation, keys: list[str], person: str | None
    ) -> tuple[str, str]:
        """All baskets, with or without codes, and the distinct codes of each."""
        named = listed(f"{key} AS key{i}" for i, key in enumerate(keys))
        rows = f"FROM {source.view} WHERE " + " AND ".join(f"{key} IS NOT NULL" for key in keys)
        codes = listed(text_of(source, column) for column in source.find(self.columns))
        code = f"left(code, {self.prefix})" if self.prefix else "code"
        owner = f"min({person})" if person else "NULL"
        baskets = f"SELECT {named}, {owner} AS person {rows} GROUP BY {listed(keys)}"
        items = (
            f"SELECT DISTINCT * REPLACE ({code} AS code)\n"
            f"FROM (SELECT {named}, unnest([{codes}]) AS code {rows}) WHERE code IS NOT NULL"
        )
        return context.define("baskets", baskets, True), context.define("items", items, True)

    def _rules(
        self, context: Context, baskets: str, items: str, keys: list[str], person: str | None
    ) -> str:
        key = listed(f"key{i}" for i in range(len(keys)))
        counts = "count(*) AS n" + (", count(DISTINCT person) AS people" if person else "")
        if person:
            items = context.define("owned", f"FROM {items} JOIN {baskets} USING ({key})")
        total = context.define("total", f"SELECT {counts} FROM {baskets}", keep=True)
        often = f"HAVING n >= {self.threshold} AND n / (SELECT n FROM {total}) >= "
        often += f"'{self.min_support!r}'::DOUBLE"
        codes = context.define(
            "codes", f"SELECT code, {counts} FROM {items} GROUP BY code {often}", keep=True
        )
        # No pair is commoner than its codes, so rare codes are dropped before the costly join.
        common = context.define("common", f"FROM {items} SEMI JOIN {codes} USING (code)")
        pairs = context.define(
            "pairs",
            f"SELECT l.code AS one, r.code AS two, {counts.replace('person', 'l.person')}\n"
            f"FROM {common} AS l JOIN {common} AS r USING ({key})\n"
            f"WHERE l.code < r.code GROUP BY one, two {often}",
            keep=True,
        )
        safe = association_tests(context, self.threshold, baskets, bool(person))
        return (
            "SELECT a.code AS antecedent, b.code AS consequent, ab.n AS baskets,\n"
            "ab.n / t.n AS support, ab.n / a.n AS confidence,\n"
            "(ab.n::DOUBLE * t.n) / (a.n::DOUBLE * b.n) AS lift\n"
            f"FROM (FROM {pairs} UNION ALL SELECT * REPLACE (two AS one, one AS two) FROM {pairs})"
            f" AS ab\nJOIN {codes} AS a ON a.code = one JOIN {codes} AS b ON b.code = two, "
            f"{total} AS t\nWHERE ab.n / a.n >= '{self.min_confidence!r}'::DOUBLE"
            + "".join(f"\nAND {test}" for test in safe)
        )


KIND = Associations
