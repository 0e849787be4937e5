"""A whole program: its DATA steps that read text, its formats and its informats."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from sascsv.core.errors import SasCsvError, error_context, wrap_os_errors
from sascsv.formats.catalogs.definition import Definition, Unusable
from sascsv.formats.location import file_of, locate
from sascsv.formats.programs import proc_format
from sascsv.formats.programs.data_step import DataStep
from sascsv.formats.programs.informats import Informats
from sascsv.formats.programs.statements import (
    NO_MACROS,
    NotUnderstood,
    Statement,
    Token,
    statements,
)
from sascsv.formats.sas7bdat.text import checked_encoding
from sascsv.records.changes import FileState, state_of

MAX_BYTES = 2**25
# These change no value, wherever they stand.
_HARMLESS = re.compile(r"(TITLE|FOOTNOTE)\d*|LIBNAME|ODS|PUT|PUTLOG|DM|PAGE|SKIP|GOPTIONS|X")
_HARMLESS_MACROS = ("LET", "PUT", "GLOBAL", "INCLUDE", "INC")
_OTHER_SOURCES = ("DATALINES", "CARDS", "SET", "MERGE")
# These find the datasets that a statement of a PROC writes.
_WRITTEN = re.compile(r"\b(?:OUT|BASE) = (\w+)")
_WRITTEN_BY = {
    "SQL": re.compile(r"^(?:UPDATE|DELETE FROM|INSERT INTO|(?:ALTER|CREATE) TABLE) (\w+)"),
    "DATASETS": re.compile(r"^MODIFY (\w+)"),
}
_DROPS_ROWS = re.compile(r"\b(NODUP\w*|NOUNI\w*KEY|WHERE)\b")
_INACTIVE = re.compile(r"(?im)\bproc\s+format\b[^;]{0,200};|^\s*if\b[^;]{1,200}\bthen\b[^;]{1,80}=")


class Program:
    def __init__(self, text: str, reads_data: bool = True) -> None:
        """Without `reads_data`, it skips all but PROC FORMAT."""
        self.steps: list[DataStep] = []
        self.informats = Informats()
        self.options: dict[str, str] = {}  # of OPTIONS statements
        self.missing_codes = ""  # of a MISSING statement
        self._formats: dict[str, Statement | None] = {}  # a picture has none
        self._files: dict[str, tuple[str, dict[str, str]]] = {}
        self._comments: list[Token] = []
        self._datasets: dict[str, DataStep] = {}  # by their names
        self._reads_data = reads_data
        following = statements(text, self._comments)
        statement = next(following, None)
        while statement is not None:
            line = statement.peek().line
            try:
                statement = self._read_from(statement, following)
            except RecursionError:
                raise NotUnderstood(line, "this step's conditions are nested too deeply") from None

    @property
    def has_formats(self) -> bool:
        return bool(self._formats)

    @property
    def has_inactive_code(self) -> bool:
        """Tells whether comments hold formats or recodes, as they do in ICPSR's programs."""
        return any(_INACTIVE.search(comment.text) for comment in self._comments)

    def definition(self, name: str) -> Definition | None:
        if name not in self._formats:
            return None
        if (statement := self._formats[name]) is None:
            raise Unusable("a picture")
        if any("\ufffd" in token.text for token in statement.tokens):
            raise Unusable("its text is in another encoding: see --catalog-encoding")
        return proc_format.definition(Statement(statement.tokens), name.startswith("$"))

    def _read_from(self, first: Statement, following: Iterator[Statement]) -> Statement | None:
        """Reads the step or statement that starts here, and returns the statement after it."""
        if first.peek(1).word != "=" and first.take("DATA"):
            return self._data_step(first, following)
        if first.take("PROC"):
            procedure = first.peek().word
            self._refuse_changes(first, procedure)
            for statement in following:
                if _ends_a_step(statement):
                    return statement
                self._refuse_changes(statement, procedure)
                if not self._is_global(statement, is_strict=False) and procedure == "FORMAT":
                    self._add_format(statement)
            return None
        # Any other statement has no effect outside a step. But INPUT shows that DATA is lost.
        if self._reads_data and first.peek().word in ("INPUT", "INFILE"):
            raise first.error("this statement is not inside a DATA step")
        self._is_global(first, is_strict=self._reads_data)
        return next(following, None)

    def _refuse_changes(self, statement: Statement, procedure: str) -> None:
        """Refuses a statement of a PROC that changes a loaded dataset. Sorting it does not."""
        words = [token.word.rpartition(".")[2] for token in statement.tokens]
        text = " ".join(words)
        written = {*_WRITTEN.findall(text), *_WRITTEN_BY.get(procedure, _WRITTEN).findall(text)}
        if procedure == "SORT":
            is_changed = _DROPS_ROWS.search(text) and (not written or written & {*self._datasets})
        else:
            is_changed = written & {*self._datasets}
        if is_changed and self._datasets:
            raise statement.error(
                f"this PROC {procedure} changes the dataset. Remove it, and do its work in a query"
            )

    def _add_format(self, statement: Statement) -> None:
        if keyword := statement.take("VALUE", "INVALUE", "PICTURE"):
            name = proc_format.name_of(statement)
            rest = Statement(statement.tokens[statement.place :])
            if keyword == "INVALUE":
                self.informats.define(name, rest)
            else:
                self._formats[name] = rest if keyword == "VALUE" else None

    def _is_global(self, statement: Statement, is_strict: bool) -> bool:
        """Reads a statement that may stand anywhere, and tells whether it is one."""
        if statement.peek(1).word == "=":
            return False
        if statement.take("%"):
            if is_strict and not statement.take(*_HARMLESS_MACROS):
                raise statement.error(NO_MACROS)
        elif statement.take("FILENAME"):
            name = statement.next().word
            paths = [token.text for token in statement.tokens if token.is_text]
            while statement.peek().is_text or statement.peek().word in ("(", ",", ")"):
                statement.next()
            self._files[name] = paths[0] if paths else name, statement.options()
        elif statement.take("OPTIONS", "OPTION"):
            stated = statement.options()
            limits = stated.get("OBS", "MAX").upper(), stated.get("FIRSTOBS", "1")
            if is_strict and limits != ("MAX", "1"):
                raise statement.error("this limits the rows. Remove it, and use the option `rows`")
            self.options |= stated
        elif statement.take("MISSING"):
            self.missing_codes += "".join(token.word for token in statement.tokens[1:])
        else:
            return bool(_HARMLESS.fullmatch(statement.peek().word))
        return True

    def _data_step(self, first: Statement, following: Iterator[Statement]) -> Statement | None:
        body, after = list[Statement](), None
        for statement in following:
            if _ends_a_step(statement):
                after = statement
                break
            body.append(statement)
        if not self._reads_data or first.peek().word == "_NULL_":
            return after
        name = first.peek().word.rpartition(".")[2]
        step = original = None
        if _reads_text(body):
            step = DataStep(name, first.peek().line, self.informats.default_width)
            self.steps.append(step)
        elif (source := self._take_source(body)) is not None:
            step = self._datasets[source]
            if source != name:
                original, step = step, step.copied_as(name)
                self.steps.append(step)
        if step:
            self._datasets.pop(name, None)
            self._datasets[name] = step  # the last one is what SAS calls _LAST_
            step.label = _label_among_options(first) or step.label
            rest = iter(body)
            for statement in rest:
                if [token.word[:3] for token in statement.tokens[:2]] == ["%", "INC"]:
                    raise statement.error("sascsv does not follow %INCLUDE. Paste its text here")
                if not self._is_global(statement, is_strict=True):
                    step.add(statement, rest)
            path, options = self._files.get(step.file.upper(), (step.file, {}))
            step.file, step.options = path, options | step.options
            if original and step.has_values_of(original):
                original.is_superseded = True
        elif name in self._datasets:
            raise first.error("this step replaces the loaded dataset by another. Remove it")
        return after

    def _take_source(self, body: list[Statement]) -> str | None:
        """Returns the name of the loaded dataset that a step reads, and removes its plain SET."""
        for statement in (s for s in body if s.peek().word in ("SET", "MERGE", "UPDATE", "MODIFY")):
            named = {token.word.rpartition(".")[2] for token in statement.tokens[1:]} - {"_LAST_"}
            for source in reversed(self._datasets):
                if source in named or not named:
                    if statement.peek().word == "SET" and len(statement.tokens) <= 2:
                        body.remove(statement)
                    return source
        return None


