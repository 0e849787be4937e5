"""Reads the docstring below each field of a model. Pydantic could, but at every start of a job."""

from __future__ import annotations

import ast
import inspect
from itertools import pairwise


def field_docs(model: type) -> dict[str, str]:
    """Returns the docstrings by the fields' names, with those that the model inherits."""
    found = {}
    for base in reversed(model.__mro__):
        if base.__module__.startswith("sascsv."):
            [definition] = ast.parse(inspect.getsource(base)).body
            assert isinstance(definition, ast.ClassDef)
            for pair in pairwise(definition.body):
                match pair:
                    case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                        found[name] = text
    return found
