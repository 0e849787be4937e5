"""Reads the dictionaries of our Parquet files, so that a value is tested once and not per row."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq


class DictionaryFile:
    def __init__(self, path: Path, names: Sequence[str]) -> None:
        """Reads the file's footer. `names` are the columns whose values are wanted."""
        self._path, self._names, self._footer = path, list(names), pq.read_metadata(path)
        self.schema = self._footer.schema.to_arrow_schema()

    @property
    def has_dictionaries(self) -> bool:
        """Tells whether each column's values all lie in dictionaries, and so are few.

        Our writer gives a column of a row group a whole dictionary or none. Others may mix.
        """
        footer = self._footer
        groups = list(map(footer.row_group, range(footer.num_row_groups)))
        chunks = (g.column(footer.schema.names.index(name)) for name in self._names for g in groups)
        return footer.created_by.startswith("sascsv") and all(
            chunk.has_dictionary_page or chunk.statistics.null_count == chunk.num_values
            for chunk in chunks
        )

    def distinct_values(self) -> Iterator[tuple[str, pa.Array]]:
        """Yields each column's values, a row group at a time."""
        texts = [name for name in self._names if self.schema.field(name).type == pa.string()]
        with pq.ParquetFile(self._path, metadata=self._footer, read_dictionary=texts) as file:
            for number in range(file.num_row_groups):
                if texts:  # a row group's first row comes with its whole dictionaries
                    first = next(file.iter_batches(1, [number], texts, use_threads=False))
                    yield from ((name, first[name].dictionary) for name in texts)
                for name in set(self._names).difference(texts):
                    values = file.read_row_group(number, [name], use_threads=False)[name]
                    yield name, pc.unique(values).drop_null()
