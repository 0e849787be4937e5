"""What a study made an output from. The output is current while these facts hold."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any


@dataclass(frozen=True)
class Recipe:
    versions: dict[str, int]  # of the code that makes it
    settings: dict[str, Any]  # as JSON has them
    inputs: dict[str, str]  # each one's identity

    @cached_property
    def digest(self) -> str:
        return digest_of([self.versions, self.settings, sorted(self.inputs.items())])


def as_json(value: Any) -> Any:
    return json.loads(json.dumps(value, default=str))


def digest_of(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:20]
