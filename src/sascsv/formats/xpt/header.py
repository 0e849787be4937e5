"""The records that come before the rows of a transport file, for the writer."""

from __future__ import annotations

import struct
import time
from collections.abc import Iterator, Sequence
from itertools import accumulate

from sascsv.core.columns import Column
from sascsv.core.errors import some_of
from sascsv.formats.sas7bdat.display import DisplayFormat
from sascsv.formats.xpt.members import padded

SHORT_NAME, SHORT_LABEL, SHORT_TEXT = 8, 40, 200  # the limits of version 5, in bytes
_TAGS = {
    5: (b"LIBRARY", b"MEMBER", b"DSCRPTR", b"NAMESTR", b"OBS"),
    8: (b"LIBV8", b"MEMBV8", b"DSCPTV8", b"NAMSTV8", b"OBSV8"),
}
_RELEASE_AND_HOST = b"9.4     Linux   "
_DESCRIPTOR = struct.Struct(">4H8s40s8s3H2x8s2HI32s3H14x")
_MONTHS = "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC".split()  # noqa: SIM905


def past_version_5(columns: Sequence[Column]) -> Iterator[str]:
    """Names each limit of version 5 that these columns exceed."""
    limits = {
        f"a name over {SHORT_NAME} characters": [c for c in columns if len(c.name) > SHORT_NAME],
        f"a label over {SHORT_LABEL} bytes": list(filter(_has_long_label, columns)),
        f"text over {SHORT_TEXT} bytes": [c for c in columns if c.length > SHORT_TEXT],
        f"a format name over {SHORT_NAME} characters": list(filter(has_long_format, columns)),
    }
    for limit, found in limits.items():
        if found:
            yield f"{limit} ({some_of([column.name for column in found])})"


def has_long_format(column: Column) -> bool:
    return any(len(shown.name) > SHORT_NAME for shown in _formats(column))


def header(
    version: int, name: str, label: str, columns: Sequence[Column], rows: int, unix_time: float
) -> bytes:
    """Returns the header of an XPT file.

    Its size is the same in both versions, if the columns fit version 5.
    """
    library, member, description, names, observations = _TAGS[version]
    moment = time.gmtime(unix_time)
    stamp = time.strftime(f"%d{_MONTHS[moment.tm_mon - 1]}%y:%H:%M:%S", moment).encode()
    title = _field(name, SHORT_NAME if version == 5 else 32)
    offsets = accumulate((column.length for column in columns), initial=0)
    described = (
        _descriptor(version, number, column, offset)
        for number, (column, offset) in enumerate(zip(columns, offsets, strict=False), 1)
    )
    sections = [
        _header_record(library),
        (b"SAS     SAS     SASLIB  " + _RELEASE_AND_HOST).ljust(64) + stamp,
        stamp,
        _header_record(member, b"000000000000000001600000000140"),
        _header_record(description),
        (b"SAS     " + title + b"SASDATA " + _RELEASE_AND_HOST).ljust(64) + stamp,
        stamp.ljust(32) + _field(label, SHORT_LABEL),
        _header_record(names, b"%010d" % len(columns) + b"0" * 20),
        b"".join(described),
        *_long_texts(columns),
        _header_record(observations, b"%15d" % rows if version == 8 else b"0" * 30),
    ]
    return b"".join(map(padded, sections))


def _header_record(tag: bytes, digits: bytes = b"0" * 30) -> bytes:
    return b"HEADER RECORD*******" + tag.ljust(8) + b"HEADER RECORD!!!!!!!" + digits


def _descriptor(version: int, number: int, column: Column, offset: int) -> bytes:
    shown, read = _formats(column)
    is_text, long_name, lengths = column.type == "text", b"", (0, 0, 0)
    if version == 8:
        long_name = _field(column.name, 32)
        lengths = (len(column.label.encode()), len(shown.name), len(read.name))
    return _DESCRIPTOR.pack(
        *(2 if is_text else 1, 0, column.length, number),
        *(_field(column.name, SHORT_NAME), _field(column.label, SHORT_LABEL)),
        *(_field(shown.name, SHORT_NAME), shown.width, shown.decimals, 0 if is_text else 1),
        *(_field(read.name, SHORT_NAME), read.width, read.decimals),
        *(offset, long_name, *lengths),
    )


def _long_texts(columns: Sequence[Column]) -> list[bytes]:
    """Returns version 8's section for long labels. One long format gives every entry two more."""
    has_formats, entries = any(map(has_long_format, columns)), []
    for number, column in enumerate(columns, 1):
        if _has_long_label(column) or has_long_format(column):
            texts = [column.name, column.label, *map(str, _formats(column) if has_formats else ())]
            encoded = [text.encode() for text in texts]
            lengths = struct.pack(f">{1 + len(texts)}H", number, *map(len, encoded))
            entries.append(lengths + b"".join(encoded))
    tag = b"LABELV9" if has_formats else b"LABELV8"
    return [_header_record(tag, b"%d" % len(entries)), b"".join(entries)] if entries else []


def _has_long_label(column: Column) -> bool:
    return len(column.label.encode()) > SHORT_LABEL


def _formats(column: Column) -> tuple[DisplayFormat, DisplayFormat]:
    return DisplayFormat.parse(column.format), DisplayFormat.parse(column.informat)


def _field(text: str, size: int) -> bytes:
    """Cuts between characters, and pads with blanks."""
    return text.encode()[:size].decode(errors="ignore").encode().ljust(size)
