"""CSV compressed with gzip, as one member: R's gzcon() stops after the first, with no error.

Each piece is deflated alone and ends on a byte boundary, so pieces and parts join into one stream.
"""

from __future__ import annotations

import struct
from collections.abc import Sequence
from pathlib import Path

from isal import isal_zlib

from sascsv.core.checksum import Checksum
from sascsv.formats.csv.write import line_maker, opening_of
from sascsv.formats.source.base import PIECE_BYTES, Source
from sascsv.formats.source.ordered_file import OrderedFile
from sascsv.records.record import Record, Written

_HEADER = bytes.fromhex("1f8b 0800 00000000 00ff")
_ENDING = struct.Struct("<HII")  # an empty last block, and the text's CRC-32 and size


def write(source: Source, path: Path) -> Written:
    lines_of = line_maker(source)
    with OrderedFile.create(path) as file:
        opening, text = _deflated(opening_of(source))
        file.append(_HEADER + opening)
        for _, more in file.fill(source, lambda piece: _deflated(lines_of(piece)), PIECE_BYTES):
            text += more
        return _finish(file, text)


def join(parts: Sequence[Path], records: Sequence[Record], path: Path) -> Written:
    text = Checksum()
    with OrderedFile.create(path) as file:
        file.append(_HEADER)
        for part, record in zip(parts, records, strict=True):
            with part.open("rb") as stream:
                stream.seek(len(_HEADER))
                file.append_from(stream, record.checksum.size - len(_HEADER) - _ENDING.size)
                text += Checksum(record.unpacked_bytes or 0, _ENDING.unpack(stream.read())[1])
        return _finish(file, text)


def _deflated(text: bytes | memoryview) -> tuple[bytes, Checksum]:
    deflater = isal_zlib.compressobj(2, isal_zlib.DEFLATED, -15)
    return deflater.compress(text) + deflater.flush(isal_zlib.Z_SYNC_FLUSH), Checksum.of(text)


def _finish(file: OrderedFile, text: Checksum) -> Written:
    file.append(_ENDING.pack(3, text.crc, text.size % 2**32))
    return Written(file.checksum, unpacked_bytes=text.size)
