"""A new-user study's input in MarketScan's shape: python make_study.py FOLDER [--large-cohort]

150,000 people give 20 million rows and 4 GB, in 12 files over three years. Each file is sorted by
person and date. A person has about 25 claims, 9 fills and 11 monthly enrolment rows a year, with a
long tail. 9% have diabetes, and about 1.5% end in the cohort. With --large-cohort, about half do.
It also writes the two code lists.
The files are written by sascsv, because pyreadstat needs minutes for them.
"""

import sys
from datetime import date
from pathlib import Path

import numpy as np
import pyarrow as pa

import sascsv

YEARS = (2014, 2015, 2016)
ILLNESSES = {  # ICD-9, and ICD-10 from October 2015
    "diabetes": (["25000", "25002", "25040", "25060"], ["E119", "E1165", "E1122", "E1140"]),
    "hypertension": (["4019", "4011", "40390", "40290"], ["I10", "I119", "I129", "I10"]),
    "kidney": (["5853", "5859", "5854", "5852"], ["N183", "N189", "N184", "N182"]),
    "heart_failure": (["4280", "42822", "42832", "4289"], ["I509", "I5022", "I5032", "I501"]),
}
CONDITIONS = """condition,icd,code
diabetes,9,"250.x0, 250.x2"
diabetes,10,E11.x
hypertension,9,401-405
hypertension,10,I10-I15
kidney,9,585.x
kidney,10,N18.x
heart_failure,9,428.x
heart_failure,10,I50.x
"""
rng = np.random.default_rng(2016)
OTHER_9 = [f"{n:05d}"[: 4 + n % 2] for n in rng.permutation(np.r_[100:24000:9, 60000:99999:7])]
OTHER_10 = [f"{a}{n:04d}"[: 4 + n % 2] for a in "ABCDFGHJKLMRSZ" for n in range(0, 10000, 11)]
OTHER_10 = list(rng.permutation(OTHER_10))
DX = ["", *(c for both in ILLNESSES.values() for codes in both for c in codes), *OTHER_9, *OTHER_10]
NDC = [f"{n:011d}" for n in rng.choice(7 * 10**10, 20_000, replace=False)]
ARMS = {"metformin": range(200), "insulin": range(200, 240)}


def day(year, month=1):
    return (date(year, month, 1) - date(1970, 1, 1)).days


def skewed(count, rows):
    return (count ** rng.random(rows)).astype(np.int32) - 1  # Zipf's law


def text(pool, index):
    return pa.array(pool).take(pa.array(index))


def codes(pool, rows, blank=0.0):
    return text(["", *pool], (skewed(len(pool) + 1, rows) + 1) * (rng.random(rows) >= blank))


def dates(days):
    return pa.array(days.astype(np.int32)).cast(pa.date32())


def whole(low, high, rows):
    return rng.integers(low, high, rows).astype(float)


def money(rows):
    shapes = {
        "PAY": (4.3, 0.03),
        "NETPAY": (4, 0.15),
        "COPAY": (2.5, 0.7),
        "DEDUCT": (3.5, 0.8),
        "COINS": (2.2, 0.75),
        "COB": (3, 0.98),
    }
    return {
        k: np.round(rng.lognormal(m, 1.2, rows), 2) * (rng.random(rows) > z)
        for k, (m, z) in shapes.items()
    }