def read_program(path: Path, encoding: str | None, reads_data: bool = True) -> Program:
    with error_context(path), wrap_os_errors("read", path):
        state = state_of(file_of(path))
        return _cached_program(path.absolute(), state, encoding or "utf-8", reads_data)


@lru_cache(16)
def _cached_program(path: Path, state: FileState, encoding: str, reads_data: bool) -> Program:
    with locate(path, any_entry=True).open_stream() as stream:
        data = stream.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise SasCsvError(f"it is larger than the limit for a program, {MAX_BYTES:,} bytes.")
    if "\0" in (text := data.decode(checked_encoding(encoding), "replace")):
        raise SasCsvError(f"it is not {encoding} text. Save the program with the encoding UTF-8.")
    return Program(text, reads_data)


def _reads_text(body: list[Statement]) -> bool:
    words = {token.word for statement in body for token in statement.tokens}
    keywords = {statement.peek().word for statement in body if statement.peek(1).word != "="}
    return "INPUT" in words and ("INFILE" in keywords or keywords.isdisjoint(_OTHER_SOURCES))


def _ends_a_step(statement: Statement) -> bool:
    is_keyword = statement.peek(1).word != "="
    return is_keyword and statement.peek().word in ("RUN", "QUIT", "DATA", "PROC", "ENDSAS")


def _label_among_options(statement: Statement) -> str:
    """Reads the rest of a DATA statement, whose options must not change the dataset."""
    words = [token.word for token in statement.tokens]
    for word in ("KEEP", "DROP", "RENAME", "WHERE"):
        if word in words[2:]:
            raise statement.error(f"sascsv does not understand the dataset option {word}=")
    return statement.options().get("LABEL", "")
