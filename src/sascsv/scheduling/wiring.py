"""What the rules ask of a study: each job's files and resources, by its wildcards."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from sascsv.config.model import Origin
from sascsv.errors import SasCsvError, explaining
from sascsv.formats.location import file_of
from sascsv.formats.records.recipe import digest_of
from sascsv.formats.records.record import record_path
from sascsv.interrupts import forwarding_ctrl_c
from sascsv.parallel import allowed_threads
from sascsv.report.page import Report
from sascsv.scheduling import resources
from sascsv.scheduling.constraints import Constraints
from sascsv.scheduling.ending import reporting
from sascsv.scheduling.placement import Placement
from sascsv.study.plan import Plan
from sascsv.study.runs.input_states import InputStates
from sascsv.study.runs.lock import STATE, SUPERSEDED, is_superseded, refuse_if_running
from sascsv.study.runs.logs import LOGS
from sascsv.study.runs.one_pass import can_share
from sascsv.study.steps.base import Step
from sascsv.study.steps.batches import CROWD, Batch
from sascsv.study.steps.conversions import MORE_COLUMNS, Conversion, JoinShards
from sascsv.study.steps.upgrades import LETTERS_MOVE

Wildcards = Any  # Snakemake's: their values by name
_WORTH_A_BATCH = 20
_PLACEHOLDER = re.compile(r"[{}]|<\w+>")  # Snakemake's wildcards and path variables
# The output that each set of wildcards stands for, below the output folder.
_OUTPUTS = {
    ("dataset", "format"): "{format}/{dataset}.{format}",
    ("dataset", "format", "part"): ".work/shards/{format}/{dataset}.{format}/{part}.{format}",
    ("table",): ".work/tables/{table}.parquet",
    ("batch",): ".work/batches/{batch}",
    ("published",): ".work/batches/{published}.published",
    ("query",): ".work/results/{query}.parquet",
    ("query", "variant"): ".work/variants/{variant}/{query}.parquet",
    ("portion",): ".work/pieces/{portion}",
    ("checked",): ".work/verified/{checked}.txt",
    (): "report.html",
}


@contextmanager
def plain_faults() -> Iterator[None]:
    try:
        yield
    except SasCsvError as error:
        sys.exit(f"sascsv: {error}")


@dataclass(frozen=True)
class Host:
    """What we need of the Snakemake that runs us."""

    is_main: bool  # false in a cluster job, which is told what to run and judges nothing
    ancient: Callable[[str], Any]
    judged: Callable[[str], Any]  # an input that is never newer, but does pass a rerun on
    only_verifies: Callable[[], bool]
    forces_all: Callable[[], bool]
    has_rule_for: Callable[[str], bool]


class Wiring:
    def __init__(self, origin: Origin, host: Host) -> None:
        self._host, self._is_main = host, host.is_main
        self._verdicts: dict[Step, str | None] = {}
        self.may_batch = False  # only in a run that is to make everything
        self.is_running = not host.is_main
        self._sharing: dict[tuple[str, tuple[int, int] | None], list[Conversion]] = {}
        self._reasons: set[Path] = set()
        self._slots = threading.Semaphore(allowed_threads())
        with plain_faults():
            if not host.is_main and is_superseded():
                raise SasCsvError(SUPERSEDED)
            self.plan = Plan(origin)
            self.config = self.plan.study.config
            if any(map(_PLACEHOLDER.search, (self.config.output, *self.config.queries))):
                raise SasCsvError(
                    "Snakemake allows no braces, and no word in angle brackets, in `output` or in "
                    "a query's name."
                )
            if host.is_main and any(word.startswith("--delete-") for word in sys.argv):
                refuse_if_running()  # Snakemake would only warn
            if host.is_main:
                self.plan.check()
            self._report = Report(self.plan)
            self._steps = self.plan.steps | {self._report.output: self._report}
        self.admits, self.placement = Constraints(self.plan), Placement(self.plan, host.is_main)
        self.program, self.arguments = _own_program(), shlex.join(origin.as_arguments())

    # What the targets are.

    def path(self, pattern: str) -> str:
        """Below the output folder."""
        return str(self.plan.study.output / pattern)

    def log(self, pattern: str) -> str:
        """Snakemake wants one name for a job's log, so that is a link to its latest attempt's."""
        return str(STATE / "logs" / f"{pattern}.log")

    def wanted(self, _: Wildcards) -> list[str]:
        batches = self._batches if self.may_batch else {}
        steps = (batches[s].publishing if s in batches else s for s in self.plan.wanted)
        return [str(path) for step in dict.fromkeys(steps) for path in self._files_of(step)]

    def verified(self, _: Wildcards) -> list[str]:
        return [str(step.output) for step in self.plan.verifications]

    # A job's inputs and resources.

    def inputs(self, wildcards: Wildcards) -> dict[str, Any]:
        if not (step := self._step(wildcards)):
            return {"source": "(no dataset of the study)"}
        files = {name: file_of(f.path) for name, f in step.files.items()}
        if "record" in files and isinstance(step, Conversion) and not files["record"].exists():
            del files["record"]
        # Snakemake overlooks a missing input as long as the output exists.
        for path in files.values() if self._is_main else ():
            if not path.exists() and not self._host.has_rule_for(str(path)):
                sys.exit(
                    f"sascsv: {path}: there is no such file, and no rule makes it. Check its path."
                )
        made = [path for needed in step.needs for path in self._files_read(step, needed)]
        if step is self._report:
            made = list(map(Path, self.wanted(wildcards)))
        if leader := self._leader_of(step):
            made.append(leader.output)
        found: dict[str, Any] = {"made": [self._timed(path, step) for path in made]}
        if isinstance(step, Conversion):
            found["source"] = self._timed(files.pop("source"), step)
        found["files"] = [self._timed(path, step) for path in files.values()]
        if self._is_main and (reason := self._outdated(step)):
            if self.may_batch and (batch := self._batches.get(step)):
                batch.publishing.left_out.add(step)
            if self._was_made_before(step):
                found["outdated"] = self._newer_than_all(reason)
        return found

    def members(self, wildcards: Wildcards) -> list[Any]:
        batch = self._step(wildcards)
        assert isinstance(batch, Batch)
        sources = (file_of(m.dataset.path) for m in batch.members)
        return [self._timed(path, batch) for path in sources]

    def size(self, wildcards: Wildcards) -> int:
        step = self._step(wildcards)
        return step.size if step else 0

    def threads(self, wildcards: Wildcards) -> int:
        step = self._step(wildcards)
        # Each round of the scheduler visits every ready job, so a crowd goes out in one round.
        if not step or (
            len(self._steps) > CROWD and self.placement.is_small(step) and not step.needs_a_job
        ):
            return 0
        return resources.threads(step, self.config)

    def memory_mb(self, wildcards: Wildcards, attempt: int) -> int:
        step = self._step(wildcards)
        return resources.memory_mb(step, self.config, attempt) if step else 0

    def minutes(self, wildcards: Wildcards, attempt: int) -> int:
        step = self._step(wildcards)
        return resources.minutes(step, self.config, attempt) if step else 0

    def nodes(self, wildcards: Wildcards) -> int:
        step = self._step(wildcards)
        return step.nodes if step else 1

    def io(self, wildcards: Wildcards) -> int:
        """Its share of `max_io_jobs`."""
        step = self._step(wildcards)
        return int(isinstance(step, Conversion | Batch))

    # Running.

    def makes(self, output: str) -> Step | None:
        path = Path(output)
        if path not in self._steps and path.is_relative_to(self.plan.study.output):
            return self._others.get(path)
        return self._steps.get(path)

    def run_in_place(self, step: Step, threads: int, memory_mb: int) -> bool:
        """Returns whether it succeeded. If not, the cause is printed, as its command would."""
        try:
            with self._slots:
                if step is not self._report and self._follows_a_users_rule(step):
                    step = Plan(self.plan.origin).step_for(step.output)  # its inputs may be new
                self.plan.one_pass.run(step, max(threads, 1), memory_mb)
        except SasCsvError as error:
            print(f"sascsv: {error}", file=sys.stderr)
            return False
        return True

    def link_log(self, step: Step, link: str) -> None:
        with suppress(OSError, ValueError):
            latest = max((LOGS / step.name).glob("*.log"))
            os.symlink(os.path.relpath(latest.resolve(), Path(link).parent.resolve()), link)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Around a real run."""
        verifies = self._host.only_verifies()
        for step in self._steps.values():
            renews = not (verifies or step is self._report or self._outdated(step))
            _move_times_into_the_past([record_path(step.output), *self._files_of(step)])
            if renews:
                step.renew_records()
        self.plan.one_pass.forget_requests()
        self.is_running = True
        files = InputStates(self.plan)
        with plain_faults(), reporting(self.plan, self._report, verifies):
            with forwarding_ctrl_c():
                yield
            files.check(step.output for step in self._verdicts)

    def _step(self, wildcards: Wildcards) -> Step | None:
        values = dict(wildcards.items())
        return self.makes(self.path(_OUTPUTS[tuple(sorted(values))].format(**values)))

    @cached_property
    def _others(self) -> dict[Path, Step]:
        steps = (*self.plan.optional_steps, *self.plan.results.values())
        return {path: step for step in steps for path in self._files_of(step)}

    @cached_property
    def _batches(self) -> dict[Step, Batch]:
        """For each member that is due, its batch, if enough of that is due."""
        found: dict[Step, Batch] = {}
        if self._is_main:
            for batch in self.plan.batches:
                if len(due := list(filter(self._outdated, batch.members))) >= _WORTH_A_BATCH:
                    found |= dict.fromkeys(due, batch)
        return found

    def _leader_of(self, step: Step) -> Step | None:
        """The step whose job is to make this one too: the first that Snakemake asked about."""
        if not (self.may_batch and self._is_main and isinstance(step, Conversion)):
            return None
        is_due = self._host.forces_all() or (self._outdated(step) and self._outdated(step.whole))
        if not is_due or not can_share(step) or step in self._batches:
            return None
        together = self._sharing.setdefault((step.dataset.name, step.part), [])
        # What only the queries read may turn out not to be needed, so it does not lead.
        if step not in together and (together or step.whole in self._wanted):
            together.append(step)
            if self.is_running and together[1:]:
                with plain_faults():
                    self.plan.one_pass.ask(together[0], together[1:])
        return together[0] if step in together[1:] else None

    def _outdated(self, step: Step) -> str | None:
        if step not in self._verdicts:
            # `verify` is there to report an output that was changed, not to make it again.
            self._verdicts[step] = step.outdated(check_contents=not self._host.only_verifies())
        return self._verdicts[step]

    def _timed(self, path: Path, step: Step) -> Any:
        """The records decide what is outdated, so an input's time must not say otherwise."""
        if _PLACEHOLDER.search(name := str(path)):
            name = self._link_to(path)
        if not self._is_main or not path.exists():
            return name
        if path.stat().st_mtime > time.time():
            # Snakemake fails a job whose output is older than an input. A link has its own time.
            is_made = path in self._steps or self._host.has_rule_for(name)
            return self._host.ancient(name if is_made else self._link_to(path))
        if (maker := self._steps.get(path)) and self._is_unaffected(step, maker):
            return self._host.ancient(name)
        # Where a result is missing, Snakemake rightly compares times with what was made from it.
        is_visible = step in self._wanted or ".work" not in step.output.parts
        return name if is_visible and not step.output.exists() else self._host.judged(name)

    def _is_unaffected(self, step: Step, maker: Step) -> bool:
        """Tells whether the step stays right although `maker` is to run again."""
        reason = self._outdated(maker) if maker.extends_output or maker.is_query else None
        keeps_rows = reason == MORE_COLUMNS or (reason == LETTERS_MOVE and step.reads_rows(maker))
        return keeps_rows and not self._outdated(step)

    def _was_made_before(self, step: Step) -> bool:
        """Then a user's rule may hold what it was, even if the output has been deleted."""
        if any(path.exists() for path in self._files_of(step)):
            return True
        return step in self._wanted and (LOGS / step.name).exists()

    @cached_property
    def _wanted(self) -> set[Step]:
        return set(self.plan.wanted)

    def _follows_a_users_rule(self, step: Step) -> bool:
        steps = [step]
        for each in steps:
            steps += [needed for needed in each.needs if needed not in steps]
        return any(self._host.has_rule_for(str(f.path)) for s in steps for f in s.files.values())

    def _newer_than_all(self, reason: str) -> str:
        """An input that makes Snakemake redo a step, even with no metadata, and that says why."""
        path = STATE / "outdated" / reason.replace(" ", "-")
        if path not in self._reasons:
            with plain_faults(), explaining("write", path):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(str(time.time_ns()))
            self._reasons.add(path)
        return str(path)

    def _link_to(self, path: Path) -> str:
        link = STATE / "links" / digest_of(os.fsencode(path.absolute()).hex())
        with plain_faults(), explaining("write", link), suppress(FileExistsError):
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(path.absolute())
        return str(link)

    def _files_of(self, step: Step) -> list[Path]:
        return [step.output, *(step.further_outputs if step.is_query else [])]

    def _files_read(self, step: Step, needed: Step) -> list[Path]:
        # A shard's record is temporary too, and must last until it is read.
        return [
            needed.output,
            *([record_path(needed.output)] if isinstance(step, JoinShards) else []),
        ]


def _own_program() -> str:
    """Returns the command for the sascsv beside this Snakemake, whatever the user's PATH holds."""
    found, own = shutil.which("sascsv"), Path(sys.executable).with_name("sascsv")
    if found and os.path.realpath(found) == os.path.realpath(own):
        return "sascsv"
    return shlex.join([sys.executable, "-P", "-m", "sascsv"])


def _move_times_into_the_past(paths: list[Path]) -> None:
    """Snakemake cannot redo an output that is dated ahead, or a step that reads one.

    Each gets a later time than the one before it, so an edit after its record stays visible.
    """
    now, existing = time.time(), [path for path in paths if path.exists()]
    if any(path.stat().st_mtime > now for path in existing):
        for number, path in enumerate(existing):
            with suppress(OSError):
                os.utime(path, (moment := now - 3 + min(number, 1), moment))