class People:
    def __init__(self, n, is_large_cohort):
        self.n = n
        self.id = (10**8 + np.cumsum(rng.integers(1, 70, n))) * 100.0 + rng.integers(1, 5, n)
        self.born = day(2014) - rng.integers(0, 64 * 365, n)
        self.sex, self.region, self.place = (rng.integers(0, k, n) for k in (2, 5, 65))
        self.first = np.where(rng.random(n) < 0.87, 0, rng.integers(0, 30, n))  # months enrolled
        self.last = np.where(rng.random(n) < 0.87, 35, rng.integers(self.first + 1, 36))
        age = (day(2014) - self.born) / 365
        diabetic = rng.random(n) < age / 355 + is_large_cohort
        kidney = rng.random(n) < np.where(diabetic, 0.2, 0.01)
        self.ill = np.stack(
            [
                diabetic,
                rng.random(n) < age / 160 + 0.3 * diabetic,
                kidney,
                rng.random(n) < 0.01 + 0.08 * diabetic,
            ],
            1,
        )
        self.insulin = rng.random(n) < 0.2 + 0.4 * kidney
        years = (2015, 2016) if is_large_cohort else (2011, 2018)  # in which treatment starts
        self.treated = np.where(diabetic, rng.integers(*map(day, years), n), 10**6)
        self.use = rng.lognormal(-0.5, 1, n) * (1 + diabetic) / (2 if is_large_cohort else 1.09)

    def events(self, year, mean):
        """Who and when, sorted."""
        offset = 12 * (year - 2014)
        low, high = (np.clip(m - offset, 0, 12) * 365 // 12 for m in (self.first, self.last + 1))
        who = np.repeat(np.arange(self.n), rng.poisson(mean * self.use * (high - low) / 365))
        key = np.sort(who * 512 + rng.integers(low[who], high[who]))
        return who, day(year) + key % 512

    def columns(self, who, year):
        rows = len(who)
        return {
            "SEQNUM": np.arange(1.0, rows + 1),
            "ENROLID": self.id[who],
            "EFAMID": self.id[who] // 100,
            "YEAR": np.full(rows, float(year)),
            "AGE": (day(year) - self.born[who]) // 365.0,
            "SEX": text(["1", "2"], self.sex[who]),
            "REGION": text(list("12345"), self.region[who]),
            "EGEOLOC": text([f"{n:02d}" for n in range(65)], self.place[who]),
            "MSA": 10000.0 + 600 * self.place[who],
            "PLANTYP": 1.0 + who % 8,
        }


def claims(people, year, per_person, lines, blanks):
    who, when = people.events(year, per_person / lines)
    is_10, found = when >= day(2015, 10), {}
    for number, blank in enumerate(blanks, 1):
        rows = len(who)
        which = rng.choice(4, rows, p=[0.4, 0.4, 0.1, 0.1])
        own = 1 + 8 * which + 4 * is_10 + rng.integers(0, 4, rows)
        other = 33 + np.where(
            is_10, len(OTHER_9) + skewed(len(OTHER_10), rows), skewed(len(OTHER_9), rows)
        )
        is_own = people.ill[who, which] & (rng.random(rows) < 0.45)
        found[f"DX{number}"] = np.where(is_own, own, other) * (rng.random(rows) >= blank)
    visit = np.repeat(
        np.arange(len(who)), rng.geometric(1 / lines, len(who))
    )  # a visit has several lines
    who, when, rows = who[visit], when[visit], len(visit)
    return (
        people.columns(who, year)
        | {
            "SVCDATE": dates(when),
            "TSVCDAT": dates(when),
            "PDDATE": dates(when + rng.integers(5, 90, rows)),
        }
        | {name: text(DX, index[visit]) for name, index in found.items()}
        | ({"DXVER": text(["9", "0"], is_10[visit].astype(int))} if year > 2014 else {})
        | {
            "PROC1": codes([f"{n:05d}" for n in range(100, 99999, 17)], rows, 0.1),
            "PROCMOD": codes(["25", "59", "TC"], rows, 0.8),
        }
        | {
            "REVCODE": codes([f"{n:04d}" for n in range(100, 999, 5)], rows, 0.7),
            "PROVID": whole(10**8, 10**9, rows),
        }
        | {
            "NPI": codes([f"N{n:09d}" for n in range(0, 10**9, 50021)], rows, 0.3),
            "STDPLAC": whole(1, 99, rows),
        }
        | {
            "STDPROV": whole(1, 950, rows),
            "QTY": whole(1, 4, rows),
            "FACPROF": codes(["F", "P"], rows),
        }
        | money(rows)
    )


def drugs(people, year):
    who, when = people.events(year, 10)
    rows = len(who)
    own = np.where(people.insulin[who], 200 + who % 40, who % 200)
    is_own = (when >= people.treated[who]) & (rng.random(rows) < 0.35)
    index = np.where(is_own, own, 240 + skewed(len(NDC) - 240, rows))
    return (
        people.columns(who, year)
        | money(rows)
        | {
            "SVCDATE": dates(when),
            "PDDATE": dates(when + 7),
            "NDCNUM": np.array(NDC, float)[index]
            if year == 2014
            else text(NDC, index),  # a number at first
            "DAYSUPP": rng.choice([30.0, 30.0, 90.0], rows),
            "METQTY": whole(1, 180, rows),
            "REFILL": whole(0, 6, rows),
            "GENERID": 100000.0 + index // 8,
            "THERCLS": 1.0 + index % 260,
            "PHARMID": whole(10**8, 10**9, rows),
        }
    )


def enrolment(people, year):
    who, month = np.divmod(np.arange(12 * people.n), 12)
    since = month + 12 * (year - 2014)
    keep = (
        (since >= people.first[who]) & (since <= people.last[who]) & (rng.random(len(who)) > 0.002)
    )
    who, month = who[keep], month[keep]
    starts = np.array([day(year, m + 1) for m in range(12)] + [day(year + 1)])
    return people.columns(who, year) | {
        "DOB": dates(people.born[who]),
        "DTSTART": dates(starts[month]),
        "DTEND": dates(starts[month + 1] - 1),
        "MEMDAYS": np.diff(starts)[month] * 1.0,
        "RX": codes(["1", "0"], len(who)),
        "EMPREL": text(list("123"), who % 3),
    }


def main(folder, is_large_cohort):
    people = People(150_000, is_large_cohort)
    (folder / "codes").mkdir(parents=True, exist_ok=True)
    (folder / "codes/conditions.csv").write_text(CONDITIONS)
    (folder / "codes/drugs.csv").write_text(
        "ARM,code\n" + "".join(f"{arm},{NDC[n]}\n" for arm in ARMS for n in ARMS[arm])
    )
    for year in YEARS:
        for name, (make, *shape) in {
            "enrol": [enrolment],
            "outp": [claims, 28, 2.5, [0.01, 0.45, 0.7, 0.85]],
            "inp": [claims, 0.06, 1, np.linspace(0, 0.9, 15)],
            "drug": [drugs],
        }.items():
            table = pa.table(make(people, year, *shape))
            sascsv.write(table, folder / f"{name}_{year}.sas7bdat")
            print(name, year, f"{len(table):,}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), "--large-cohort" in sys.argv)
