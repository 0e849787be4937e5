"""Rewrites the manual's generated parts from the config models and the commands' help.

A part lies between `<!-- keys: NAME -->` or `<!-- help: COMMAND -->`, and `<!-- end -->`.
It also rewrites config/schema.json. update_examples.py rewrites the examples.
"""

import re
import typing
from dataclasses import is_dataclass
from importlib import import_module
from pathlib import Path

import click
import yaml

from sascsv.cli import main
from sascsv.cli.conversion_options import option_docs
from sascsv.core.field_docs import field_docs
from sascsv.core.options import Options
from sascsv.engine.code_lists.read import CodeList
from sascsv.engine.run.compute import Computed
from sascsv.engine.tables.table import ColumnSetting
from sascsv.kinds import MODULES
from sascsv.kinds.base import Query
from sascsv.kinds.cohorts.measure.entry import MeasureEntry
from sascsv.kinds.pairs.window import Window
from sascsv.study.compile.datasets import TableSetting
from sascsv.study.config.model import Config
from sascsv.study.config.schema import schema_text

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "config/README.md", *ROOT.glob("docs/*.md")]
PART = re.compile(r"(<!-- (keys|help): (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)
MODELS = {kind: import_module(module).KIND for kind, module in MODULES.items()} | {
    "config": Config,
    "table": TableSetting,
    "column": ColumnSetting,
    "codes": CodeList,
    "query": Query,
    "window": Window,
    "entry": MeasureEntry,
    "computed": Computed,
}


def shown(default):
    if not default and default is not False and default != 0:
        return ""
    return "`" + yaml.safe_dump([default], default_flow_style=True).strip()[1:-1] + "`"


def choices(annotation):
    options = [annotation, *typing.get_args(annotation)]
    literals = [typing.get_args(a) for a in options if typing.get_origin(a) is typing.Literal]
    return f" One of {', '.join(f'`{value}`' for value in literals[0])}." if literals else ""


def model_rows(model):
    docs, common = field_docs(model), {} if model is Query else field_docs(Query)
    if is_dataclass(model):
        for name in docs:
            yield name, "", docs[name] + choices(typing.get_type_hints(model)[name])
        return
    model.model_rebuild()
    for name, field in model.model_fields.items():
        if issubclass(model, Query) and common.get(name) == docs[name]:
            continue
        default = field.get_default(call_default_factory=True)
        default = "required" if field.is_required() else "" if name == "options" else shown(default)
        yield field.alias or name, default, docs[name] + choices(field.annotation)


def option_rows():
    hints = typing.get_type_hints(Options)
    for name, meaning in option_docs().items():
        yield name, shown(getattr(Options(), name)), meaning + choices(hints[name])


def generated(sort, name):
    if sort == "help":
        context = click.Context(main.commands[name], info_name=f"sascsv {name}", terminal_width=96)
        return f"```text\n{context.get_help()}\n```\n"
    rows = option_rows() if name == "options" else model_rows(MODELS[name])
    lines = "".join(f"| `{key}` | {default} | {meaning} |\n" for key, default, meaning in rows)
    return "| Key | Default | Meaning |\n|---|---|---|\n" + lines


def updated(text):
    return PART.sub(lambda part: part[1] + generated(part[2], part[3]) + part[4], text)


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(updated(page.read_text()))
    (ROOT / "config/schema.json").write_text(schema_text(option_docs()))
