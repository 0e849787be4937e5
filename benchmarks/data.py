"""Seeded tables of about 1 GB, written by pyreadstat, and kept between runs."""

import os
from pathlib import Path

import numpy as np
import polars as pl
import pyreadstat
from polars.testing import assert_frame_equal

import sascsv
from benchmarks.harness import WORK, link, remove

DATA = WORK / "data"
CLAIM_ROWS, PEOPLE = 4_000_000, 1_000_000
DIAGNOSES = [f"{letter}{number}" for letter in "EIJKMNRZ" for number in range(100, 4000, 3)]
ACCENTED = ["Müller", "français", "Göteborg", "crème", "Señora", "Ærøskøbing", "décédé", "naïveté"]
WORDS = ACCENTED + "patient reports no pain after the second visit with follow up".split() * 2  # noqa: SIM905


def claims(seed=0, rows=CLAIM_ROWS):
    """36 columns of ids, dates, money, small numbers and short codes, many of them with gaps."""
    random = np.random.default_rng(seed)

    def gaps(values, share):
        return pl.Series(values).scatter(np.flatnonzero(random.random(rows) < share), None)

    def whole(low, high, missing=0.0):
        return gaps(random.integers(low, high, rows).astype(float), missing)

    def money(missing=0.0):
        return gaps(random.lognormal(4, 1.3, rows).round(2), missing)

    def code(choices, missing=0.0):
        places = (len(choices) * random.random(rows) ** 3).astype(int)
        return gaps(pl.Series(choices).gather(places), missing)

    def day(missing=0.0):
        return whole(16_071, 16_436, missing).cast(pl.Int32).cast(pl.Date)

    return pl.DataFrame(
        {"ENROLID": whole(0, PEOPLE) * 9973 + 2e10, "SEQNUM": np.arange(rows, dtype=float)}
        | {"PROVID": whole(10**8, 10**9, 0.1), "SVCDATE": day(), "PDDATE": day(0.05)}
        | {"TSVCDAT": day(0.3), "AGE": whole(0, 65), "DOBYR": whole(1950, 2015)}
        | {"YEAR": whole(2014, 2015), "MONTH": whole(1, 13), "QTY": whole(1, 4, 0.1)}
        | {"PLANTYP": whole(1, 10, 0.05), "STDPLAC": whole(11, 99), "STDPROV": whole(1, 940, 0.1)}
        | {"MSA": whole(10_000, 50_000, 0.2), "PAY": money(), "NETPAY": money()}
        | {"COPAY": money(0.5), "DEDUCT": money(0.7), "COINS": money(0.6)}
        | {f"DX{n}": code(DIAGNOSES, 0.25 * (n - 1)) for n in range(1, 5)}
        | {"PROC1": code([str(n) for n in range(90_000, 99_999, 3)], 0.05)}
        | {"PROCMOD": code(["25", "26", "59", "TC", "LT"], 0.8), "SEX": code(["1", "2"])}
        | {"REVCODE": code([f"{n:04}" for n in range(250, 999)], 0.7), "REGION": code([*"12345"])}
        | {"EGEOLOC": code([f"{n:02}" for n in range(1, 66)]), "NTWKPROV": code(["Y", "N"], 0.1)}
        | {"MDC": code([f"{n:02}" for n in range(26)]), "EESTATU": code([*"123456789"])}
        | {"NDCNUM": code([f"{n * 7_654_321:011}" for n in range(9000)], 0.6)}
        | {"SVCSCAT": code([str(n) for n in range(12_200, 12_400)]), "INDSTRY": code([*"ACW"], 0.2)}
    )


def survey(rows=300_000):
    """400 numbers: a fifth full-precision weights, the rest small answers with gaps."""
    random = np.random.default_rng(1)
    answers = random.integers(1, 10, (320, rows)).astype(float)
    answers[random.random(answers.shape) < 0.15] = np.nan
    return pl.DataFrame(
        {f"Q{n}": values for n, values in enumerate(answers)}
        | {f"WEIGHT{n}": random.lognormal(7, 0.6, rows) for n in range(80)}
    ).fill_nan(None)


