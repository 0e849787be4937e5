"""What a program says of a text file, as columns and as rules for the kernel."""

from __future__ import annotations

import re
import struct
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from sascsv.core.columns import Column, ColumnFinder
from sascsv.core.errors import SasCsvError, error_context, nearest, some_of
from sascsv.core.options import Options, by_position
from sascsv.core.sas_values import MISSING_CODES, stored
from sascsv.core.value_labels import Range
from sascsv.formats.programs.data_step import MAX_RECORD, DataStep, Variable
from sascsv.formats.programs.informats import READINGS, Informat
from sascsv.formats.programs.program import Program, read_program
from sascsv.formats.programs.recodes import Assignment, Branch, Combination, Comparison, Recode
from sascsv.formats.programs.statements import NO_MACROS, NotUnderstood
from sascsv.formats.registry import text_stem
from sascsv.formats.sas7bdat.display import DisplayFormat

_DEFAULT_LRECL = 32_767
_SHORT_LINES = {"PAD": 1, "TRUNCOVER": 1, "MISSOVER": 2}  # as the kernel numbers them
_KNOWN_OPTIONS = {*_SHORT_LINES, "LRECL", "LINESIZE", "LS", "FIRSTOBS", "RECFM", "ENCODING", "OBS"}
_KNOWN_OPTIONS |= {"FLOWOVER", "STOPOVER", "NOPAD", "TERMSTR", "IGNOREDOSEOF", "BLKSIZE", "END"}
_KNOWN_OPTIONS |= {"PIPE", "ZIP", "GZIP", "MEMBER", "DISK", "N", "LENGTH", "PRINT", "NOPRINT", ""}
_USUAL = {"OBS": ["MAX"], "N": ["1"], "RECFM": ["V", "D", "F", "FB"]}
_FORMATS = {"date": "DATE9.", "datetime": "DATETIME20.", "time": "TIME8."}
_SAS_ENCODINGS = {"wlatin1": "cp1252", "wlatin2": "cp1250", "us-ascii": "ascii"}


