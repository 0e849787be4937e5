"""The config's JSON Schema, from which an editor completes and checks keys."""

from __future__ import annotations

import json
import types
from dataclasses import is_dataclass
from importlib import import_module
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from pydantic import BaseModel

from sascsv.core.checksum import Json
from sascsv.core.field_docs import field_docs
from sascsv.core.options import Options
from sascsv.engine.code_lists.read import CodeList
from sascsv.engine.run.compute import Computed
from sascsv.kinds import MODULES
from sascsv.study.compile.datasets import TableSetting
from sascsv.study.config.model import Config

# sascsv reads every value as the text that was typed, where an editor sees 250 as a number.
_TEXT: Json = {"type": ["string", "number", "boolean"]}
_PARAMETER: Json = {"type": "string", "pattern": r"\$\{"}
_TYPES = {int: "integer", float: "number", bool: "boolean"}
_SHORTHANDS = {CodeList: list[str], TableSetting: list[str], Computed: str}


def schema_text(option_docs: dict[str, str]) -> str:
    """`option_docs` describes each conversion option."""
    return json.dumps(_Schema(option_docs).whole(), indent=1, ensure_ascii=False) + "\n"


class _Schema:
    """Pydantic's own schemas describe what the models hold, and not what a user may type."""

    def __init__(self, option_docs: dict[str, str]) -> None:
        self._option_docs, self._definitions = option_docs, dict[str, Json]()

    def whole(self) -> Json:
        kinds = {kind: self._of(import_module(module).KIND) for kind, module in MODULES.items()}
        query = {
            "type": "object",
            "required": ["kind"],
            "properties": {"kind": {"enum": list(kinds)}},
            "allOf": [
                {"if": {"required": ["kind"], "properties": {"kind": {"const": kind}}}, "then": own}
                for kind, own in kinds.items()
            ],
        }
        config = self._object(Config)
        entries = {"queries": query, "tables": self._of(TableSetting), "codes": self._of(CodeList)}
        for section, entry in entries.items():
            config["properties"][section] |= {
                "type": ["object", "null"],
                "additionalProperties": entry,
            }
        start = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "A sascsv study"}
        return start | config | {"definitions": self._definitions}

    def _of(self, hint: Any) -> Json:
        origin, arguments = get_origin(hint), get_args(hint)
        if origin is Annotated:
            return self._of(arguments[0])
        if origin in (Union, types.UnionType):
            choices = [self._of(each) for each in arguments if each is not type(None)]
            return {"anyOf": choices} if choices[1:] else choices[0]
        if origin is Literal:
            return {"anyOf": [{"enum": list(arguments)}, _PARAMETER]}
        if origin is dict:
            return {"type": "object", "additionalProperties": self._of(arguments[1])}
        if origin in (list, tuple):
            item = self._of(arguments[0])
            return {
                "anyOf": [{"type": "array", "items": item}, item if origin is list else _PARAMETER]
            }
        if hint in _TYPES:
            return {"anyOf": [{"type": _TYPES[hint]}, _PARAMETER]}
        if is_dataclass(hint) or (isinstance(hint, type) and issubclass(hint, BaseModel)):
            return self._reference(hint)
        return dict(_TEXT) if hint is str else {}

    def _reference(self, model: Any) -> Json:
        if model.__name__ not in self._definitions:
            self._definitions[model.__name__] = self._object(model)
        reference = {"$ref": f"#/definitions/{model.__name__}"}
        shorthand = [self._of(_SHORTHANDS[model])] if model in _SHORTHANDS else []
        return {"anyOf": [reference, *shorthand]} if shorthand else {"allOf": [reference]}

    def _object(self, model: Any) -> Json:
        docs = self._option_docs if model is Options else field_docs(model)
        properties, required = {}, []
        if is_dataclass(model):
            hints = get_type_hints(model)
            fields = [(name, name, hints[name], False) for name in hints if name[0] != "_"]
        else:
            model.model_rebuild()
            own = model.model_fields.items()
            fields = [(name, f.alias or name, f.annotation, f.is_required()) for name, f in own]
        for name, key, hint, is_required in fields:
            if model is not Options or name in docs:
                properties[key] = self._of(hint) | (
                    {"description": docs[name]} if name in docs else {}
                )
                required += [key] * is_required
        found = {"type": "object", "properties": properties, "additionalProperties": False}
        return found | ({"required": required} if required else {})
