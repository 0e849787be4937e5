"""IF statements that compare variables with constants, and set variables to constants."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from sascsv.core.value_labels import Key
from sascsv.formats.programs.statements import Statement

_OPERATORS = {"=": "EQ", "^=": "NE", "~=": "NE", "¬=": "NE", "<": "LT", "<=": "LE", ">": "GT"}
_OPERATORS |= {">=": "GE"} | {word: word for word in ("EQ", "NE", "LT", "LE", "GT", "GE")}
_MIRRORED = {"LT": "GT", "LE": "GE", "GT": "LT", "GE": "LE"}
_NOT = ("NOT", "^", "~", "¬")

# Reads the name of a variable that has a value by now. Returns it, and its length if it is text.
FindVariable = Callable[[Statement], tuple[str, int | None]]


@dataclass(frozen=True)
class Comparison:
    variable: str
    operator: str  # EQ, NE, LT, LE, GT or GE
    constant: Key


@dataclass(frozen=True)
class Combination:
    operator: str  # AND, OR, or NOT, which is true unless all parts are
    parts: Sequence[Test]


@dataclass(frozen=True)
class Assignment:
    variable: str
    constant: Key


@dataclass
class Branch:
    test: Test
    then: list[Recode]
    otherwise: list[Recode]


@dataclass(frozen=True)
class Block:
    parts: Sequence[Recode]


Test = Comparison | Combination
Recode = Assignment | Branch | Block


class RecodeParser:
    def __init__(self, find: FindVariable, following: Iterator[Statement]) -> None:
        """`following` yields the program's next statements, of which a DO block takes some."""
        self._find, self._following = find, following

    @staticmethod
    def starts_one(statement: Statement) -> bool:
        return statement.peek().word in ("IF", "ELSE", "DO") or statement.peek(1).word == "="

    def add(self, statement: Statement, recodes: list[Recode]) -> None:
        """Adds the statement to those before it, of which the last may own an ELSE."""
        if statement.take("ELSE"):
            last = recodes[-1] if recodes else None
            while isinstance(last, Branch) and last.otherwise:
                last = last.otherwise[-1]
            if not isinstance(last, Branch):
                raise statement.error("this ELSE follows no IF")
            last.otherwise = self._action(statement)
        else:
            recodes += self._action(statement)

    def _action(self, statement: Statement) -> list[Recode]:
        if statement.peek(1).word == "=":
            name, length = self._find(statement)
            statement.expect("=")
            constant = self._constant(statement, length)
            if statement or (length is not None and len(str(constant).encode()) > length):
                raise statement.error("sascsv can set a variable only to a constant that fits it")
            return [Assignment(name, constant)]
        if statement.take("IF"):
            test = self._any(statement)
            if not statement.take("THEN") or statement.peek().word == "IF":
                raise statement.error("sascsv understands only IF ... THEN variable = constant")
            return [Branch(test, self._action(statement), [])]
        if statement.peek().word == "DO" and not statement.peek(1).text:
            block: list[Recode] = []
            for inner in self._following:
                if inner.take("END"):
                    return [Block(block)]
                self.add(inner, block)
            raise statement.error("this DO has no END")
        raise statement.error(
            f"sascsv does not understand {statement.peek().text[:40]!r} here. A condition may only "
            "set variables to constants"
        )

    def _any(self, statement: Statement) -> Test:
        parts = [self._all(statement)]
        while statement.take("OR", "|", "!"):
            parts.append(self._all(statement))
        return Combination("OR", parts)

    def _all(self, statement: Statement) -> Test:
        parts = [self._test(statement)]
        while statement.take("AND", "&"):
            parts.append(self._test(statement))
        return Combination("AND", parts)

    def _test(self, statement: Statement) -> Test:
        if statement.take(*_NOT):
            if statement.peek().word != "(":  # in SAS, NOT X = 1 means (NOT X) = 1
                raise statement.unexpected("a bracket after NOT")
            return Combination("NOT", [self._test(statement)])
        if statement.take("("):
            test = self._any(statement)
            statement.expect(")")
            return test
        parts: list[Test] = []
        if not statement.is_at_name():  # as in 1 <= X <= 5
            constant, operator = statement.number(), self._operator(statement)
            name, length = self._find(statement)
            if length is not None:
                raise statement.error("this compares a text with a number")
            parts.append(Comparison(name, _MIRRORED.get(operator, operator), constant))
        else:
            name, length = self._find(statement)
        if not parts or statement.peek().word in _OPERATORS:
            parts.append(self._comparison(statement, name, length))
        return Combination("AND", parts)

    def _comparison(self, statement: Statement, name: str, length: int | None) -> Test:
        is_negated = statement.take(*_NOT)
        if not statement.take("IN"):
            if is_negated:
                raise statement.unexpected("IN")
            return Comparison(name, self._operator(statement), self._constant(statement, length))
        statement.expect("(")
        parts = []
        while not statement.take(")"):
            parts.append(Comparison(name, "EQ", self._constant(statement, length)))
            statement.take(",")
        found = Combination("OR", parts)
        return Combination("NOT", [found]) if is_negated else found

    def _operator(self, statement: Statement) -> str:
        if not (operator := statement.take(*_OPERATORS)):
            raise statement.unexpected("a comparison, such as = or IN")
        return _OPERATORS[operator]

    def _constant(self, statement: Statement, length: int | None) -> Key:
        if length is None:
            return statement.number()
        if "\ufffd" in statement.peek().text:
            raise statement.error("this text is not valid in the program's encoding")
        return statement.text().rstrip(" ")


def variables_in(part: Recode | Test) -> Iterator[str]:
    if isinstance(part, Comparison | Assignment):
        yield part.variable
    elif isinstance(part, Branch):
        for inner in (part.test, *part.then, *part.otherwise):
            yield from variables_in(inner)
    else:
        for inner in part.parts:
            yield from variables_in(inner)
