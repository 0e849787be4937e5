"""Tidy CSV, cut into blocks of whole rows, so that Arrow can parse one on each thread."""

from __future__ import annotations

from codecs import BOM_UTF8
from collections.abc import Iterator
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from sascsv.formats.csv.header import MAX_LINE

END_MARK = "\x1a"  # Ctrl-Z, with which DOS programs end a file
ZEROED = "\0" * 256  # what a disk error leaves, and no text has


class Untidy(Exception):
    """A signal that the file is not UTF-8 with regular quotes and rows of equal width."""


def cut_blocks(file: IO[bytes], size: int) -> Iterator[bytes]:
    """Yields blocks that each end at a line feed with an even number of quotes before it."""
    while block := file.read(size):
        parts, quotes, added = [block], _count_quotes(block), 0
        while (quotes % 2 or not parts[-1].endswith(b"\n")) and (line := file.readline(MAX_LINE)):
            parts.append(line)
            quotes, added = quotes + line.count(b'"'), added + len(line)
            if added >= MAX_LINE:
                raise Untidy
        yield b"".join(parts)


def check_block(block: bytes, delimiter: str) -> None:
    """Raises `Untidy` if a block has irregular quotes or is not valid UTF-8.

    Arrow accepts any quotes, and an unclosed one would swallow the rows after it.
    """
    offsets = pa.py_buffer(np.array([0, len(block)], np.int32))
    whole = pa.Array.from_buffers(pa.binary(), 1, [None, offsets, pa.py_buffer(block)])
    if b'"' in block:
        ends = rf"\x{ord(delimiter):02x}\r\n"
        field = rf'(?:"(?:[^"]|"")*"|[^"{ends}][^{ends}]*|)'
        if not pc.match_substring_regex(whole, rf"\A(?:{field}[{ends}])*{field}\z").true_count:
            raise Untidy
    try:
        whole.cast(pa.string())
    except pa.ArrowInvalid:
        raise Untidy from None


def parse_block(block: bytes, delimiter: str, width: int) -> pa.RecordBatch:
    """Parses a block with all cells as text.

    In a file of one column, an empty line is null and `""` is not.
    """
    if block.startswith(BOM_UTF8):
        block = BOM_UTF8 + block  # Arrow drops one, and this one is part of a value
    names = list(map(str, range(width)))
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(block),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(block)),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=width == 1,
                quoted_strings_can_be_null=False,
            ),
        )
    except pa.ArrowInvalid:
        raise Untidy from None  # Arrow's message quotes the data
    return table.combine_chunks().to_batches()[0]


def _count_quotes(block: bytes) -> int:
    if b'"' not in block:
        return 0
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord('"')))
