"""The config file and the inputs that it names."""

from pathlib import Path

import pytest
from support.commands import cli, read_csv
from support.tables import mixed_file

from sascsv import SasCsvError
from sascsv.formats.inputs import find_datasets
from sascsv.study.config.folder import Study
from sascsv.study.config.model import Origin
from sascsv.study.config.yaml_text import read_yaml


@pytest.fixture
def delivery(study):
    for name in ("a", "b 1", "sub/C"):
        study.add(name, {"day": [20461.0], "t": ["é"]}, formats={"day": "DATE9"})
    Path("data/._a.sas7bdat").write_text("macOS leaves these")
    Path("data/notes.csv").write_text("a\n")
    Path("data/sub/loop").symlink_to("..")
    return study


@pytest.mark.parametrize(
    ("inputs", "names"),
    [
        (["data"], ["a", "b_1", "sub/C"]),
        (["data/*.sas7bdat"], ["a", "b_1"]),
        (["data/s*/C.sas7bdat"], ["sub/C"]),
        (["data/sub/C.sas7bdat", "data/a.sas7bdat", "./data/a.sas7bdat"], ["a", "C"]),
        (["data/*.csv"], ["notes"]),
    ],
)
def test_datasets_are_named_by_their_path_below_the_input(delivery, inputs, names):
    assert list(find_datasets(inputs)) == names


def test_two_inputs_with_one_name_are_both_named(delivery):
    delivery.add("b,1", {"x": [1]})
    with pytest.raises(SasCsvError, match=r"data/b 1\.sas7bdat and data/b,1\.sas7bdat"):
        find_datasets(["data"])


def test_outputs_inside_the_input_folder_are_not_inputs(delivery):
    delivery.run(output="data/results", formats=["sas7bdat"])
    assert delivery.run() == set()


def test_only_takes_names_as_people_list_them(delivery):
    Path("names.txt").write_text('\ufeff# wanted\r\n "B 1.sas7bdat" \r\n\r\nc\r\n', "utf-8")
    assert delivery.run(only="names.txt", formats=["csv"]) == {"csv/b_1", "csv/sub/C"}


def test_only_refuses_a_name_that_matches_nothing(delivery):
    Path("names.txt").write_text("a\nb_2\n")
    with pytest.raises(SasCsvError, match=r"names\.txt: line 2: .*'b_2'. Did you mean 'b_1'"):
        delivery.run(only="names.txt")


def test_options_for_all_datasets_and_for_one(delivery):
    own = {"A": {"encoding": "latin-1"}, "sub/*": {"raw": False}}
    delivery.run(formats=["csv"], options={"raw": True}, datasets=own)
    found = [read_csv(f"results/csv/{name}.csv")[1] for name in ("a", "b_1", "sub/C")]
    assert found == [["20461", "Ã©"], ["20461", "é"], ["2016-01-08", "é"]]
    own["A"] = {}
    assert delivery.run(formats=["csv"], options={"raw": True}, datasets=own) == {"csv/a"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("fromats: [csv]", "fromats: there is no such key. Did you mean 'formats'"),
        ("formats: [parquett]", "Did you mean 'parquet'"),
        (
            "options: {encodng: x}",
            "options.encodng: there is no such key. Did you mean 'encoding'",
        ),
        ("datasets: {a: {declare: {t: {typ: text}}}}", "Did you mean 'type'"),
        ("datasets: {z: {raw: true}}", "datasets.z: no dataset matches"),
        ("options: {part: [1, 2]}", "See shard_mb"),
        ("shard_mb: lots", "shard_mb: write a number"),
        ("output: a\noutput: b", "line 4: the key 'output' appears twice"),
        ("tables:\n\tx: y", "line 4 is not valid YAML"),
        ("tables: {x: *_2014}", "Put a pattern"),
    ],
)
def test_config_faults(delivery, text, message):
    delivery.configure(text)
    with pytest.raises(SasCsvError, match=message):
        Study(Origin())


def test_a_missing_config_or_input_is_explained(study):
    with pytest.raises(SasCsvError, match="sascsv init"):
        Study(Origin())
    study.configure()
    with pytest.raises(SasCsvError, match=r"data: there is no \.sas7bdat file"):
        Study(Origin())


def test_scalars_keep_their_text():
    Path("c.yaml").write_text(
        "on: [0042, 250.00, NO, 12:30, null]\nempty:\nb: &b {x: 1}\nc: {<<: *b, y: ''}"
    )
    assert read_yaml(Path("c.yaml")) == {
        "on": ["0042", "250.00", "NO", "12:30", "null"],
        "b": {"x": "1"},
        "c": {"x": "1", "y": ""},
    }


def test_a_rerun_redoes_only_what_changed(study):
    for name in "abc":
        mixed_file().write(f"data/{name}.sas7bdat")
    assert len(study.run(formats=["csv"])) == 3
    assert (
        study.run(threads=1, formats=["csv"], max_threads=1, input=str(Path("data").absolute()))
        == set()
    )
    Path("results/csv/a.csv").unlink()
    Path("results/csv/b.csv").write_text("cut short")
    assert study.run() == {"csv/a", "csv/b"}
    assert study.run(formats=["csv", "tsv"]) == {"tsv/a", "tsv/b", "tsv/c"}


@pytest.mark.parametrize(
    "query", ["{kind: summary, suppress_below:11}", "{by: DX1, DX2}", "\n    suppress_below:\n"]
)
def test_a_key_without_a_value_is_never_dropped(query):
    Path("config.yaml").write_text(f"codes:\nqueries:\n  q: {query}")
    with pytest.raises(SasCsvError, match=r"line [34]: .* has no value"):
        read_yaml(Path("config.yaml"))


def test_aliases_under_user_count_towards_the_limit(study):
    study.add("t", {"ID": [1]})
    levels = [f"  a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]\n" for n in range(1, 10)]
    study.configure("user:\n  a0: &a0 x\n" + "".join(levels))
    assert "aliases expand past" in cli("check", ok=False).stderr
