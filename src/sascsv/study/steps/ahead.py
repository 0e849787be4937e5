"""An output that another job has made ahead, in a folder of its own."""

from __future__ import annotations

import shutil
from pathlib import Path

from sascsv.errors import explaining
from sascsv.formats.records.record import read_record
from sascsv.staging import move_staged, staged
from sascsv.study.steps.conversions import Conversion
from sascsv.study.steps.inputs import watch
from sascsv.study.steps.ownership import remove
from sascsv.study.steps.upgrades import needs_rewriting


def is_ready(step: Conversion, prepared: Path) -> bool:
    """Not if it failed, or if its input has changed since."""
    if not (prepared.exists() and (record := read_record(prepared))):
        return False
    made_from = watch(step.versions, step.settings, step.inputs)()
    is_unfit = step.lacks_columns(record) or needs_rewriting(record, step.options.letters_in_csv)
    return record.made_from == made_from and not is_unfit


def adopt(step: Conversion, prepared: Path) -> bool:
    """Moves it into place, if it is ready."""
    if not is_ready(step, prepared):
        return False
    step.check(step.own_guard())
    remove(step.output)
    with explaining("write", step.output):
        step.output.parent.mkdir(parents=True, exist_ok=True)
        if prepared.stat().st_dev == step.output.parent.stat().st_dev:
            move_staged(prepared.parent, step.output.parent)
        else:
            with staged(step.output) as path:
                shutil.copytree(prepared.parent, path.parent, dirs_exist_ok=True)
            shutil.rmtree(prepared.parent)
    return True
