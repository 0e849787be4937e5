"""What the side file costs, on a survey in which a third of the cells are special missings."""

import numpy as np
import polars as pl

import sascsv
from benchmarks import data
from benchmarks.harness import convert, hold, race


def write_survey(path):
    random, survey, columns = np.random.default_rng(3), data.survey(), []
    for column in survey.iter_columns():
        refused = np.flatnonzero(random.random(len(survey)) < 1 / 3)
        letters = pl.Series(["D", "N", "R"]).gather(random.integers(0, 3, len(survey)))
        kept = pl.Series(f"{column.name}__missing", [None] * len(survey), pl.String)
        columns += [column.scatter(refused, None), kept.scatter(refused, letters.gather(refused))]
    sascsv.write(pl.DataFrame(columns), path)


def run():
    def check():
        assert sascsv.info("out.csv")["rows"] == 300_000
        assert sascsv.scan("out.csv").head(9999).collect().equals(first.collect())

    source = data.kept("survey_letters.sas7bdat", write_survey)
    first = sascsv.scan(source).head(9999)
    commands = {"sascsv": convert(source, "out.csv")}
    commands["keep"] = convert(source, "out.csv", "--special-missing", "keep")
    aside, keep = race(commands, "out.csv", 9, check=check).values()
    hold("time over that of keep", aside.seconds / keep.seconds, at_most=1.25)
