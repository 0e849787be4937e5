"""Writes the sample study's synthetic claims: four tables over three years.

The files have the quirks of real deliveries. A column appears in the second year, one changes from
number to text, some values are special missings, and open enrolments end on 31DEC9999.
"""

import random
import sys
from datetime import date
from pathlib import Path

import pandas as pd
import pyreadstat

YEARS = (2014, 2015, 2016)
PEOPLE = 1500
# Each diagnosis in ICD-9, and in ICD-10, which replaced it on 1 October 2015.
DIABETES = [("25000", "E119"), ("25002", "E1165")]
HYPERTENSION, KIDNEY, HEART_FAILURE = ("4019", "I10"), ("5853", "N183"), ("4280", "I509")
OTHER = [("2724", "E785"), ("V7000", "Z0000"), ("0389", "A419"), ("53081", "K219"), ("311", "F329")]
METFORMIN, INSULIN = "00093104801", "00088222033"
DRUGS = {METFORMIN: 12, INSULIN: 290, "68180051301": 8, "00378395277": 25, "59762306001": 14}
HIGH_DATE = 2_936_547.0
LABELS = {
    "ENROLID": "Enrollee ID",
    "SVCDATE": "Date of service",
    "DTSTART": "Enrolment start",
    "DTEND": "Enrolment end",
    "AGE": "Age in years",
    "DOB": "Date of birth",
    "DAYSUPP": "Days of supply",
    "SEX": "Sex",
    "REGION": "Region",
    "INCOME": "Household income (.R refused, .D does not know)",
    "DX1": "Diagnosis 1",
    "DX2": "Diagnosis 2",
    "DXVER": "ICD version",
    "DAYS": "Length of stay",
    "NDCNUM": "National Drug Code",
    "PAY": "Payment",
}
FORMATS = dict.fromkeys(["SVCDATE", "DTSTART", "DTEND", "DOB"], "DATE9.") | {"PAY": "DOLLAR10.2"}


def sas_day(year, month=1, day=1):
    return float((date(year, month, day) - date(1960, 1, 1)).days)


def make_people(rng):
    people = []
    for number in rng.sample(range(10**10, 3 * 10**10), PEOPLE):
        age = rng.randint(12, 64)
        diabetic = rng.random() < 0.3 + age / 200
        ill = [KIDNEY] * (rng.random() < (0.3 if diabetic else 0.03))
        ill += [HYPERTENSION] * (rng.random() < age / 90) + [HEART_FAILURE] * (rng.random() < 0.1)
        people.append(
            {
                "ENROLID": float(number),
                "AGE": float(age),
                "DOB": sas_day(YEARS[0] - age) - rng.randrange(365),
                "SEX": rng.choice("FM"),
                "REGION": rng.choice(["Northeast", "Midwest", "South", "South", "West"]),
                "INCOME": rng.choice(["R", "D", *[round(rng.lognormvariate(11, 0.5), -2)] * 18]),
                "codes": rng.sample(OTHER, 2) + ill + [rng.choice(DIABETES)] * 3 * diabetic,
                "drugs": rng.sample(list(DRUGS)[2:], 2),
                # Those with kidney disease get insulin more often, as Table 1 will show.
                "treatment": INSULIN if rng.random() < 0.3 + 0.4 * (KIDNEY in ill) else METFORMIN,
                "treated_from": sas_day(2014, 7) + rng.randrange(800) if diabetic else HIGH_DATE,
                "weight": 4 if diabetic else 1,
            }
        )
    return people


def make_year(rng, people, year):
    def some(count):
        return rng.choices(people, [person["weight"] for person in people], k=count)

    def claim(person, **more):
        day = sas_day(year) + rng.randrange(365)
        return {"ENROLID": person["ENROLID"], "SVCDATE": day, **more}

    def visit(person, typical_pay, **more):
        diagnoses = rng.sample(person["codes"], 2)
        pay = round(rng.lognormvariate(0, 0.5) * typical_pay, 2)
        has_second, row = rng.choice([True, False]), claim(person)
        is_icd10 = row["SVCDATE"] >= sas_day(2015, 10)
        first, second = (codes[is_icd10] for codes in diagnoses)
        version = {"DXVER": "0" if is_icd10 else "9"} if year > YEARS[0] else {}
        return row | {"DX1": first, "DX2": second * has_second, "PAY": pay, **more, **version}

    def fill(person):
        row = claim(person)
        is_treatment = row["SVCDATE"] >= person["treated_from"] and rng.random() < 0.8
        code = person["treatment"] if is_treatment else rng.choice(person["drugs"])
        pay = round(rng.lognormvariate(0, 0.2) * DRUGS[code], 2)
        supply = rng.choice([30.0, 90.0, 90.0])
        return row | {
            "NDCNUM": float(code) if year == 2014 else code,
            "PAY": pay,
            "DAYSUPP": supply,
        }

    def span(person):
        late = rng.choice([0] * 12 + [20, 120])  # days into the year
        return {key: value for key, value in person.items() if key.isupper()} | {
            "AGE": person["AGE"] + year - YEARS[0],
            "DTSTART": sas_day(year) + late,
            "DTEND": HIGH_DATE if year == 2016 else sas_day(year, 12, 31),
        }

    return {
        "enrol": list(map(span, people)),
        "outp": [visit(p, rng.choice([90, 90, 600])) for p in some(4000)],
        "inp": [visit(p, 9000, DAYS=float(rng.randint(1, 9))) for p in some(250)],
        "drug": list(map(fill, some(3500))),
    }


def main(folder):
    rng = random.Random(2016)
    people = make_people(rng)
    folder.mkdir(parents=True, exist_ok=True)
    for year in YEARS:
        for table, rows in make_year(rng, people, year).items():
            frame = pd.DataFrame(rows)
            formats = FORMATS | ({"NDCNUM": "Z11."} if year == 2014 else {})
            pyreadstat.write_sas7bdat(
                frame,
                folder / f"{table}_{year}.sas7bdat",
                column_labels=LABELS,
                variable_format={name: formats[name] for name in frame if name in formats},
                missing_user_values={"INCOME": ["R", "D"]} if "INCOME" in frame else None,
                row_compress=table == "outp",
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).with_name("data"))
