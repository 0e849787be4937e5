"""The two code lists of the study's folder, as the scripts use them."""

import csv
import re


def _regex(code):
    if found := re.fullmatch(r"([A-Z]?)(\d+)-[A-Z]?(\d+)", code):
        return "|".join(f"{found[1]}{n}.*" for n in range(int(found[2]), int(found[3]) + 1))
    return re.sub(r"\.$", ".*", code.replace(".", "").replace("x", "."))


def _rows(name):
    with open(f"codes/{name}.csv") as file:
        return list(csv.DictReader(file))


ARMS = {row["code"]: row["ARM"] for row in _rows("drugs")}
PATTERNS = {}  # by condition and ICD version
for row in _rows("conditions"):
    PATTERNS[row["condition"], row["icd"]] = (
        f"^({'|'.join(_regex(c.strip()) for c in row['code'].split(','))})$"
    )
CONDITIONS = list(dict.fromkeys(name for name, _ in PATTERNS))
