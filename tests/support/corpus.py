"""The reference corpus of real SAS files, which lives outside the project."""

import json
import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
CORPUS = Path(os.environ.get("SASCSV_CORPUS", ROOT.parent / "shared" / "corpus"))
ABSENT = f"the corpus is not at {CORPUS}; set SASCSV_CORPUS"

needs_corpus = pytest.mark.skipif(not CORPUS.is_dir(), reason=ABSENT)

FORMATS_CORPUS = CORPUS.with_name(f"{CORPUS.name}-formats")  # catalogs, XPT files and odd inputs


def entries(kind, corpus=CORPUS):
    if not corpus.is_dir():
        return []
    files = json.loads((corpus / "manifest.json").read_text())["files"]
    return [entry for entry in files if entry["kind"] == kind]


def for_each(kind, keep=lambda entry: True, corpus=CORPUS):
    """Runs a test once for each manifest entry, which it gets as `entry`."""
    cases = [
        pytest.param(entry, id=entry["path"].removeprefix("files/"))
        for entry in filter(keep, entries(kind, corpus))
    ]
    absent = pytest.param(None, marks=pytest.mark.skip(reason=ABSENT))
    return pytest.mark.parametrize("entry", cases or [absent])
