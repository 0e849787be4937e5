"""Every kind agrees with plain Python loops, on seeded tables with blanks and duplicates."""

import math
import random
import statistics
from collections import Counter
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path

import pytest
from support.commands import read_dicts, record_of
from support.reference import cell_text

CODES = ["", "", "042", "4280", "E119", "e119", "E11", "250%", "2_0", "a'b", "{x}", "N183"]
START = date(2015, 1, 1)


def text(value):
    return value.isoformat() if isinstance(value, date) else cell_text(value)


def as_text(rows):
    return [{name: text(value) for name, value in row.items()} for row in rows]


def add(study, name, rows):
    study.add(name, {column: [row[column] for row in rows] for column in rows[0]})


@pytest.fixture(params=[1, 2])
def data(request, study):
    """The rows of the table `claims`, which has two datasets, and of the dataset `people`."""
    rng = random.Random(request.param)

    def some(*choices):
        return rng.choice([None, *choices * 6])

    def day():
        return some(START + timedelta(rng.randrange(40)))

    claims = []
    for year in ("c_1", "c_2"):
        rows = [
            {
                "ID": some(rng.randrange(25)),
                "DAY": day(),
                "DX1": rng.choice(CODES),
                "DX2": rng.choice(CODES),
                "PAY": some(rng.randrange(-500, 9000) / 100),
                "W": some(rng.lognormvariate(0, 9)),
            }
            for _ in range(120)
        ]
        rows += rows[:9]
        add(study, year, rows)
        claims += [row | {"source_dataset": year} for row in rows]
    people = [
        {"id": some(rng.randrange(10, 35)), "DAY": day(), "SEX": rng.choice("FM")}
        for _ in range(30)
    ]
    add(study, "people", people)

    def query(**settings):
        return study.query(config={"tables": {"claims": "c_*"}}, **{"from_": "claims"} | settings)

    return claims, people, query


@pytest.mark.parametrize("ignore_case", [False, True])
@pytest.mark.parametrize(
    ("settings", "matches"),
    [
        ({"kind": "exact"}, str.__eq__),
        ({"kind": "substring"}, str.__contains__),
        ({"kind": "substring", "at": "start"}, str.startswith),
        ({"kind": "substring", "at": "end"}, str.endswith),
    ],
    ids=["exact", "anywhere", "start", "end"],
)
def test_matching(data, settings, matches, ignore_case):
    claims, _, query = data
    codes, fold = (
        ["42", "E11", "e119", "%", "2_0", "a'b", "{x}", "none"],
        str.upper if ignore_case else str,
    )

    def has(row, code):
        return any(matches(fold(row[column]), fold(code)) for column in ("DX1", "DX2"))

    found = query(columns=["dx*"], values=codes, ignore_case=ignore_case, **settings)
    assert found == as_text(row for row in claims if any(has(row, code) for code in codes))
    assert read_dicts("results/queries/q.hits.csv") == [
        {
            "code": code,
            "dataset": year,
            "rows": str(sum(has(r, code) for r in claims if r["source_dataset"] == year)),
        }
        for code in codes
        for year in ("c_1", "c_2")
    ]


def test_exact_on_numbers_and_dates_with_where_and_select(data):
    claims, _, query = data
    found = query(
        kind="exact",
        columns=["ID", "DAY"],
        values=["3", "07", "2015-01-05"],
        where="PAY > 0",
        select=["pay", "id"],
    )
    wanted = (
        r
        for r in claims
        if (r["ID"] in (3, 7) or r["DAY"] == date(2015, 1, 5)) and (r["PAY"] or 0) > 0
    )
    assert found == as_text({"PAY": row["PAY"], "ID": row["ID"]} for row in wanted)
    assert list(found[0]) == ["PAY", "ID"]


def test_search(data, study):
    claims, people, _ = data
    rows = claims + [row | {"source_dataset": "people"} for row in people]
    counts = Counter(
        (r["source_dataset"], column, text(v)) for r in rows for column, v in r.items()
    )
    found = study.query(kind="search", values=["12", "E119", "F", "2015-01-09", "012"])
    assert {(r["dataset"], r["column"], r["value"]): int(r["rows"]) for r in found} == {
        key: n for key, n in counts.items() if key[2] in ("12", "E119", "F", "2015-01-09")
    }
    assert list(found[0]) == ["dataset", "column", "value", "rows"]


