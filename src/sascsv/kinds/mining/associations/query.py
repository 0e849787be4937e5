"""Which codes occur together in one basket, such as a person's claims."""

from __future__ import annotations

from pydantic import Field

from sascsv.core.errors import SasCsvError
from sascsv.core.settings import Names
from sascsv.disclosure.mining import PairCounts
from sascsv.engine.database import quoted
from sascsv.engine.run.context import Context
from sascsv.engine.tables.relation import Relation, Result, listed
from sascsv.kinds.mining.base import MiningQuery, text_of

_ORDER = ("lift DESC", "baskets DESC", "confidence DESC", "antecedent", "consequent")


class Associations(MiningQuery):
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
        context.tables.refuse_absent(source, source.find(self.by))
        if not (keys := keys or ([person] if person else [])):
            raise SasCsvError(
                "name the columns that make a basket in `by`, such as the person's id."
            )
        # People need counting apart only where a basket is something else.
        person = person if self.threshold and keys != [person] else None
        baskets, items = self._baskets(context, source, keys, person)
        rounding = PairCounts(context, baskets, bool(person)) if self.threshold else None
        pairs = self._pairs(context, baskets, items, keys, person, rounding)
        rules = context.define("rules", self._rules(pairs), keep=True)
        if not context.checking:
            from sascsv.kinds.mining.associations.figure import MOST_RULES, draw_rules

            # A pair has one lift, so the figure gives it once, in its more confident direction.
            pair = "least(antecedent, consequent), greatest(antecedent, consequent)"
            strongest = context.fetch(
                f"SELECT antecedent, consequent, support, confidence, lift FROM {rules} QUALIFY "
                f"row_number() OVER (PARTITION BY {pair} ORDER BY {listed(_ORDER)}) = 1 "
                f"ORDER BY {listed(_ORDER)} LIMIT {MOST_RULES}"
            )
            draw_rules(context.files.beside(".svg"), strongest)
        return Result(f"FROM {rules}", order=_ORDER)

    def _baskets(
        self, context: Context, source: Relation, keys: list[str], person: str | None
    ) -> tuple[str, str]:
        """Defines two tables: all baskets, with or without codes, and their distinct codes."""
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

    def _pairs(
        self,
        context: Context,
        baskets: str,
        items: str,
        keys: list[str],
        person: str | None,
        rounding: PairCounts | None,
    ) -> str:
        """Returns a SELECT of the two-by-two table of each pair that may have enough support."""
        key = listed(f"key{i}" for i in range(len(keys)))
        counts = f"count(*) AS n, count({'DISTINCT person' if person else '*'}) AS people"
        if person:
            items = context.define("owned", f"FROM {items} JOIN {baskets} USING ({key})")
        total = context.define("total", f"SELECT {counts} FROM {baskets}", keep=True)
        margin = f"(FROM {rounding.margin})" if rounding else 0
        often = f"HAVING (n + {margin}) / (SELECT n FROM {total}) >= '{self.min_support!r}'::DOUBLE"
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
        cells = {
            "together": "ab.#",
            "only_one": "a.# - ab.#",
            "only_two": "b.# - ab.#",
            "neither": "t.# - a.# - b.# + ab.#",
        }
        fields = [
            f"{cell.replace('#', count)} AS {name}{suffix}"
            for name, cell in cells.items()
            for count, suffix in (("n", ""), ("people", "_people"))
        ]
        select = (
            f"SELECT one, two, {listed(fields)}\nFROM {pairs} AS ab JOIN {codes} AS a "
            f"ON a.code = one JOIN {codes} AS b ON b.code = two, {total} AS t"
        )
        return rounding.rounded(select, cells) if rounding else select

    def _rules(self, pairs: str) -> str:
        """Derives the rule in each direction from a pair's four counts."""
        turned = "two AS one, one AS two, only_two AS only_one, only_one AS only_two"
        return (
            f"WITH pairs AS ({pairs})\n"
            "SELECT one AS antecedent, two AS consequent, together AS baskets,\n"
            "together / total AS support, together / with_one AS confidence,\n"
            "(together::DOUBLE * total) / (with_one::DOUBLE * with_two) AS lift\n"
            "FROM (SELECT *, together + only_one AS with_one, together + only_two AS with_two,\n"
            "together + only_one + only_two + neither AS total\n"
            f"FROM (FROM pairs UNION ALL SELECT * REPLACE ({turned}) FROM pairs))\n"
            f"WHERE support >= '{self.min_support!r}'::DOUBLE "
            f"AND confidence >= '{self.min_confidence!r}'::DOUBLE"
        )


KIND = Associations
