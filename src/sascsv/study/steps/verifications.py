"""The steps behind `snakemake verify`."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from sascsv.core.checksum import Checksum
from sascsv.core.errors import SasCsvError, error_context, wrap_os_errors
from sascsv.core.options import Options
from sascsv.records.changes import state_of
from sascsv.records.record import Record, required_record
from sascsv.study.steps.base import Step, Task, write_text
from sascsv.study.steps.conversions import Conversion
from sascsv.study.steps.reasons import Reason


@dataclass(frozen=True, eq=False, kw_only=True)
class Verification(Step):
    """Compares a conversion's cells with a second reader, or a result's files with checksums."""

    checked: Step

    def defect(self, record: Record) -> Reason | None:
        return None if record.watched == self._states() else Reason.INPUT

    def run(self, task: Task) -> None:
        checked, watched = self.checked, self._states()
        if isinstance(checked, Conversion):
            from sascsv.formats.verify import verify_file

            options = Options(threads=task.threads)
            rows, columns = verify_file(
                checked.dataset.path, checked.output, options, task.progress
            )
            verdict = f"{rows} rows of {columns} columns agree."
        else:
            for path, checksum in self._files().items():
                with error_context(path), wrap_os_errors("read", path):
                    if Checksum.of_path(path) != (checksum or required_record(path).checksum):
                        raise SasCsvError(
                            "it has changed since it was made. Run snakemake to redo it."
                        )
            verdict = f"{len(watched)} files match their checksums."
        write_text(self.output, verdict + "\n", task.made_from(), watched)

    def _files(self) -> dict[Path, Checksum | None]:
        return self.checked.files_made(required_record(self.checked.output))

    def _states(self) -> dict[str, list[int]]:
        return {str(path): list(state_of(path)) for path in self._files()}