@pytest.mark.parametrize(
    ("where", "test"),
    [
        ("PAY < 10", lambda r: r["PAY"] is not None and r["PAY"] < 10),
        ("NOT (PAY < 10) -- a comment", lambda r: r["PAY"] is None or r["PAY"] >= 10),
        ("DX2 <> 'E119' AND DX1 != DX2", lambda r: r["DX2"] != "E119" and r["DX1"] != r["DX2"]),
        ("DX2 NOT IN ('042', 'E11')", lambda r: r["DX2"] not in ("042", "E11")),
        ("DX2 NOT IN ('042', '')", lambda r: r["DX2"] not in ("042", "")),
        ("DX2 NOT LIKE 'E%'", lambda r: not r["DX2"].startswith("E")),
        ("DX2 = '' OR DX1 IN ('', '042')", lambda r: not r["DX2"] or r["DX1"] in ("", "042")),
        ("DX2 <> ''", lambda r: r["DX2"]),
        (
            "DX2 IS NULL AND DAY >= '2015-01-20'",
            lambda r: (
                not r["DX2"] and (r["DAY"] or START).toordinal() >= date(2015, 1, 20).toordinal()
            ),
        ),
    ],
)
def test_filter(data, where, test):
    claims, _, query = data
    assert query(kind="filter", where=where) == as_text(filter(test, claims))


def test_where_may_read_another_table(data):
    claims, people, query = data
    ids = {row["id"] for row in people} - {None}
    found = query(kind="filter", where="ID NOT IN (SELECT id FROM people)")
    assert found == as_text(row for row in claims if row["ID"] not in ids)


def missing_last(value):
    return (value in (None, ""), value if value not in (None, "") else 0)


def groups(rows, *by):
    found = {}
    for row in rows:
        found.setdefault(tuple(row[name] for name in by), []).append(row)
    return sorted(found.items(), key=lambda item: list(map(missing_last, item[0])))


def test_unique(data):
    claims, _, query = data
    expected = (
        {"DX1": dx, "ID": id_, "rows": len(rows)} for (dx, id_), rows in groups(claims, "DX1", "ID")
    )
    assert query(kind="unique", columns=["DX1", "ID"]) == as_text(expected)


@pytest.mark.parametrize(("order", "sign"), [("DAY", 1), ("day DESC", -1)])
def test_first(data, order, sign):
    claims, _, query = data
    numbered = [row | {"n": n} for n, row in enumerate(claims)]
    winners = [
        min(rows, key=lambda r: sign * r["DAY"].toordinal() if r["DAY"] else math.inf)["n"]
        for _, rows in groups(numbered, "ID")
    ]
    assert query(kind="first", by="ID", order_by=order) == as_text(
        claims[n] for n in sorted(winners)
    )


def test_except_by_key_and_by_whole_row(data):
    claims, people, query = data
    ids = {row["id"] for row in people} - {None}
    assert query(kind="except", other="people", keys=["ID"]) == as_text(
        r for r in claims if r["ID"] not in ids
    )
    assert query(kind="except", other="c_1") == as_text(
        r for r in claims if r["source_dataset"] == "c_2"
    )


@pytest.mark.parametrize("how", ["inner", "left", "full", "semi"])
@pytest.mark.parametrize("days", [None, [-3, 10]])
def test_join(data, how, days):
    claims, people, query = data

    def pairs_with(claim, person):
        if claim["ID"] is None or claim["ID"] != person["id"]:
            return False
        return not days or (
            claim["DAY"]
            and person["DAY"]
            and days[0] <= (claim["DAY"] - person["DAY"]).days <= days[1]
        )

    expected, multiplied = [], 0
    for claim in claims:
        partners = [person for person in people if pairs_with(claim, person)]
        multiplied += len(partners) > 1
        if how == "semi":
            expected += [claim] * bool(partners)
        else:
            partners = partners or [{"DAY": None, "SEX": None}] * (how != "inner")
            expected += [claim | {"DAY_people": p["DAY"], "SEX": p["SEX"]} for p in partners]
    for person in people * (how == "full"):
        if not any(pairs_with(claim, person) for claim in claims):
            expected.append(
                dict.fromkeys(claims[0])
                | {"ID": person["id"], "DAY_people": person["DAY"], "SEX": person["SEX"]}
            )

    window = days and {"window": {"date": "DAY", "other_date": "DAY", "days": days}}
    assert query(kind="join", other="people", keys="ID", how=how, **window or {}) == as_text(
        expected
    )
    notes = record_of("results/queries/q.csv")["notes"]
    assert (notes["rows_in"], notes["other_rows_in"]) == (len(claims), len(people))
    assert notes["missing_keys"] == sum(row["ID"] is None for row in claims)
    assert notes.get("rows_multiplied") == (None if how == "semi" else multiplied)


