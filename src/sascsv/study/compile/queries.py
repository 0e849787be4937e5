"""Compiles a query's steps: its result, and for a row-wise kind a scan of each dataset."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sascsv.core.checksum import size_of
from sascsv.core.columns import Column
from sascsv.core.ranges import VERSION as DISCLOSURE_VERSION
from sascsv.engine.database import files_matching
from sascsv.engine.run.scope import Scope
from sascsv.engine.tables.stack import Stack
from sascsv.engine.tables.table import Member, MemberFiles, Table
from sascsv.formats.inputs import dataset_name
from sascsv.formats.registry import FORMATS
from sascsv.kinds.base import Query
from sascsv.kinds.execute import suffixes_of
from sascsv.kinds.partitioned import PartitionedQuery
from sascsv.records.recipe import digest_of
from sascsv.records.record import columns_to_json
from sascsv.study.compile.batches import QUICK_TO_READ, QUICK_TO_SCAN
from sascsv.study.compile.definitions import Definitions
from sascsv.study.compile.intermediates import can_skip_people, tables_to_narrow
from sascsv.study.compile.scopes import scope_of
from sascsv.study.headers import HeaderCache
from sascsv.study.steps.base import Step
from sascsv.study.steps.conversions import Conversion
from sascsv.study.steps.inputs import Input
from sascsv.study.steps.ownership import QUERY_SUFFIXES
from sascsv.study.steps.queries import DatasetScan, QueryResult

# The fields of a scope that can change a scan's rows, and those that can change a result's files.
_OF_SCANS = {"person", "codes"}
_OF_RESULTS = _OF_SCANS | {"threshold", "disclosure", "writes_labels", "xpt_version"}


class QueryCompiler:
    def __init__(self, steps: dict[Path, Step], headers: HeaderCache, whole: set[Path]) -> None:
        """Adds to `steps`, which has the conversions. Of the results in `whole`, all rows count."""
        self._steps, self._headers, self._needed_whole = steps, headers, whole
        self._makers = dict(steps)  # by any of their files
        self._scopes: dict[Path, Scope] = {}  # before any of their tables were narrowed
        # By the path of the whole result. For an intermediate, it is a step that its readers use.
        self.results: dict[Path, QueryResult] = {}

    def add(self, analysis: Definitions, name: str) -> None:
        """Adds the query's steps, unless it reads a query that has an error."""
        query, made = analysis.queries[name], analysis.files[name].made
        scope = scope_of(analysis, name, query, analysis.inputs[name])
        if not all(p in self._makers for p in (*made, *(Path(m.path) for m in scope.members))):
            return
        self._scopes[analysis.stored(name)] = scope
        if people := analysis.result_read_by(name):
            scope = self._narrowed(scope, tables_to_narrow(query, scope.person, False), people)
        folder, files = Path(scope.folder), _files_of(analysis, name)
        step_name = f"{analysis.study.below_output(folder)}/{analysis.safe_names[name]}"
        formats = [FORMATS[key] for key in query.formats if key in FORMATS]
        shared: dict[str, Any] = {
            "query": query,
            "files": files,
            "made_files": made,
            "may_be_slow": query.demands.may_be_slow or any(known.is_slow for known in formats),
            "needs_all_memory": query.demands.needs_all_memory
            or any(known.is_made_in_memory for known in formats),
            "nodes": query.demands.nodes,
            "engine_mb": query.demands.engine_mb,
        }
        scans = list(self._scans(analysis, step_name, scope, shared))
        needs = self._needed(scans or scope.members, made)
        own_bytes = sum(size_of(p) for p in {file.path for file in files.values()} if p.exists())
        outputs = [folder / (name + suffix) for suffix in suffixes_of(query)]
        any_outputs = (folder / (name + suffix) for suffix in QUERY_SUFFIXES)
        read_as_files = {path for files in analysis.files.values() for path in files.made}
        result = QueryResult(
            name=step_name,
            output=analysis.stored(name),
            further_outputs=outputs,
            needs={step.name: step.output for step in needs},
            needs_no_job=query.intermediate and not shared["may_be_slow"],
            versions=_result_versions(query, scope),
            settings=_settings(query, scope, scope.tables.values(), _OF_RESULTS, needs, made),
            size=own_bytes + sum(step.size for step in needs),
            scope=scope,
            variant=analysis.variant_name,
            partitions=[Member(name=s.table.members[0].name, path=str(s.output)) for s in scans],
            earlier_outputs=[p for p in any_outputs if analysis.query_writing.get(p, name) == name],
            read_as_files=read_as_files.intersection(outputs),
            **shared,
        )
        self.results[result.output] = result
        self._steps |= {step.output: step for step in (*scans, result)}
        self._makers |= dict.fromkeys([result.output, *outputs], result)

    def _narrowed(self, scope: Scope, keys: set[str], people: Table) -> Scope:
        """Returns the scope, with those of its intermediate tables cut down to these people."""
        tables = dict(scope.tables)
        for key in keys:
            step = self._makers[Path((member := tables[key].members[0]).path)]
            if (
                isinstance(step, QueryResult)
                and step.output not in self._needed_whole
                and can_skip_people(step.query, scope.person)
            ):
                subset = member.model_copy(update={"path": str(self._subset(step, people).output)})
                tables[key] = tables[key].model_copy(update={"members": [subset]})
        return scope.model_copy(update={"tables": tables})

    def _subset(self, whole: QueryResult, people: Table) -> Step:
        """Returns the step that computes an intermediate result for only these people."""
        whose = self._makers[Path(people.members[0].path)]
        output = whole.output.with_suffix(".for") / f"{digest_of(whose.name)}.parquet"
        if output not in self._makers:
            scope = self._scopes[whole.output]
            scope = self._narrowed(scope, tables_to_narrow(whole.query, scope.person, True), people)
            scope = scope.model_copy(update={"people": people})
            needs = self._needed(scope.members, whole.made_files)
            self._steps[output] = self._makers[output] = subset = replace(
                whole,
                name=f"{whole.name}/for/{whose.name}",
                output=output,
                needs={step.name: step.output for step in needs},
                scope=scope,
            )
            self.results[whole.output] = subset
        return self._makers[output]

    def _scans(
        self, analysis: Definitions, step_name: str, scope: Scope, shared: Mapping[str, Any]
    ) -> Iterator[DatasetScan]:
        """Yields one for each dataset, if the query is row-wise and reads a stack of them."""
        query, made = analysis.queries[scope.name], analysis.files[scope.name].made
        tables = [scope.tables[name.casefold()] for name in query.sources]
        is_stack = len(tables) > 1 or any(table.stacked for table in tables)
        if not (isinstance(query, PartitionedQuery) and query.scans_each_dataset):
            return
        if query.stacks and (not is_stack or (query.intermediate and not shared["may_be_slow"])):
            return
        columns = self._shared_columns(query, tables)
        names = analysis.tables_read_by(query) + (query.from_ if columns is None else [])
        others = {name.casefold(): scope.tables[name.casefold()] for name in names}
        scope = scope.model_copy(update={"tables": others})
        layout = digest_of(columns and columns_to_json(columns))
        for whole, member in ((table, member) for table in tables for member in table.members):
            table = whole.model_copy(update={"members": [member], "stacked": query.stacks})
            needs = self._needed([member, *scope.members], made)
            settings = _settings(query, scope, [table, *others.values()], _OF_SCANS, needs, made)
            settings.pop("formats", None)
            yield DatasetScan(
                name=f"{step_name}/datasets/{dataset_name(member.name)}",
                output=analysis.folders(scope.name).scan(
                    scope.name, member.name + query.partition_suffix
                ),
                needs={step.name: step.output for step in needs},
                versions=_versions(query, query.threshold),
                settings=settings | {"layout": layout},
                size=needs[0].size,
                needs_no_job=_is_quick(query, member, needs[0].size),
                scope=scope,
                table=table,
                shared_columns=columns,
                **shared,
            )

    def _shared_columns(
        self, query: PartitionedQuery, tables: Sequence[Table]
    ) -> list[Column] | None:
        """Returns what each scan must know of all the datasets, or None if only values can tell."""
        if not query.stacks:
            return []
        known = {}
        for member in (member for table in tables for member in table.members):
            header = self._headers.of(self._makers[Path(member.path)])
            if not (header and header.types_are_certain):
                return None
            known[member.path] = MemberFiles.expected(header.columns)
        stack = Stack(tables, lambda member: known[member.path])
        return query.shared_with_partitions(stack.relation("").columns)

    def _needed(self, read: Sequence[Member | Step], made: Sequence[Path]) -> list[Step]:
        steps = (self._makers[Path(x.path)] if isinstance(x, Member) else x for x in read)
        return list(dict.fromkeys([*steps, *(self._makers[path] for path in made)]))


