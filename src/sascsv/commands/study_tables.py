"""A study's tables and results, for use outside the workflow."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

from sascsv.config.model import Origin
from sascsv.errors import SasCsvError
from sascsv.formats.records.guard import Guard
from sascsv.parallel import allowed_threads
from sascsv.queries.engine.scope import Scope
from sascsv.queries.model import Query
from sascsv.report.findings import findings
from sascsv.study.plan import Plan
from sascsv.study.queries.definitions import Definitions
from sascsv.study.queries.scopes import note_uses, scope_of
from sascsv.study.runs.attempts import run_step
from sascsv.study.steps.conversions import Conversion, JoinShards


class StudyTables:
    def __init__(self, origin: Origin, say: Callable[[str], None]) -> None:
        self._plan, self._say = Plan(origin), say
        self._definitions = self._plan.definitions or Definitions(
            self._plan.study, self._plan.maker
        )
        self._plan.definitions = self._definitions
        self.memory_mb = self._plan.study.config.query_memory_mb
        if faults := [fault for analysis in self._plan.analyses for fault in analysis.faults]:
            raise SasCsvError("\n".join(faults))

    def scope_for(self, query: Query, without: Sequence[str] = ()) -> Scope:
        """Its datasets are converted if they need to be. Its results must be up to date."""
        definitions, plan = self._definitions, self._plan
        names = [*query.sources, *definitions.tables_read_by(query)]
        tables = {n.casefold(): definitions.table(n) for n in names if n not in without}
        note_uses(definitions, query, tables)
        scope = scope_of(definitions, "sql", query, tables)
        for member in scope.members:
            if not (step := plan.maker(Path(member.path))).outdated():
                step.renew_records()
            elif isinstance(step, Conversion):
                self._say(f"Converting {member.name} to Parquet, for this and later queries.")
                whole = step
                if isinstance(step, JoinShards):
                    whole = Conversion(
                        step.name, step.output, step.dataset, "parquet", step.options
                    )
                whole.check(Guard(plan.files_read(), redoes_changed=True))
                run_step(whole, allowed_threads(), 0)
                for line in findings(plan, [whole]):
                    self._say(line)
            else:
                raise SasCsvError(
                    f"the result of {member.name} is missing or outdated. Run snakemake first."
                )
        return scope

    def files_read(self) -> list[Path]:
        made = (path for files in self._definitions.files.values() for path in files.made)
        return [*self._plan.files_read(), *made]