@pytest.mark.parametrize("by", [[], ["DX1", "source_dataset"]])
def test_summary(data, by):
    claims, _, query = data
    both = ["PAY", "W"]
    found = query(
        kind="summary",
        by=by,
        distinct="ID",
        sum=both,
        mean=both,
        min=["DAY", "DX2"],
        max="PAY",
        median=both,
        std=both,
    )
    assert len(found) == len(groups(claims, *by))
    for row, (key, rows) in zip(found, groups(claims, *by), strict=True):
        present = {name: [r[name] for r in rows if r[name] not in (None, "")] for name in rows[0]}
        assert [row[name] for name in by] == list(key)
        assert (row["rows"], row["distinct_ID"]) == (str(len(rows)), str(len(set(present["ID"]))))
        assert Decimal(row["sum_PAY"]) == sum(Decimal(repr(pay)) for pay in present["PAY"])
        assert float(row["sum_W"]) == pytest.approx(math.fsum(present["W"]), rel=4e-16)
        assert (row["min_DAY"], row["min_DX2"]) == (text(min(present["DAY"])), min(present["DX2"]))
        assert float(row["max_PAY"]) == max(present["PAY"])
        for name in both:
            for measure, expected in (
                ("mean", statistics.fmean),
                ("median", statistics.median),
                ("std", statistics.stdev),
            ):
                assert float(row[f"{measure}_{name}"]) == pytest.approx(
                    expected(present[name]), rel=1e-12
                )


def test_sql(data, study):
    claims, people, _ = data
    Path("q.sql").write_text(
        "-- a WITH name hides a table\nWITH c_1 AS (SELECT DISTINCT id FROM people)\n"
        "SELECT DX1, count(*) AS n, '' AS blank FROM Claims JOIN c_1 USING (ID) GROUP BY ALL;\n"
    )
    ids = {row["id"] for row in people} - {None}
    expected = groups((row for row in claims if row["ID"] in ids), "DX1")
    found = study.query(kind="sql", file="q.sql", config={"tables": {"claims": "c_*"}})
    assert found == as_text({"DX1": dx, "n": len(rows), "blank": ""} for (dx,), rows in expected)


@pytest.mark.parametrize(
    ("aggregate", "combine"),
    [
        (
            "sum",
            lambda values: (
                float(sum(Decimal(repr(v)) for v in values if v is not None))
                if set(values) != {None}
                else None
            ),
        ),
        ("count", lambda values: sum(v is not None for v in values)),
        ("first", lambda values: values[0]),
        ("last", lambda values: values[-1]),
    ],
)
def test_transpose_to_wide(data, aggregate, combine):
    claims, _, query = data
    names = {code: f"PAY_{code or 'missing'}" for code in sorted(set(CODES), key=missing_last)}
    names["e119"] += "_2"
    expected = [
        {"ID": id_}
        | dict.fromkeys(names.values())
        | {names[dx]: combine([r["PAY"] for r in cell]) for (dx,), cell in groups(rows, "DX1")}
        for (id_,), rows in groups(claims, "ID")
    ]
    found = query(
        kind="transpose", by="ID", names_from="DX1", values_from="PAY", aggregate=aggregate
    )
    assert found == as_text(expected)
    assert list(found[0]) == list(expected[0])


def test_transpose_to_long(data):
    claims, _, query = data
    expected = (
        {"ID": row["ID"], "name": name, "value": row[name]}
        for row in claims
        for name in ("DX1", "DX2")
    )
    assert query(kind="transpose", to="long", by="ID", columns="DX*") == as_text(expected)


@pytest.mark.parametrize("by", ["DX1", "ID", "DAY"])
def test_split(data, by):
    claims, _, query = data
    index = query(kind="split", by=by)
    assert [
        (entry["value"], read_dicts(f"results/queries/{entry['file']}")) for entry in index
    ] == [(text(value), as_text(rows)) for (value,), rows in groups(claims, by)]


def test_stream(data):
    claims, _, query = data
    found = query(
        kind="stream",
        map="grep E119",
        reduce='awk -F, \'{n[$7]++} END {print "year,n"; for (k in n) print k "," n[k] | "sort"}\'',
    )
    counts = Counter(row["source_dataset"] for row in claims if "E119" in (row["DX1"], row["DX2"]))
    assert found == as_text({"year": year, "n": n} for year, n in counts.items())
    assert query(kind="stream", map="cat") == as_text(claims)


def test_a_result_that_is_stored_as_portions_can_be_searched(study):
    for name in "ab":
        study.add(name, {"DX": ["E11", "I10"]})
    some = {"kind": "filter", "from": "*", "where": "DX <> 'I10'"}
    study.run(queries={"some": some, "q": {"kind": "search", "from": "some", "values": "E11"}})
    assert study.result("q") == [{"dataset": "some", "column": "DX", "value": "E11", "rows": "2"}]