def _is_quick(query: Query, member: Member, size: int) -> bool:
    most = QUICK_TO_SCAN if member.used else QUICK_TO_READ
    return size < most and not query.demands.may_be_slow


def _files_of(analysis: Definitions, name: str) -> dict[str, Input]:
    query, plain = analysis.queries[name], analysis.files[name].plain
    found = {str(p): Input("named" if query.may_write_its_files else "file", p) for p in plain}
    for key in analysis.lists_read_by(query):
        codes = analysis.codes[key]
        if codes.file and (path := Path(codes.file).expanduser()) in plain:
            found[f"{path}: codes.{key}"] = Input("file", path, codes.content)
            if not any(path in files_matching(pattern) for pattern in query.files()):
                found.pop(str(path), None)
    return found


def _versions(query: Query, threshold: int) -> dict[str, int]:
    protection = {"disclosure control": DISCLOSURE_VERSION} if threshold else {}
    return {query.kind: query.version} | protection


def _result_versions(query: Query, scope: Scope) -> dict[str, int]:
    formats = (key for key in query.formats if key in FORMATS)
    writers = {f"{key} writer": FORMATS[key].writer_version for key in formats}
    labels = {"labels": 1} if scope.writes_labels and not query.keeps_columns else {}
    return _versions(query, query.threshold) | writers | labels | _versions(query, scope.threshold)