def text(rows=1_000_000):
    """An id, and five notes of up to 200 bytes, which are a third full on average."""
    random = np.random.default_rng(2)
    notes = [" ".join(random.choice(WORDS, random.integers(1, 22))) for _ in range(50_000)]
    notes = [note.replace("pain ", "pain, ") for note in notes if len(note.encode()) < 200]
    columns = {f"NOTE{n}": random.choice(notes, rows).tolist() for n in range(5)}
    for values in columns.values():
        values[0] = "x" * 200
    return pl.DataFrame({"ID": np.arange(rows, dtype=float)} | columns)


def labs(rows=1_000_000):
    """Laboratory results: datetimes, full-precision floats and a few codes."""
    random = np.random.default_rng(3)
    drawn = pl.Series(random.integers(1_400_000_000, 1_500_000_000, rows) * 10**6)
    return pl.DataFrame(
        {"ID": random.integers(0, PEOPLE, rows).astype(float)}
        | {name: (drawn + n * 10**9).cast(pl.Datetime("us")) for n, name in enumerate("AB")}
        | {f"VALUE{n}": random.lognormal(2, 1, rows) for n in range(8)}
        | {"TEST": pl.Series(DIAGNOSES[:300]).gather(random.integers(0, 300, rows))}
    )


def wide(rows=4000):
    """5,000 columns of small answers."""
    answers = np.random.default_rng(4).integers(1, 10, (5000, rows)).astype(float)
    return pl.DataFrame({f"Q{n}": values for n, values in enumerate(answers)})


def _write_cp1252(frame, path):
    """pyreadstat writes only UTF-8, so it gets ASCII stand-ins, which are then swapped."""
    stand_ins = {word: word.encode("ascii", "replace").decode() for word in ACCENTED}
    pyreadstat.write_sas7bdat(frame.with_columns(pl.col(str).str.replace_many(stand_ins)), path)
    data = bytearray(path.read_bytes())
    for word, stand_in in stand_ins.items():
        data = data.replace(stand_in.encode(), word.encode("cp1252"))
    data[70] = 62
    path.write_bytes(data)


def _writer(**settings):
    return lambda frame, path: pyreadstat.write_sas7bdat(frame, path, **settings)


SHAPES = {
    "claims": (claims, _writer()),
    "claims, RLE": (claims, _writer(row_compress=True)),
    "claims, RDC": (claims, _writer(compress=True)),
    "survey": (survey, _writer()),
    "text, UTF-8": (text, _writer()),
    "text, RLE": (text, _writer(row_compress=True)),
    "text, cp1252": (text, _write_cp1252),
}


# For the benchmarks of everyday calls, which have about a million rows.
SMALL_SHAPES = {
    "a million claims": (lambda: claims(rows=1_000_000), _writer()),
    "labs": (labs, _writer()),
    "two columns": (lambda: labs().select("ID", "VALUE0"), _writer()),
    "wide": (wide, _writer()),
}


def kept(name, write):
    if not (path := DATA / name).exists():
        DATA.mkdir(parents=True, exist_ok=True)
        write(unfinished := DATA / f"new-{name}")
        unfinished.rename(path)
        remove(f"{unfinished}.json")
        os.sync()
    return path


def sas_file(shape):
    make, write = (SHAPES | SMALL_SHAPES)[shape]
    return kept(f"{shape.replace(', ', '_')}.sas7bdat", lambda path: write(make(), path))


def claims_year(number):
    """Other rows about the same people. sascsv writes them, since that is far quicker."""
    return kept(f"year_{number}.sas7bdat", lambda path: sascsv.write(claims(number), path))


def claims_times(count):
    """The claims over and over. pyreadstat would need it all in memory, so sascsv writes it."""

    def write(path):
        once = kept("claims.parquet", lambda path: sascsv.convert(sas_file("claims"), path))
        for number in range(count):
            link(once, Path("copies.parquet", f"{number}.parquet"))
        sascsv.convert("copies.parquet", path)
        remove("copies.parquet")

    return kept(f"claims_x{count}.sas7bdat", write)


def check(shape, output):
    """Every cell of an output, as Polars reads it, against the table that was written."""
    truth = (SHAPES | SMALL_SHAPES)[shape][0]()
    is_csv = output.endswith(".csv")
    found = pl.read_csv(output, schema=truth.schema) if is_csv else pl.read_parquet(output)
    assert_frame_equal(found, truth, check_exact=True)
