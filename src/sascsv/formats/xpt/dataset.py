"""One member of a transport file, as both readers see it."""

from __future__ import annotations

from dataclasses import replace

from sascsv.core.columns import Column, unique_names
from sascsv.core.errors import SasCsvError
from sascsv.core.file_bytes import FileBytes
from sascsv.core.options import Options
from sascsv.core.unusual import Unusual
from sascsv.formats.sas7bdat.display import DisplayFormat
from sascsv.formats.sas7bdat.text import Codec, InvalidText
from sascsv.formats.source.base import Source
from sascsv.formats.xpt.members import Member, Variable, count_rows


class XptDataset:
    def __init__(self, data: FileBytes, member: Member, options: Options, rows: int | None) -> None:
        """Reads a member's columns, and counts its rows.

        `rows` comes from the file's record, and distinguishes final rows of zeros from padding.
        """
        self.data, self.member, self._width = data, member, member.row_size
        self.codec = Codec.assumed_utf_8(options.encoding, options.invalid_text == "replace")
        self._unusual = Unusual()
        names = [
            self._text(v.name, "names", f"the name of column {n}")
            for n, v in enumerate(member.variables, 1)
        ]
        self.columns = list(map(self._column, member.variables, names, unique_names(names)))
        self._label = self._text(member.label, "labels", "the dataset's label")
        if member.is_end_known:
            self.rows = count_rows(
                data,
                replace(member, stated_rows=member.stated_rows or rows),
                may_doubt=not (options.rows and options.rows[1] is not None),
            )
        else:
            self.rows = (member.end - member.rows_start) // max(1, self._width)

    def span(self, first_row: int, count: int) -> tuple[int, int]:
        """Returns the byte offset and size of a run of rows."""
        return self.member.rows_start + first_row * self._width, count * self._width

    def describe(self, source: Source) -> None:
        member = self.member
        source.label, source.encoding = self._label, self.codec.python_name
        source.total_rows = self.rows if member.is_end_known else member.stated_rows
        source.unusual_file = self._unusual
        source.details = {
            "name": member.name,
            "xpt_version": member.version,
            "proof": "the rows found equal the header's count"
            if member.stated_rows
            else "whole records and padding only, for the file states no count of rows",
            "encoding": self.codec.name,
            "encoding_assumed": self.codec.assumed,
        }

    def _column(self, variable: Variable, stored_name: str, name: str) -> Column:
        shown, read = (
            DisplayFormat.stored(text.decode("latin_1"), width, decimals)
            for text, width, decimals in (variable.format, variable.informat)
        )
        if variable.is_text:  # some writers leave the $ out
            shown, read = (
                f._replace(name="$" + f.name.lstrip("$")) if any(f) else f for f in (shown, read)
            )
        return Column(
            name=name,
            type="text" if variable.is_text else shown.type,
            label=self._text(variable.label, "labels", f"the label of column {name}"),
            format=str(shown),
            length=variable.length,
            informat=str(read),
            original_name=stored_name if stored_name != name else "",
        )

    def _text(self, raw: bytes, kind: str, place: str) -> str:
        try:
            text, finding = self.codec.decode(raw, may_be_cut=True)
        except InvalidText as error:
            raise SasCsvError(f"{place} {error}") from None
        if finding:
            self._unusual[f"{kind}_with_replaced_text", ""] += 1
        return text
