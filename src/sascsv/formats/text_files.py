"""The lines of a small text file that a person wrote."""

from __future__ import annotations

import io
from pathlib import Path

from sascsv.core.errors import SasCsvError
from sascsv.formats.sas7bdat.text import checked_encoding

MAX_BYTES = 2**26


def read_lines(path: Path, encoding: str = "utf-8") -> list[str]:
    encoding = checked_encoding(encoding)
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise SasCsvError(f"it is larger than the limit, {MAX_BYTES:,} bytes.")
    try:
        text = data.decode("utf-8-sig" if encoding == "utf-8" else encoding)
        if "\0" in text:
            raise UnicodeError
    except UnicodeError:
        raise SasCsvError(f"it is not {encoding} text. Save it with the encoding UTF-8.") from None
    return list(io.StringIO(text, newline=""))
