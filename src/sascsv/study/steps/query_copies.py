"""Parquet that only the queries read. It holds the columns that they have asked for so far."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from sascsv.config.folder import Study
from sascsv.errors import SasCsvError
from sascsv.formats.convert import write_unstaged
from sascsv.formats.inputs import Dataset
from sascsv.formats.parquet.splice import rows_of_groups, shape_of, splice
from sascsv.formats.parquet.write import write
from sascsv.formats.records.changes import has_changed
from sascsv.formats.records.recipe import Recipe, as_json, digest_of
from sascsv.formats.records.record import Record, read_record, write_record
from sascsv.options import Options
from sascsv.queries.tables.used_columns import used_among
from sascsv.staging import staged
from sascsv.study.steps.base import Task
from sascsv.study.steps.conversions import MORE_COLUMNS, Conversion
from sascsv.study.steps.ownership import remove
from sascsv.study.steps.upgrades import needs_rewriting


class QueryCopy(Conversion):
    """Its recipe is that of all the columns, so one more of them outdates no result."""

    extends_output = True

    def __init__(self, study: Study, dataset: Dataset, options: Options) -> None:
        name = f"tables/{digest_of(as_json(options.deciding_values('parquet')))[:8]}/{dataset.name}"
        output = study.work / f"{name}.parquet"
        if options == study.options_for(dataset.name):  # it stands in for the ordinary output
            name = f"parquet/{dataset.name}"
        super().__init__(name, output, dataset, "parquet", options)
        self.uses: list[list[str]] = []  # of each query, the texts that name its columns

    def difference(self, record: Record) -> str | None:
        return super().difference(record) or (MORE_COLUMNS if self.lacks_columns(record) else None)

    def lacks_columns(self, record: Record) -> bool:
        wanted = self._wanted([column.name for column in record.source_columns])
        return not wanted <= {column.name for column in record.columns}

    def serves(self, used: list[str] | None) -> bool:
        """Whether it is up to date, and has these columns already."""
        if not (used and (record := self._current)):
            return False
        needed = used_among([column.name for column in record.source_columns], used)
        return set(needed) <= {column.name for column in record.columns}

    @cached_property
    def _current(self) -> Record | None:
        return self._still_right(self.recipe) if self.output.exists() else None

    def convert(self, target: Path, task: Task) -> None:
        origin = task.made_from()
        old = self._still_right(origin)
        held = {column.name for column in old.columns} if old else set()
        with self._open(task) as source, staged(target) as path:

            def decode(names: set[str]) -> Record:
                view = source.narrowed([n for n, c in enumerate(source.columns) if c.name in names])
                record = write_unstaged(view, path, origin, partial(write, is_quick=True))
                return replace(record, source_columns=source.columns)

            new = self._wanted([column.name for column in source.columns]) - held
            record = decode(new or held)  # with none that is new, it was forced
            if old and new:
                # Another version of sascsv may have cut its rows otherwise.
                fits = rows_of_groups(path) == rows_of_groups(self.output)
                record = self._spliced(path, record, old) if fits else decode(new | held)
            write_record(path, record)

    def _wanted(self, names: list[str]) -> set[str]:
        if not self.decodes_pages:
            return set(names)
        return {name for texts in self.uses for name in used_among(names, texts)}

    def _still_right(self, origin: Recipe) -> Record | None:
        with suppress(SasCsvError, OSError):
            old = read_record(self.output)
            if old and old.made_from == origin and not has_changed(self.output, old):
                return None if needs_rewriting(old, "aside") else old
        return None

    def _spliced(self, path: Path, new: Record, old: Record) -> Record:
        """Adds the old file's columns to the new one at `path`."""

        files = {
            path.replace(added := path.with_suffix(".new")): new.columns,
            self.output: old.columns,
        }
        names = {column.name for own in files.values() for column in own}
        columns = [column for column in new.source_columns if column.name in names]
        shape = shape_of(added, new.columns) | shape_of(self.output, old.columns)
        checksum = splice(files, columns, shape, new.label, path)
        remove(added)
        return replace(new, checksum=checksum, columns=columns, unusual=new.unusual | old.unusual)
