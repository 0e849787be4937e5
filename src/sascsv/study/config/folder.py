"""A study's config and datasets, and where its files go."""

from __future__ import annotations

import unicodedata
from dataclasses import replace
from pathlib import Path

from sascsv.core.columns import matches_any
from sascsv.core.errors import SasCsvError, error_context, nearest, wrap_os_errors
from sascsv.core.options import Options
from sascsv.formats.convert import files_read
from sascsv.formats.inputs import Dataset, dataset_name, find_datasets
from sascsv.formats.registry import split_input
from sascsv.formats.text_files import read_lines
from sascsv.study.config import layout
from sascsv.study.config.lines import with_lines
from sascsv.study.config.model import LoadedConfig, Origin


class Study:
    def __init__(self, origin: Origin) -> None:
        loaded = LoadedConfig(origin)
        self.config, self._loaded = loaded.config, loaded
        self.origin, self.config_files = origin, origin.paths
        self.output = Path(self.config.output).expanduser()
        self.manifest, self.report = self.path(layout.MANIFEST), self.path(layout.REPORT)

        with with_lines(self.config_files):
            self.delivery = self._find_datasets()
            only = self.config.only
            self.datasets = _only(self.delivery, Path(only).expanduser()) if only else self.delivery

    def _find_datasets(self) -> dict[str, Dataset]:
        def has_layout(name: str) -> bool:
            return bool(self._loaded.options_for(name).layout)

        found = find_datasets(self.config.input, self.output, True, has_layout)
        for pattern in self.config.datasets:
            if not any(matches_any(name, [pattern]) for name in found):
                raise SasCsvError(
                    f"datasets.{pattern}: no dataset matches.{nearest(pattern, found)}"
                )
        return found

    def options_for(self, name: str) -> Options:
        """A `layout` for all datasets does not concern those that are SAS files."""
        options, dataset = self._loaded.options_for(name), self.delivery.get(name)
        is_other = options.layout and dataset and dataset.format != "text"
        return replace(options, layout=None) if is_other else options

    def path(self, pattern: str, **wildcards: str) -> Path:
        """Fills in one of the patterns of `layout`."""
        return self.output / pattern.format(**wildcards)

    def output_of(self, dataset: str, extension: str) -> Path:
        return self.path(layout.CONVERSION, format=extension, dataset=dataset)

    def below_output(self, path: Path) -> str:
        return path.relative_to(self.output).as_posix()

    def files_read(self) -> list[Path]:
        """Returns the files that the study reads, except those that its queries name."""
        found = (files_read(d.path, self.options_for(d.name)) for d in self.delivery.values())
        only = [Path(self.config.only).expanduser()] if self.config.only else []
        return [*self.config_files, *only, *(file for files in found for file in files)]


def _only(datasets: dict[str, Dataset], path: Path) -> dict[str, Dataset]:
    by_name: dict[str, list[str]] = {}
    for name in datasets:
        by_name.setdefault(name.rpartition("/")[2].casefold(), []).append(name)
    by_name |= {name.casefold(): [name] for name in datasets}

    wanted, errors = set(), []
    with error_context(path), wrap_os_errors("read", path):
        for number, line in enumerate(read_lines(path), 1):
            typed = unicodedata.normalize("NFC", line).strip()
            if not typed or typed.startswith("#"):
                continue
            spellings = (typed, typed.strip("\"',;\t").replace("\\", "/"))
            stems = [stem for text in spellings for stem in (text, split_input(text).stem)]
            found = next(filter(None, (by_name.get(dataset_name(s).casefold()) for s in stems)), [])
            if len(found) > 1:
                errors.append(f"line {number}: {typed!r} could be {' or '.join(found[:3])}.")
            elif not found and len(errors) < 20:
                errors.append(
                    f"line {number}: there is no dataset {typed!r}.{nearest(stems[1], datasets)}"
                )
            wanted.update(found)
        if errors or not wanted:
            raise SasCsvError("\n".join(errors) or "it names no dataset.")
    return {name: dataset for name, dataset in datasets.items() if name in wanted}
