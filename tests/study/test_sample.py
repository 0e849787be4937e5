"""The sample study, against plain loops over what pyreadstat reads."""

import re
import runpy
import shutil
from collections import defaultdict
from datetime import date
from pathlib import Path

import pyreadstat
import pytest
from support import bands
from support.commands import ROOT, read_dicts

DATA = ROOT / "examples/data"


def rows_of(*patterns, folder=DATA):
    for path in sorted(path for pattern in patterns for path in folder.glob(pattern)):
        columns, _ = pyreadstat.read_sas7bdat(path, output_format="dict", user_missing=True)
        for values in zip(*columns.values(), strict=True):
            yield dict(zip(columns, values, strict=True))


def outputs():
    files = (path for path in Path("results/queries").rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files if path.suffix != ".json"}


def plain_cohort(lookback):
    """Each new user's arm and age; and how many are left after each step."""
    arms = {93104801: "Metformin", 88222033: "Insulin"}
    fills, diabetes, enrolled = defaultdict(list), defaultdict(list), defaultdict(set)
    for row in (row for row in rows_of("drug_*") if int(row["NDCNUM"]) in arms):
        fills[row["ENROLID"]].append((row["SVCDATE"], arms[int(row["NDCNUM"])]))
    for row in rows_of("outp_*", "inp_*"):
        if any(row[name].startswith(("250", "E11")) for name in ("DX1", "DX2")):
            diabetes[row["ENROLID"]].append(row["SVCDATE"])
    born = {}
    for row in rows_of("enrol_*"):
        first, last = row["DTSTART"].toordinal(), min(row["DTEND"], date(2017, 1, 1)).toordinal()
        own, born[row["ENROLID"]] = enrolled[row["ENROLID"]], row["DOB"]
        own.update(range(max(own) if own and first - max(own) <= 31 else first, last + 1))
    cohort, left = {}, {arm: [0] * 5 for arm in arms.values()}
    for person, own in fills.items():
        if later := [fill for fill in own if fill[0].year >= 2015]:
            (index, arm), birth = min(later), born[person]
            age = index.year - birth.year - ((index.month, index.day) < (birth.month, birth.day))
            seen = [day for day in diabetes[person] if day <= index] or [index]
            tests = [
                True,
                all(index.toordinal() - n in enrolled[person] for n in range(lookback + 1)),
                not any(0 < (index - day).days <= lookback for day, _ in own),
                (max(seen) - min(seen)).days >= 30,
                age >= 18,
            ]
            left[arm] = [count + all(tests[: step + 1]) for step, count in enumerate(left[arm])]
            cohort |= {person: (arm, age)} if all(tests) else {}
    return cohort, left


def test_the_new_user_study_and_that_each_step_is_redone_with_the_same_bytes(study):
    shutil.copytree(ROOT / "config", "config", dirs_exist_ok=True)
    Path("examples").symlink_to(ROOT / "examples")
    study.run()
    for folder, lookback in (("queries", 365), ("variants/short", 180)):
        cohort, left = plain_cohort(lookback)
        rows, steps, [age, *_] = (
            read_dicts(f"results/{folder}/{name}.csv")
            for name in ("cohort", "cohort.attrition", "table1")
        )
        assert {float(row["ENROLID"]): (row["ARM"], int(row["AGE"])) for row in rows} == cohort
        assert [int(step["people"]) for step in steps] == [
            bands.count(count) for counts in left.values() for count in counts
        ]
        ages = [(person, years) for person, (arm, years) in cohort.items() if arm == "Insulin"]
        assert bands.numbers(age, "n_Insulin", "mean_Insulin", "sd_Insulin") == pytest.approx(
            list(map(float, bands.moments(ages)))
        )

    before = outputs()
    shutil.rmtree("results/.work")
    study.run(threads=1)
    assert outputs() == before


def test_the_report_is_one_offline_page_with_no_data_values(study):
    study.add("a", {"NAME": ["Zxqv", "Wkjh"], "PAY": [7654321, ".R"]}, labels={"PAY": "<b>Paid"})
    study.run(formats=["csv"], queries={"q": {"kind": "unique", "from": "a", "columns": "NAME"}})
    page = Path("results/report.html").read_text()
    for expected in ("Complete.", "special missing", "&lt;b&gt;Paid", "parallel efficiency"):
        assert expected in page
    assert not re.search(r"https?:|src=|href=", page)
    logs = "".join(path.read_text() for path in Path("logs").rglob("*.log"))
    assert not re.search("Zxqv|7,?654,?321", page + logs)


def test_the_sample_data_is_what_its_program_makes():
    runpy.run_path(ROOT / "examples/make_sample.py")["main"](Path("made"))
    assert list(rows_of("*", folder=Path("made"))) == list(rows_of("*"))
