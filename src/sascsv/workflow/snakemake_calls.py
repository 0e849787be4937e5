"""Every use of Snakemake's `workflow` object. Its documentation promises little of this.

These calls only read settings, or do what a command-line option does. They replace nothing.
"""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from snakemake.common.configfile import load_configfile
from snakemake.io import IOFile, is_callable

from sascsv.core.errors import SasCsvError
from sascsv.study.config import layout
from sascsv.study.config.model import Origin
from sascsv.study.schedule import Request
from sascsv.workflow.origin import origin_of

_NO_RATE_LIMIT = 100_000  # jobs a second, since a profile cannot say "none"


class Snakemake:
    def __init__(self, workflow: Any) -> None:
        """Wraps a Snakemake workflow.

        Call it while our Snakefile is being read, since that is when a module's settings are
        known.
        """
        self.workflow, self._module = workflow, workflow.modifier
        self.is_main: bool = workflow.is_main_process  # false inside a cluster job
        if workflow.storage_settings.default_storage_provider:
            raise SasCsvError("a storage provider is not supported. Use a shared file system.")

    def origin(self, config: dict[str, Any]) -> Origin:
        return origin_of(
            named=list(map(Path, self.workflow.overwrite_configfiles or [])),
            loaded={Path(file): load_configfile(file) for file in self.workflow.configfiles},
            overrides=self.workflow.config_settings.config,
            of_module=config if self._module.skip_configfile else None,
            prefix=self._module.path_modifier.prefix,
        )

    def offer_setting(self, key: str, value: Any) -> None:
        """Adds it to `config`, also for a Snakefile that uses us as a module."""
        for scope in filter(None, (self._module, self._module.parent_modifier)):
            value = scope.globals["config"].setdefault(key, value)

    def limit_resource(self, name: str, most: int) -> None:
        """Does what `--resources` does, unless the user has set that."""
        if name not in self.workflow.global_resources:
            self.workflow.register_resource(name, most)

    # The rest is known only once Snakemake builds its DAG.

    @property
    def only_verifies(self) -> bool:
        return set(self.workflow.dag_settings.targets) == {self._module.modify_rulename("verify")}

    @property
    def executor(self) -> str | None:
        """Returns the executor's name, or None if no job will really run."""
        plugin = self.workflow.executor_plugin
        return plugin.name if plugin and not (self.workflow.dryrun or self.workflow.touch) else None

    @property
    def only_touches(self) -> bool:
        return bool(self.workflow.touch)

    def request(self, report: Path, our_inputs: type) -> Request:
        """Returns what the user has asked Snakemake to make.

        Our rules are those that take their inputs from an instance of `our_inputs`.
        """
        workflow, settings = self.workflow, self.workflow.dag_settings
        targets = list(settings.targets or [workflow.default_target])
        target_rules = [workflow.get_rule(name) for name in filter(workflow.is_rule, targets)]
        asked = {
            *targets,
            *(str(f) for rule in target_rules for f in rule.input if not is_callable(f)),
        }
        named = [settings.forcerun, settings.forcetargets, settings.until, settings.omit_from]
        inputs = {text for rule in workflow.rules for text in _inputs_of(rule, our_inputs)}
        starts = tuple({text.partition("{")[0] for text in inputs if "{" in text})
        return Request(
            targets=set(targets),
            wants_everything=str(report) in asked,
            forces_all=settings.forceall,
            names_jobs=any(named) or not workflow.executor_plugin or workflow.touch,
            is_made_by_user=self.has_rule_for,
            may_be_read_by_user=lambda path: str(path) in inputs or str(path).startswith(starts),
        )

    def has_rule_for(self, path: Path) -> bool:
        return any(rule.is_producer(str(path)) for rule in self.workflow.rules)

    def forget(self, records: Iterable[Path], outputs: Iterable[Path]) -> None:
        """Does what `--cleanup-metadata` does, for the records and for any incomplete output.

        If one output of a job has no metadata, only its inputs' times can make Snakemake rerun it.
        And our outputs are whole or absent, so a killed run needs no `--rerun-incomplete`.
        """
        persistence = self.workflow.persistence
        incomplete = persistence._filter_incomplete_keys(list(map(str, outputs)))
        for path in (*map(str, records), *incomplete):
            persistence.cleanup_metadata(IOFile(path))

    def drop_unreachable_rate_limit(self) -> None:
        """Drops the default profile's limit, whose timer would keep the run for a last second."""
        settings = self.workflow.scheduling_settings
        if (limit := settings.max_jobs_per_timespan) and limit.max_jobs >= _NO_RATE_LIMIT:
            settings.max_jobs_per_timespan = None

    def unlock(self) -> None:
        """Does what `--unlock` does."""
        self.workflow.persistence.cleanup_locks()
        (self.workflow.persistence.path / "locks").mkdir(exist_ok=True)


def lift_limit_on_threads(workflow: Any) -> None:
    """Undoes the default profile's `cores: all`, which would cap a cluster job at our own cores."""
    from snakemake.utils import available_cpu_count

    if workflow.resource_settings.cores == available_cpu_count():
        workflow.register_resource("_cores", 2**16)


def _inputs_of(rule: Any, our_inputs: type) -> list[str]:
    """Returns its inputs as patterns. A function of the user's may return any path."""
    texts = [str(file) for file in rule.input if not is_callable(file)]
    functions = [f for f in rule.input if is_callable(f) and not _belongs_to(f, our_inputs)]
    # `rules.all.input` is the report, and a function that no longer shows that it is ours.
    from_all = sum(text.endswith(layout.REPORT) for text in texts) if rule.norun else 0
    return [*texts, *["{any}"] * (len(functions) > from_all)]


def _belongs_to(function: Any, owner: type) -> bool:
    wrapped = getattr(function, "_file", function)
    method = getattr(wrapped, "callable", wrapped)
    return isinstance(getattr(method, "__self__", None), owner)