class Layout:
    def __init__(self, data: Path, options: Options) -> None:
        path = options.files["layout"]
        self.program = read_program(path, options.catalog_encoding or options.encoding)
        self._options = options
        with error_context(path):
            self.step = step = _step_for(self.program, data, options.member)
            self._check_options(step)
            self.needed = max(field.start + field.informat.width for field in step.fields)
            stated = [self._number(key) for key in ("LRECL", "LINESIZE", "LS")]
            self.longest = min(filter(None, stated), default=max(_DEFAULT_LRECL, self.needed))
            if self.needed > self.longest:
                raise NotUnderstood(step.line, "the INPUT reads past the record length, LRECL")
            self.first_line = self._number("FIRSTOBS") or 1
            # All that are read, since a recode may test one that is not written.
            self.variables = list({v.name: v for v in [*step.written, *_read(step)]}.values())
            self.informats = self._informats()
        self.columns = list(map(_column, self.variables, self.informats))
        self.written = self.columns[: len(step.written)]
        self.recodes = [*self._recodes_of_informats(), *step.recodes]

    @property
    def encoding(self) -> str | None:
        stated = self.step.options.get("ENCODING", "").lower()
        return self._options.encoding or _SAS_ENCODINGS.get(stated, stated) or None

    @property
    def fixed_length(self) -> int:
        return self.longest if self.step.options.get("RECFM", "").upper()[:1] == "F" else 0

    def line_rules(self, terminator: bytes) -> bytes:
        """Packs a struct LineRules. With no terminator, the records have a fixed length."""
        stated = [rule for key, rule in _SHORT_LINES.items() if key in self.step.options]
        if_short = min(stated, default=int(self._options.short_lines == "pad"))
        codes = sum(1 << n for n, x in enumerate(MISSING_CODES) if x in self.program.missing_codes)
        cutoff = self.program.options.get("YEARCUTOFF", "")
        cutoff_year = self._options.year_cutoff or int(
            cutoff if re.fullmatch("[12][0-9]{3}", cutoff) else 0
        )
        length = 0 if terminator else self.fixed_length
        rules = length, self.needed, self.longest, if_short * bool(terminator), codes, cutoff_year
        return struct.pack("=7I", int.from_bytes(terminator or b"\n"), *rules)

    def packed_informats(self, positions: Sequence[int]) -> tuple[bytes, bytes]:
        """Packs a struct Informat for each of those columns, and the table of their keys."""
        packed, keys = bytearray(), bytearray()
        for position in positions:
            field, informat = self.variables[position].field, self.informats[position]
            start, width = (field.start, field.informat.width) if field else (0, 0)
            is_lenient = (field and field.is_lenient) or self._options.invalid_numbers == "missing"
            texts = {k.encode().ljust(width): v for k, v in informat.texts.items()}
            texts = {text: value for text, value in texts.items() if len(text) == width}
            numbers = start, width, informat.decimals, is_lenient, len(keys), len(texts)
            packed += struct.pack("=7I", list(READINGS).index(informat.reading), *numbers)
            keys += b"".join(stored(value) + text for text, value in texts.items())
        return bytes(packed), bytes(keys)

    def column_cut_at(self, length: int) -> str:
        """Names the first column that a line of this length does not hold whole."""
        ends = {v.name: v.field.start + v.field.informat.width for v in self.variables if v.field}
        return min((name for name in ends if ends[name] > length), key=lambda name: ends[name])

    def _check_options(self, step: DataStep) -> None:
        options = {key: value.upper() for key, value in step.options.items()}
        wrong = options.keys() - _KNOWN_OPTIONS
        wrong |= {key for key, usual in _USUAL.items() if options.get(key, usual[0]) not in usual}
        if "&" in options.values():
            raise NotUnderstood(step.line, NO_MACROS)
        if wrong & {"DSD", "DLM", "DELIMITER"}:
            raise NotUnderstood(step.line, "this file is delimited. Read it as CSV, with no layout")
        if wrong:
            raise NotUnderstood(step.line, f"sascsv does not understand the option {min(wrong)}")

    def _number(self, key: str) -> int:
        text = self.step.options.get(key, "0")
        if not re.fullmatch("[0-9]{1,10}", text):
            raise NotUnderstood(self.step.line, f"{key} must be a whole number")
        return min(int(text), MAX_RECORD)

    def _informats(self) -> list[Informat]:
        """A plain number that the user declares text keeps its digits, however many they are."""
        names = [variable.name for variable in self.variables]
        declared = by_position(self._options.declare, ColumnFinder(names).matching)
        found = []
        for position, variable in enumerate(self.variables):
            informat = Informat("text" if variable.type == "text" else "number")
            if field := variable.field:
                informat = self.program.informats.meaning(field.informat, field.line)
            is_plain = informat == Informat("number") and not self.step.recodes
            is_text = position in declared and declared[position].type == "text"
            found.append(Informat("trimmed_text") if is_plain and is_text and field else informat)
        return found

    def _recodes_of_informats(self) -> list[Recode]:
        found: list[Recode] = []
        for column, informat in zip(self.columns, self.informats, strict=True):
            chain: list[Recode] = []
            for one, value in reversed(informat.numbers):
                chain = [Branch(_within(column.name, one), [Assignment(column.name, value)], chain)]
            found += chain
        return found


def file_named_in(step: DataStep) -> str:
    return text_stem(PureWindowsPath(step.file).name).casefold()


def _step_for(program: Program, data: Path, member: str | None) -> DataStep:
    steps = [step for step in program.steps if step.fields]
    if not steps:
        raise SasCsvError("it has no DATA step with an INFILE and an INPUT statement.")
    if len(steps) == 1:
        return steps[0]
    own, names = text_stem(data.name).casefold(), [step.name for step in steps]
    found = [s for s in steps if (s.name == member.upper() if member else not s.is_superseded)]
    if len(found) > 1:
        found = [step for step in found if file_named_in(step) == own]
    if len(found) != 1:
        raise SasCsvError(
            f"it makes several datasets: {some_of(names)}. Name the one for {data.name} with "
            f"--member.{nearest(member, names) if member else ''}"
        )
    return found[0]


def _read(step: DataStep) -> list[Variable]:
    return [variable for variable in step.variables.values() if variable.field]


def _column(variable: Variable, informat: Informat) -> Column:
    kind, shown = READINGS[informat.reading][0], DisplayFormat.parse(variable.format)
    column = Column(variable.name, kind, variable.label, variable.format, variable.length or 8)
    if kind == "text" and variable.type != "text" and variable.field:
        return replace(column, format="", length=variable.field.informat.width)
    if kind == "number":
        return replace(column, type=shown.type)
    return column if kind == "text" or shown.suits(kind) else replace(column, format=_FORMATS[kind])


def _within(name: str, one: Range) -> Combination:
    if one.start is None:  # LOW does not reach down to the missing values
        parts = [Comparison(name, "GT", ".Z")]
    else:
        parts = [Comparison(name, "GT" if one.start_excluded else "GE", one.start)]
    if one.end is not None:
        parts.append(Comparison(name, "LT" if one.end_excluded else "LE", one.end))
    return Combination("AND", parts)
