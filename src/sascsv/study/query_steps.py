"""The steps that run a study's queries."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from sascsv.columns import unique_names
from sascsv.formats.inputs import dataset_name
from sascsv.formats.record import columns_to_json
from sascsv.queries.model import Query
from sascsv.queries.run import suffixes_of
from sascsv.queries.scope import Scope
from sascsv.queries.tables import Member, Table
from sascsv.study.catalog import Catalog
from sascsv.study.conversions import conversion_steps
from sascsv.study.ownership import QUERY_SUFFIXES
from sascsv.study.recipes import Input, Recipe, as_json, digest_of
from sascsv.study.rehearsal import Rehearsal, piece_of
from sascsv.study.steps import Step
from sascsv.version import WRITER_VERSIONS


class QueryPlanner:
    """Adds to `steps`, each step after those that it needs."""

    def __init__(self, catalog: Catalog, rehearsal: Rehearsal, steps: dict[str, Step]) -> None:
        self._catalog, self._study, self._rehearsal = catalog, catalog.study, rehearsal
        self._steps = steps
        self._makers: dict[str, Step] = {}  # by the path of a member

    def plan(self) -> list[Step]:
        """Returns the steps that make the results."""
        queries = self._catalog.queries
        safe_names = unique_names(map(dataset_name, queries))
        return [
            self._plan_query(name, query, f"queries/{safe_name}")
            for (name, query), safe_name in zip(queries.items(), safe_names, strict=True)
        ]

    def _maker(self, member: Member) -> Step:
        """The step that stores a member as Parquet. A dataset gets one only when it is read."""
        if member.path not in self._makers:
            self._makers[member.path] = self._conversion(member.name, "parquet", member.path)
        return self._makers[member.path]

    def _conversion(self, name: str, extension: str, path: str) -> Step:
        dataset, copy = self._study.datasets[name], self._catalog.copies.get(path)
        steps = list(conversion_steps(self._study, dataset, extension, copy))
        return [self._steps.setdefault(step.name, step) for step in steps][-1]

    def _maker_of_file(self, path: Path) -> Step:
        if query := self._catalog.query_writing.get(path):
            return self._makers[str(self._study.stored_result(query))]
        return self._conversion(*self._catalog.conversion_writing[path], str(path))

    def _plan_query(self, name: str, query: Query, job: str) -> Step:
        scope = self._catalog.scope(name, query, self._catalog.inputs[name])
        args: dict[str, Any] = {"query": query.model_dump(), "scope": scope.model_dump()}
        needs = {member.path: self._maker(member) for member in scope.members}
        if pieces := self._pieces(query, scope, job):
            needs = {step.output: step for step in pieces.values()}
            args["pieces"] = [{"name": key, "path": step.output} for key, step in pieces.items()]
        folder = self._study.query_folder
        paths = (folder / (name + suffix) for suffix in QUERY_SUFFIXES)
        args["retired"] = [str(path) for path in paths if path not in self._catalog.query_writing]
        versions = {f"{key} writer": WRITER_VERSIONS.get(key, 1) for key in query.formats}
        settings = _settings(query, scope, scope.tables.values())
        step = self._step(
            job, query, scope, self._study.stored_result(name), settings, needs, args, versions
        )
        also = [str(folder / (name + suffix)) for suffix in suffixes_of(query)]
        self._steps[job] = self._makers[step.output] = replace(step, also=also, job=job)
        return self._steps[job]

    def _pieces(self, query: Query, scope: Scope, job: str) -> dict[str, Step]:
        """A step for each dataset, if the query is row-wise and reads a stack of them."""
        tables = [scope.tables[name.casefold()] for name in query.from_]
        is_stack = len(tables) > 1 or any(table.stacked for table in tables)
        if not query.per_dataset or (query.stacks and not is_stack):
            return {}
        columns = self._rehearsal.input_columns.get(scope.name) if query.stacks else []
        # If only the other datasets' values can tell their columns, each piece must wait for all.
        names = query.reads(self._catalog.table_names()) + (query.from_ if columns is None else [])
        whole = {name.casefold(): scope.tables[name.casefold()] for name in names}
        own_scope = scope.model_copy(update={"tables": whole})
        among = None if columns is None else columns_to_json(query.shared_with_pieces(columns))
        shared = {"query": query.model_dump(), "scope": own_scope.model_dump(), "among": among}
        layout = digest_of(among)
        pieces = {}
        for table, member in [(t, member) for t in tables for member in t.members]:
            piece, name = (
                piece_of(table, member, query),
                f"{job}/datasets/{dataset_name(member.name)}",
            )
            settings = _settings(query, own_scope, [piece, *whole.values()], is_piece=True)
            needs = {m.path: self._maker(m) for m in (member, *own_scope.members)}
            path = self._study.work / "pieces" / scope.name / (member.name + query.piece_suffix)
            args = shared | {"piece": piece.model_dump()}
            step = self._step(
                name, query, scope, path, settings | {"layout": layout}, needs, args, {}
            )
            pieces[member.name] = self._steps[name] = replace(step, size=needs[member.path].size)
        return pieces

    def _step(
        self,
        name: str,
        query: Query,
        scope: Scope,
        output: Path,
        settings: dict[str, Any],
        needs: dict[str, Step],
        args: dict[str, Any],
        versions: dict[str, int],
    ) -> Step:
        files = self._catalog.files[scope.name]
        makers = {
            step.name: step for step in (*needs.values(), *map(self._maker_of_file, files.made))
        }
        inputs = {
            str(file): Input("named" if query.kind == "stream" else "file", str(file))
            for file in files.plain
        }
        identities = {key: file.identity() for key, file in inputs.items()}
        for key, step in makers.items():
            inputs[key], identities[key] = Input("made", step.output), step.recipe.digest
        recipe = Recipe({query.kind: query.version} | versions, as_json(settings), identities)
        size = sum(step.size for step in needs.values())
        return Step(
            name,
            f"query_{query.kind}",
            "query",
            str(output),
            recipe,
            inputs,
            args,
            list(makers),
            size,
        )


def result_check(result: Step, folder: Path) -> Step:
    return Step(
        name=f"verify/{result.name}",
        rule="compare",
        action="verify_result",
        output=str(folder / f"{result.name}.txt"),
        recipe=Recipe({}, {}, {"result": result.recipe.digest}),
        inputs={},
        args={"result": result},
        needs=[result.name],
    )


def _settings(
    query: Query, scope: Scope, tables: Iterable[Table], is_piece: bool = False
) -> dict[str, Any]:
    """Only what differs from the defaults, so that a new setting outdates no result."""
    for_output = {"formats"} if is_piece else None
    of_scope = {"person", "codes"} | (
        set() if is_piece else {"threshold", "rivals", "writes_labels"}
    )
    settings = query.model_dump(exclude_defaults=True, exclude=for_output)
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
    return settings
