"""CSV compressed with Zstandard, as one frame that states its size: some readers need both."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import zstandard

from sascsv.core.parallel import allowed_threads
from sascsv.formats.csv.write import line_maker, opening_of
from sascsv.formats.source.base import PIECE_BYTES, Source
from sascsv.formats.source.ordered_file import OrderedFile
from sascsv.records.record import Record, Written

_WINDOW_LOG = 20
# RFC 8878: the magic number, flags for a checksum and a size of 8 bytes, and the window.
_HEADER = zstandard.FRAME_HEADER + bytes([0xC4, (_WINDOW_LOG - 10) << 3])


def write(source: Source, path: Path) -> Written:
    lines_of = line_maker(source)
    pieces = source.map(lambda _, piece: bytes(lines_of(piece)), PIECE_BYTES)
    return _write_frame(chain([opening_of(source)], pieces), path, source.threads)


def join(parts: Sequence[Path], records: Sequence[Record], path: Path) -> Written:
    """Joins the parts into one zstd frame.

    A frame's blocks depend on those before them, so the parts must be compressed again.
    """

    def texts() -> Iterator[bytes]:
        for part in parts:
            with part.open("rb") as file:
                yield from zstandard.ZstdDecompressor().read_to_iter(file, write_size=PIECE_BYTES)

    return _write_frame(texts(), path, allowed_threads())


def _write_frame(texts: Iterable[bytes], path: Path, threads: int) -> Written:
    # Zstandard's own threads give the same bytes, however many there are.
    settings = zstandard.ZstdCompressionParameters.from_level(
        3,
        window_log=_WINDOW_LOG,
        write_checksum=1,
        threads=threads,
        job_size=2 << _WINDOW_LOG,
        overlap_log=1,
    )
    compressor, size = zstandard.ZstdCompressor(compression_params=settings).compressobj(), 0
    with OrderedFile.create(path, reserved=len(_HEADER) + 8) as file:

        def append(compressed: bytes) -> None:
            # The library's header, which cannot know the size, gives way to ours.
            is_first = compressed and not file.checksum.size
            file.append(compressed[zstandard.frame_header_size(compressed) if is_first else 0 :])

        for text in texts:
            size += len(text)
            append(compressor.compress(text))
        append(compressor.flush())
        file.put_first(_HEADER + size.to_bytes(8, "little"))
    return Written(file.checksum, unpacked_bytes=size)
