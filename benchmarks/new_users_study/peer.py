"""The strongest script that we could write for new_users.yaml. Run it in the study's folder.

It reads each file once, several at a time, and only the needed columns. It finds the treated people
first, and keeps only their claims and enrolment. It writes the cohort and Table 1, and keeps
nothing else.
"""

import glob
from datetime import date

import polars as pl
from codes import ARMS, CONDITIONS, PATTERNS
from polars import col
from polars_readstat import scan_readstat

ID = "ENROLID"


def scans(pattern, **options):
    return [
        scan_readstat(path, **options) for path in sorted(glob.glob(f"data/{pattern}.sas7bdat"))
    ]


def each(frames):
    return pl.collect_all(list(frames), engine="streaming")


def collect(frames):
    return pl.concat(each(frames), how="diagonal")


def own_fills(frame):
    arms = (
        ARMS
        if frame.collect_schema()["NDCNUM"] == pl.String
        else {float(k): v for k, v in ARMS.items()}
    )
    frame = frame.select(ID, "SVCDATE", "NDCNUM", "DAYSUPP").filter(col("NDCNUM").is_in(list(arms)))
    return frame.select(
        ID, "SVCDATE", col("DAYSUPP").cast(int), ARM=col("NDCNUM").replace_strict(arms)
    )


def overlap(start, end, low, high):
    return (pl.min_horizontal(end, high) - pl.max_horizontal(start, low) + 1).clip(0).sum()


def since(name):
    return (col(name) - col("INDEXDT")).dt.total_days()


fills = collect(map(own_fills, scans("drug_*", preserve_order=True))).sort(
    ID, "SVCDATE", maintain_order=True
)
starts = (
    fills.filter(col("SVCDATE") >= date(2015, 1, 1))
    .unique(ID, keep="first")
    .select(ID, "ARM", INDEXDT="SVCDATE")
)
index, treated = starts.select(ID, "INDEXDT"), col(ID).is_in(starts[ID].implode())
enrol = collect(
    f.select(ID, "DTSTART", "DTEND", "DOB", "SEX", "REGION").filter(treated)
    for f in scans("enrol_*")
)
claims = each(
    f.select(ID, "SVCDATE", col("^DX.*$")).filter(treated) for f in scans("outp_*") + scans("inp_*")
)

enrol = enrol.sort(ID, "DTSTART")
people = enrol.unique(ID, keep="first").select(ID, "DOB", "SEX", "REGION")
spans = enrol.join(index, on=ID, maintain_order="left").select(
    ID, start=since("DTSTART"), end=since("DTEND")
)
opens = (col("start") - col("end").cum_max().shift().over(ID) > 31).fill_null(True)
spans = spans.group_by(ID, episode=opens.cum_sum()).agg(col("start").min(), col("end").max())
enrolled = spans.group_by(ID).agg(ENROLLED=overlap("start", "end", -365, 0))

fills = fills.join(index, on=ID, maintain_order="left").with_columns(
    day=since("SVCDATE"), total=col("DAYSUPP").cum_sum().over(ID)
)
fills = fills.with_columns(
    end=col("total") + (col("day") - 1 - col("total") + col("DAYSUPP")).cum_max().over(ID)
)
used = fills.group_by(ID).agg(
    PRIOR=col("day").is_between(-365, -1).any().cast(int),
    SUPPLIED=overlap(col("end") - col("DAYSUPP") + 1, "end", 0, 179),
)

days = (
    pl.concat(f.select(ID, "SVCDATE") for f in claims)
    .join(index, on=ID)
    .select(ID, day=since("SVCDATE"))
)
visits = days.filter(col("day").is_between(-365, -1)).group_by(ID).agg(VISITS=col("day").n_unique())
rough = "|".join(PATTERNS.values())
dx = (
    pl.concat(
        f.lazy()
        .filter(col(name).str.contains(rough))
        .select(ID, "SVCDATE", code=name, is_10=col("DXVER") == "0" if "DXVER" in f else False)
        for f in claims
        for name in f.columns
        if name[2:].isdigit()
    )
    .join(index.lazy(), on=ID)
    .select(ID, "code", "is_10", day=since("SVCDATE"))
    .collect()
)
values = dx.select("code").unique()
matched = pl.concat(
    values.filter(col("code").str.contains(regex)).with_columns(
        condition=pl.lit(name), is_10=pl.lit(icd == "10")
    )
    for (name, icd), regex in PATTERNS.items()
)
of = {name: col("day").filter(col("condition") == name) for name in CONDITIONS}
before = of["diabetes"].filter(of["diabetes"] <= 0)
found = (
    dx.join(matched, on=["code", "is_10"])
    .group_by(ID)
    .agg(
        DM_SPREAD=before.max() - before.min(),
        HF=of["heart_failure"].filter(of["heart_failure"] > 0).min(),
        **{f"cov_{name}": of[name].is_between(-365, 0).any().cast(int) for name in CONDITIONS},
    )
)

history = starts.join(people, on=ID)
for part in (enrolled, used, visits, found):
    history = history.join(part, on=ID, how="left")
mmdd = {
    name: col(name).dt.month().cast(int) * 100 + col(name).dt.day() for name in ("DOB", "INDEXDT")
}
history = history.with_columns(
    col("VISITS", "^cov_.*$").fill_null(0),
    HF=col("INDEXDT") + pl.duration(days="HF"),
    AGE=col("INDEXDT").dt.year() - col("DOB").dt.year() - (mmdd["INDEXDT"] < mmdd["DOB"]),
)
cohort = history.filter(
    col("ENROLLED") == 366, col("PRIOR") == 0, col("DM_SPREAD") >= 30, col("AGE") >= 18
)
cohort.sort(ID).write_csv("peer.csv")
numbers = col("AGE", "VISITS", "^cov_.*$")
cohort.group_by("ARM").agg(pl.len(), numbers.mean(), numbers.std().name.suffix("_sd")).write_csv(
    "peer_table1.csv"
)
