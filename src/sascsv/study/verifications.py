"""The steps behind `snakemake verify`."""

from __future__ import annotations

from pathlib import Path

from sascsv.errors import SasCsvError, about, explaining
from sascsv.formats.guard import Guard
from sascsv.formats.record import Checksum, Record, read_record, state_of
from sascsv.options import Options
from sascsv.study.conversions import Conversion
from sascsv.study.ownership import check_output
from sascsv.study.steps import Step, Task, write_text


class Verification(Step):
    """Of a conversion, every cell against a second reader. Of a result, each file's checksum."""

    def __init__(self, checked: Step, folder: Path) -> None:
        super().__init__(f"verify/{checked.name}", folder / f"{checked.name}.txt")
        self._checked = checked

    @property
    def needs(self) -> list[Step]:
        return [self._checked]

    def difference(self, record: Record) -> str | None:
        is_untouched = record.get("watched") == self._states()
        return super().difference(record) or (None if is_untouched else "an input has changed")

    def check(self, guard: Guard) -> None:
        check_output(self.output, guard)

    def run(self, task: Task) -> None:
        checked, watched = self._checked, self._states()
        if isinstance(checked, Conversion):
            from sascsv.formats.verify import verify_file

            options = Options(threads=task.threads)
            rows, columns = verify_file(
                checked.dataset.path, checked.output, options, task.progress
            )
            verdict = f"{rows} rows of {columns} columns agree."
        else:
            for path, checksum in self._files().items():
                with about(path), explaining("read", path):
                    stated = checksum or read_record(path)
                    if not stated or Checksum.of_path(path) != Checksum.stated_in(stated):
                        raise SasCsvError(
                            "it has changed since it was made. Run snakemake to redo it."
                        )
            verdict = f"{len(watched)} files match their checksums."
        write_text(self.output, verdict + "\n", task.origin() | {"watched": watched})

    def _files(self) -> dict[Path, Record | None]:
        return self._checked.files_made(read_record(self._checked.output) or {})

    def _states(self) -> dict[str, list[int]]:
        return {str(path): list(state_of(path)) for path in self._files()}
