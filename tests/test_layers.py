"""Imports point one way, and only the adapter imports Snakemake."""

import ast
from graphlib import TopologicalSorter

from support.commands import ROOT

PACKAGE = ROOT / "src" / "sascsv"
LAYERS = [
    "core",
    "records",
    "formats",
    "engine",
    "disclosure",
    "kinds",
    "study",
    "publish",
    "workflow",
    "commands",
    "cli",
]
# They stand above the layers. All other modules at the top are shared, and stand below them.
ENTRIES = ["api.py", "__init__.py", "__main__.py"]


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            start = [node.module] if isinstance(node, ast.ImportFrom) else []
            yield from (".".join([*start, alias.name]).split(".") for alias in node.names)


def test_imports_point_one_way():
    paths = list(PACKAGE.rglob("*.py"))
    assert len(paths) > 100
    for path in paths:
        top = path.relative_to(PACKAGE).parts[0]
        level = LAYERS.index(top) if top in LAYERS else len(LAYERS) if top in ENTRIES else -1
        for package, *rest in imports_of(path):
            assert top == "workflow" or not package.startswith("snakemake"), path
            if package == "sascsv" and rest and rest[0] in LAYERS:
                assert LAYERS.index(rest[0]) <= level, path


def test_no_modules_import_each_other_in_a_circle():
    names = {
        ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): path
        for path in PACKAGE.rglob("*.py")
    }
    graph = {
        name: {".".join(parts[:end]) for parts in imports_of(path) for end in (-1, None)}
        for name, path in names.items()
    }
    order = list(TopologicalSorter(graph).static_order())
    assert order.index("sascsv.core.columns") < order.index("sascsv.formats.convert")
