"""A job is what Snakemake schedules: some steps, and the resources that they need."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from sascsv.errors import SasCsvError
from sascsv.study.steps import Step

RUNS = Path(".snakemake/sascsv")
SUPERSEDED = "a newer run of the workflow has taken this job's place."

# A cluster job takes seconds to start, in which it could have converted a gigabyte.
_SMALL_BYTES, _BATCH_BYTES, _BATCH_STEPS, _UNBATCHED = 2**28, 2**32, 500, 8
_BYTES_PER_THREAD = 2**30  # on less, a second thread would mostly wait for the job to start
# Far slower than measured, because a shared file system can be. A generous limit costs little.
_BYTES_PER_MINUTE = {"compare": 2 * 10**8}
_USUAL_BYTES_PER_MINUTE = 10**9
# Two Snakemakes and one Python wait in every Slurm job.
_BASE_MB, _MB_PER_THREAD = 1000, 250


@dataclass(frozen=True)
class Job:
    run: str
    rule: str
    name: str
    steps: list[Step]
    needs: list[str]  # receipts
    max_threads: int
    query_memory_mb: int
    forced: bool

    @property
    def receipt(self) -> str:
        """The file that tells Snakemake that the job is done."""
        return receipt_of(self.run, self.rule, self.name)

    @property
    def size(self) -> int:
        return sum(step.size for step in self.steps)

    @property
    def summary(self) -> str:
        paths = (path for step in self.steps for path in (step.output, *step.also[:1]))
        outputs = [path for path in paths if ".work" not in Path(path).parts]
        names = outputs or [step.name for step in self.steps]
        more = f" and {len(names) - 3:,} more" if len(names) > 3 else ""
        return ", ".join(names[:3]) + more

    def threads(self, attempt: int) -> int:
        largest = max(step.size for step in self.steps)
        return min(self.max_threads, attempt * (1 + largest // _BYTES_PER_THREAD))

    def memory_mb(self, attempt: int) -> int:
        needed = _BASE_MB + _MB_PER_THREAD * self.threads(1)
        if self.rule.startswith("query"):
            needed = min(
                self.query_memory_mb, needed + 2 * max(s.size for s in self.steps) // 10**6
            )
        return attempt * needed

    def minutes(self, attempt: int) -> int:
        rate = _BYTES_PER_MINUTE.get(self.rule, _USUAL_BYTES_PER_MINUTE)
        base = 60 if self.rule.startswith("query") else 15
        return attempt * (base + len(self.steps) // 20 + math.ceil(self.size / rate))

    def save(self) -> None:
        path = job_file(self.run, self.name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(vars(self), default=vars))

    @classmethod
    def load(cls, run: str, name: str) -> Job:
        try:
            stated = json.loads(job_file(run, name).read_text())
        except FileNotFoundError:
            raise SasCsvError(SUPERSEDED) from None
        return cls(**stated | {"steps": [Step.from_json(step) for step in stated["steps"]]})

    @property
    def is_superseded(self) -> bool:
        return not job_file(self.run, self.name).exists()


def receipt_of(run: str, rule: str, name: str) -> str:
    return f"{RUNS}/{run}/{rule}/{name}.done"


def job_file(run: str, name: str, suffix: str = ".json") -> Path:
    return RUNS / run / "jobs" / (name + suffix)


def group_steps(steps: Sequence[Step]) -> dict[tuple[str, str], list[Step]]:
    """Steps by the rule and name of their job."""
    readers: dict[str, set[str]] = {}
    for step in steps:
        for name in step.needs if step.rule.startswith("query") else ():
            readers.setdefault(name, set()).add(step.args.get("scope", {}).get("name", ""))

    jobs: dict[tuple[str, str], list[Step]] = {}
    small: dict[tuple[str, frozenset[str]], list[Step]] = {}
    for step in steps:
        if step.job or step.size >= _SMALL_BYTES:
            jobs.setdefault((step.rule, step.job or step.name), []).append(step)
        else:
            # A bad file fails its batch, which must hold up only the queries that read that file.
            small.setdefault((step.rule, frozenset(readers.get(step.name, ()))), []).append(step)
    is_crowded = sum(map(len, small.values())) > _UNBATCHED
    for (rule, _), alike in small.items():
        for batch in _batches(alike) if is_crowded else ([step] for step in alike):
            more = f"-and-{len(batch) - 1}-more" if batch[1:] else ""
            jobs[rule, batch[0].name + more] = batch
    return jobs


def _batches(steps: Sequence[Step]) -> Iterator[list[Step]]:
    batch: list[Step] = []
    size = 0
    for step in steps:
        if len(batch) == _BATCH_STEPS or size + step.size > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
        batch.append(step)
        size += step.size
    yield batch