def _settings(
    query: Query,
    scope: Scope,
    tables: Iterable[Table],
    of_scope: set[str],
    needs: Sequence[Step],
    made: Sequence[Path],
) -> dict[str, Any]:
    """Returns only what differs from the defaults, so that a new setting outdates no result."""
    settings = query.model_dump(exclude_defaults=True)
    settings |= {"params": own} if (own := query.params_in_files) else {}
    settings["study"] = scope.model_dump(exclude_defaults=True, include=of_scope)
    for holder in (settings, *settings["study"].get("codes", {}).values()):
        if "values" in holder:  # they may be many, and may be people's ids
            holder["values"] = digest_of(holder["values"])
    settings["tables"] = [
        {
            "datasets": [member.name for member in table.members],
            "stacked": table.stacked,
            "columns": {
                name: {key: value for key, value in vars(setting).items() if value is not None}
                for name, setting in table.columns.items()
            },
        }
        for table in tables
    ]
    # No recipe says where special missing values go, but a reader of the CSV file sees that.
    if made and (inline := [step.name for step in needs if _keeps_missing_codes(step)]):
        settings["special_missing_in_cells"] = inline
    return settings


def _keeps_missing_codes(step: Step) -> bool:
    if isinstance(step, QueryResult):
        return step.scope.keeps_missing_codes
    return isinstance(step, Conversion) and step.options.special_missing == "keep"
