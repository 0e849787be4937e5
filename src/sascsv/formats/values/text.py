"""Arrays on their way through the kernel, and the buffers of Arrow's strings."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import repeat

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sascsv import _kernel
from sascsv.core.columns import Column
from sascsv.core.unusual import Unusual
from sascsv.formats.sas7bdat.fields import new_tallies, pack_fields, read_tallies
from sascsv.formats.values.sas_numbers import flags


def arrays_to_csv(
    arrays: Sequence[pa.Array],
    columns: Sequence[Column],
    raw: bool,
    delimiter: bytes,
    keep_missing_codes: bool,
    out: bytearray,
    unusual: Unusual,
) -> tuple[int, _kernel.MissingCodes]:
    """Returns how many bytes of `out` it used, and the letters that it did not keep."""
    buffers = kernel_buffers(arrays, columns)
    fields, tallies = pack_fields(columns, repeat(0), raw), new_tallies(columns)
    rows = len(arrays[0]) if arrays else 0
    written = _kernel.arrow_to_csv(
        fields, buffers, rows, delimiter, keep_missing_codes, tallies, out
    )
    unusual.update(read_tallies(tallies, columns))
    return written


def arrays_to_row_group(
    arrays: Sequence[pa.Array], columns: Sequence[Column], group: _kernel.RowGroup, unusual: Unusual
) -> None:
    rows, tallies = len(arrays[0]) if arrays else 0, new_tallies(columns)
    _kernel.arrow_to_row_group(kernel_buffers(arrays, columns), rows, group, tallies)
    unusual.update(read_tallies(tallies, columns))


def kernel_buffers(arrays: Sequence[pa.Array], columns: Sequence[Column]) -> list[pa.Buffer]:
    """Returns each array's values and offsets, in the form that the kernel takes."""
    buffers: list[pa.Buffer] = []
    for array, column in zip(arrays, columns, strict=True):
        if column.type == "text":
            buffers += text_buffers(array)
        else:
            buffers += [(array.buffers()[1] or b"")[8 * array.offset :], b""]
    return buffers


def numbers_as_text(array: pa.Array, column: Column) -> list[str]:
    """Returns each number of a column as the CSV dialect writes it."""
    out = bytearray()
    size, _ = arrays_to_csv([array], [column], False, b",", True, out, Counter())
    return out[:size].decode().replace('""', "").splitlines()


def text_buffers(array: pa.Array) -> tuple[pa.Buffer, NDArray[np.int32]]:
    """Returns a string array's bytes, and the offset at which each value starts."""
    _, offsets, values = array.buffers()
    return values or b"", np.frombuffer(offsets, np.int32, len(array) + 1, 4 * array.offset)


def without_nulls(text: pa.Array) -> pa.Array:
    if not text.null_count:
        return text
    # Arrow allows any bytes under a null. Usually there are none, and nothing need be copied.
    if np.diff(text_buffers(text)[1])[flags(text.is_null())].any():
        return text.fill_null("")
    return pa.Array.from_buffers(text.type, len(text), [None, *text.buffers()[1:]], 0, text.offset)
