"""Whether other files hold the study's cohort: python agree.py peer.csv"""

import csv
import sys

NAMES = [
    "ENROLID",
    "INDEXDT",
    "ARM",
    "SEX",
    "REGION",
    "ENROLLED",
    "PRIOR",
    "DM_SPREAD",
    "VISITS",
    "SUPPLIED",
    "HF",
    "AGE",
    "cov_diabetes",
    "cov_hypertension",
    "cov_kidney",
    "cov_heart_failure",
]


def rows(path):
    return sorted(
        tuple(row[name].removesuffix(".0") for name in NAMES) for row in csv.DictReader(open(path))
    )


ours = rows("results/queries/cohort.csv")
for path in sys.argv[1:]:
    theirs = rows(path)
    assert ours == theirs, (
        path,
        len(ours),
        len(theirs),
        next(pair for pair in zip(ours, theirs, strict=False) if pair[0] != pair[1]),
    )
print(f"{len(ours):,} people agree")
