"""The steps behind `snakemake verify`."""

from __future__ import annotations

from pathlib import Path

from sascsv.checksum import Checksum
from sascsv.errors import SasCsvError, about, explaining
from sascsv.formats.records.changes import state_of
from sascsv.formats.records.guard import Guard
from sascsv.formats.records.record import Record, required_record
from sascsv.options import Options
from sascsv.study.steps.base import Step, Task, write_text
from sascsv.study.steps.conversions import Conversion
from sascsv.study.steps.ownership import check_output


class Verification(Step):
    """Of a conversion, every cell against a second reader. Of a result, each file's checksum."""

    def __init__(self, checked: Step, folder: Path) -> None:
        super().__init__(f"verify/{checked.name}", folder / f"{checked.name}.txt")
        self._checked = checked

    @property
    def needs(self) -> list[Step]:
        return [self._checked]

    def difference(self, record: Record) -> str | None:
        is_untouched = record.watched == self._states()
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
                    if Checksum.of_path(path) != (checksum or required_record(path).checksum):
                        raise SasCsvError(
                            "it has changed since it was made. Run snakemake to redo it."
                        )
            verdict = f"{len(watched)} files match their checksums."
        write_text(self.output, verdict + "\n", task.made_from(), watched)

    def _files(self) -> dict[Path, Checksum | None]:
        return self._checked.files_made(required_record(self._checked.output))

    def _states(self) -> dict[str, list[int]]:
        return {str(path): list(state_of(path)) for path in self._files()}
