"""A DATA step that reads a text file: its INFILE, its INPUT, and what it says of its variables."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Literal

from sascsv.formats.programs.recodes import Recode, RecodeParser
from sascsv.formats.programs.statements import Statement, as_typed
from sascsv.formats.sas7bdat.display import DisplayFormat
from sascsv.formats.sas7bdat.limits import MAX_COLUMNS, MAX_TEXT

MAX_RECORD = 2**20  # bytes
_NUMBERED = re.compile(r"(.*?)([0-9]{1,9})")
_UNSUPPORTED_INPUT = (
    "sascsv reads one line for each row, and only fields that have a position and a width"
)


@dataclass(frozen=True)
class Field:
    start: int  # counted from 0
    informat: DisplayFormat  # with its width
    line: int  # of the program
    is_lenient: bool = False  # the program says ? or ??, so an invalid value is missing


@dataclass
class Variable:
    name: str
    type: Literal["number", "text"] | None = None
    length: int = 0
    label: str = ""
    format: str = ""
    field: Field | None = None


@dataclass
class DataStep:
    name: str
    line: int
    default_width: Callable[[str], int]  # of an informat, or 0
    label: str = ""
    file: str = ""  # a path, or a name from a FILENAME statement
    options: dict[str, str] = field(default_factory=dict)  # of its INFILE
    variables: dict[str, Variable] = field(default_factory=dict)  # by their names in upper case
    recodes: list[Recode] = field(default_factory=list)
    dropped: set[str] = field(default_factory=set)
    kept: set[str] | None = None
    is_superseded: bool = False  # a later step copies it, and changes no value
    _pointer: int | None = 0  # None once an INPUT has released its line

    @property
    def fields(self) -> list[Field]:
        return [variable.field for variable in self.variables.values() if variable.field]

    @property
    def written(self) -> list[Variable]:
        """Returns the variables that SAS would write. One that only has a label is not."""
        return [
            variable
            for key, variable in self.variables.items()
            if variable.type and key not in self.dropped and key in (self.kept or [key])
        ]

    def copied_as(self, name: str) -> DataStep:
        variables, recodes = deepcopy((self.variables, self.recodes))
        copy = replace(self, name=name, variables=variables, recodes=recodes, is_superseded=False)
        return replace(copy, dropped=set(self.dropped))

    def has_values_of(self, other: DataStep) -> bool:
        names = [[variable.name for variable in step.written] for step in (self, other)]
        return self.recodes == other.recodes and names[0] == names[1]

    def add(self, statement: Statement, following: Iterator[Statement]) -> None:
        if RecodeParser.starts_one(statement):
            RecodeParser(self._read_variable, following).add(statement, self.recodes)
            return
        readers = {"INFILE": self._infile, "INPUT": self._input, "LENGTH": self._length}
        readers |= {"ATTRIB": self._attrib, "LABEL": self._label, "FORMAT": self._format}
        readers |= {"INFORMAT": self._informat, "DROP": self._drop, "KEEP": self._keep}
        readers |= {"RETAIN": self._retain}
        if not (keyword := statement.take(*readers)):
            raise statement.error(
                f"sascsv does not understand the statement {statement.peek().text[:40]!r}, which "
                "may change values. Remove it, and do its work in a query"
            )
        readers[keyword](statement)

    def _variable(self, name: str, statement: Statement) -> Variable:
        if len(self.variables) == MAX_COLUMNS and name.upper() not in self.variables:
            raise statement.error(f"the step has more than the limit, {MAX_COLUMNS:,} variables")
        return self.variables.setdefault(name.upper(), Variable(name))

    def _read_variable(self, statement: Statement) -> tuple[str, int | None]:
        variable = self.variables.get(statement.name().upper())
        if not (variable and variable.field):
            raise statement.error(
                "sascsv can test and set only the variables that an INPUT has read"
            )
        return variable.name, variable.length if variable.type == "text" else None

    def _names(self, statement: Statement) -> Iterator[str]:
        """Reads a list of names, with ranges such as V1-V9 and A--Z, up to its first other word."""
        while statement.is_at_name() and statement.peek(1).word != "=":
            if which := statement.take("_ALL_", "_NUMERIC_", "_CHARACTER_", "_CHAR_"):
                left_out = {"_ALL_": "", "_NUMERIC_": "text"}.get(which, "number")
                yield from [v.name for v in self.variables.values() if v.type != left_out]
                continue
            first = statement.name()
            if statement.take("--"):
                keys, ends = list(self.variables), (first.upper(), statement.name().upper())
                if not set(ends) <= self.variables.keys():
                    raise statement.error("this range names a variable that is not known yet")
                yield from keys[keys.index(ends[0]) : keys.index(ends[1]) + 1]
            elif statement.take(":"):
                yield from [key for key in self.variables if key.startswith(first.upper())]
            elif statement.take("-"):
                yield from _numbered(first, statement.name(), statement)
            else:
                yield first

    def _list(self, statement: Statement) -> list[Variable]:
        if not (found := [self._variable(name, statement) for name in self._names(statement)]):
            raise statement.unexpected("a name")
        return found

    def _infile(self, statement: Statement) -> None:
        if self.file or self.fields:
            raise statement.error("sascsv understands only one INFILE, before the INPUT")
        while statement.take("&"):
            pass
        self.file, self.line = statement.next().text or "?", statement.peek().line
        if statement.take("("):  # a member of a folder or archive
            self.file = statement.next().text
            statement.expect(")")
        self.options |= statement.options()

    def _length(self, statement: Statement) -> None:
        while statement:
            if statement.take("DEFAULT"):
                statement.expect("=")
                self._set_length([], statement)
            else:
                self._set_length(self._list(statement), statement)

    def _set_length(self, variables: list[Variable], statement: Statement) -> None:
        kind: Literal["number", "text"] = "text" if statement.take("$") else "number"
        if not re.fullmatch(r"[0-9]{1,5}\.?", statement.peek().word):
            raise statement.unexpected("a length")
        length = int(statement.next().text.rstrip("."))
        for variable in variables:
            self._set_type(variable, kind, length, statement)
            variable.length = length if kind == "number" else variable.length

    def _set_type(
        self, variable: Variable, kind: Literal["number", "text"], length: int, statement: Statement
    ) -> None:
        """As in SAS, the first statement that gives a text its length decides it."""
        if variable.type not in (None, kind):
            raise statement.error(f"{variable.name} is both text and a number")
        if not 1 <= length <= (MAX_TEXT if kind == "text" else 8):
            raise statement.error(f"SAS allows no length of {length} for {variable.name}")
        variable.type, variable.length = kind, variable.length or length

    def _attrib(self, statement: Statement) -> None:
        while statement:
            variables = self._list(statement)
            while statement.peek(1).word == "=":
                key, _ = statement.next().word, statement.next()
                if key == "LENGTH":
                    self._set_length(variables, statement)
                elif key in ("FORMAT", "INFORMAT"):
                    self._set_format(variables, statement, is_informat=key == "INFORMAT")
                elif key == "LABEL":
                    text = self._label_text(statement)
                    for variable in variables:
                        variable.label = text
                elif key == "TRANSCODE":
                    statement.next()
                else:
                    raise statement.error(f"sascsv does not understand the attribute {key}")

    def _label(self, statement: Statement) -> None:
        while statement:
            variable = self._variable(statement.name(), statement)
            statement.expect("=")
            variable.label = self._label_text(statement)

    def _label_text(self, statement: Statement) -> str:
        words: list[str] = []
        while statement.peek().is_text:
            words.append(statement.text())
        if words:
            return "".join(words).strip()
        start = statement.place
        while statement and statement.peek(1).word != "=":
            statement.next()
        return as_typed(statement.tokens[start : statement.place])

    def _format(self, statement: Statement, is_informat: bool = False) -> None:
        while statement:
            variables = self._list(statement)
            if statement:
                self._set_format(variables, statement, is_informat)
            elif not is_informat:
                for variable in variables:
                    variable.format = ""

    def _informat(self, statement: Statement) -> None:
        self._format(statement, is_informat=True)

    def _set_format(
        self, variables: list[Variable], statement: Statement, is_informat: bool
    ) -> None:
        """An informat counts only for a variable's type and length, since INPUT states its own."""
        shown = DisplayFormat.parse(statement.format())
        for variable in variables:
            if not variable.type and shown.name.startswith("$"):
                variable.type, variable.length = "text", min(shown.width, MAX_TEXT)
            variable.type = variable.type or "number"
            if not is_informat:
                name = "$" * (variable.type == "text") + shown.name.lstrip("$")
                variable.format = str(shown._replace(name=name))

    def _retain(self, statement: Statement) -> None:
        """Without values, RETAIN only orders the variables, since every row reads them anew."""
        self._list(statement)
        statement.expect_end()

    def _drop(self, statement: Statement) -> None:
        self.dropped.update(map(str.upper, self._names(statement)))
        statement.expect_end()

    def _keep(self, statement: Statement) -> None:
        self.kept = {*(self.kept or ()), *map(str.upper, self._names(statement))}
        statement.expect_end()

    def _input(self, statement: Statement) -> None:
        if self._pointer is None or self.recodes:
            raise statement.error(f"this INPUT reads a further line or part. {_UNSUPPORTED_INPUT}")
        while statement:
            if statement.peek().word == "@" and not statement.peek(1).text:
                return  # the next INPUT goes on with this line
            if statement.take("("):
                self._input_group(statement)
            elif not self._move(statement):
                self._input_field(self._variable(self._field_name(statement), statement), statement)
        self._pointer = None

    def _field_name(self, statement: Statement) -> str:
        if statement.peek().word in ("#", "/"):
            raise statement.error(_UNSUPPORTED_INPUT)
        return statement.name()

    def _move(self, statement: Statement) -> bool:
        if not (mark := statement.take("@", "+")):
            return False
        has_brackets = statement.take("(")
        number = (-1 if has_brackets and statement.take("-") else 1) * statement.integer()
        if has_brackets:
            statement.expect(")")
        self._pointer = max(0, number - 1 if mark == "@" else (self._pointer or 0) + number)
        return True

    def _input_group(self, statement: Statement) -> None:
        """Reads (A B C) (3. +1 2*$5.). The informats repeat until the variables are used up."""
        variables = self._list(statement)
        statement.expect(")")
        statement.expect("(")
        start = statement.place
        while variables:
            before, statement.place = len(variables), start
            while variables and statement.peek().word != ")":
                if not (statement.take(",") or self._move(statement)):
                    count = statement.integer() if statement.peek(1).word == "*" else 1
                    statement.take("*")
                    line, informat = statement.peek().line, self._informat_at(statement)
                    for variable in variables[:count]:
                        self._place(variable, Field(self._pointer or 0, informat, line), statement)
                    del variables[:count]
            if len(variables) == before:
                raise statement.unexpected("an informat")
        while statement.next().word != ")":
            pass

    def _input_field(self, variable: Variable, statement: Statement) -> None:
        line, is_lenient = statement.peek().line, bool(statement.take("?", "??"))
        if statement.is_at_format():
            start, informat = self._pointer or 0, self._informat_at(statement)
        else:
            is_text = bool(statement.take("$")) or variable.type == "text"
            if not statement.is_at_integer():
                raise statement.error(f"{variable.name} has no width. {_UNSUPPORTED_INPUT}")
            start = statement.integer() - 1
            width = (statement.integer() if statement.take("-") else start + 1) - start
            has_decimals = re.fullmatch(r"\.[0-9]{1,2}", statement.peek().word)
            decimals = int(statement.next().text[1:]) if has_decimals else 0
            informat = DisplayFormat("$" * is_text, width, decimals)
        if variable.type == "text" and not informat.name.startswith("$"):
            informat = informat._replace(name=f"${informat.name}")
        self._place(variable, Field(start, informat, line, is_lenient), statement)

    def _informat_at(self, statement: Statement) -> DisplayFormat:
        informat = DisplayFormat.parse(statement.format())
        return informat._replace(width=informat.width or self.default_width(informat.name))

    def _place(self, variable: Variable, found: Field, statement: Statement) -> None:
        name, width, _ = found.informat
        if found.start < 0 or width < 1:
            raise statement.error(f"{variable.name} has no width, or ends before it starts")
        if found.start + width > MAX_RECORD:
            raise statement.error(f"{variable.name} ends past the limit, {MAX_RECORD:,} bytes")
        is_text = name.startswith("$")
        self._set_type(
            variable, "text" if is_text else "number", width if is_text else 8, statement
        )
        variable.field, self._pointer = found, found.start + width


def _numbered(first: str, last: str, statement: Statement) -> list[str]:
    low, high = _NUMBERED.fullmatch(first), _NUMBERED.fullmatch(last)
    if not (low and high and low[1].upper() == high[1].upper()):
        raise statement.error(f"{first}-{last} is not a range of numbered variables")
    if not 0 <= int(high[2]) - int(low[2]) < MAX_COLUMNS:
        raise statement.error(f"the range {first}-{last} is reversed, or too long")
    return [f"{low[1]}{n:0{len(low[2])}}" for n in range(int(low[2]), int(high[2]) + 1)]
