"""How each kind of value is spelt."""

import math
import random
import struct
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.built_files import Built, Var
from support.commands import read_csv, record_of
from support.reference import cell_text, csv_bytes

import sascsv

pytestmark = pytest.mark.kernel


def cells(var, values, options=None, **layout):
    built = Built([var], [[value] for value in values], **layout)
    sascsv.convert(built.write("in.sas7bdat"), "out.csv", **options or {})
    return [cell for (cell,) in read_csv("out.csv")[1:]]


@pytest.mark.parametrize(
    ("format_name", "value", "text"),
    [
        ("", 29085743763, "29085743763"),
        ("", 2**53, "9007199254740992"),
        ("", -(2**53), "-9007199254740992"),
        ("", 1e22, "1e+22"),
        ("", 0.1 + 0.2, "0.30000000000000004"),
        ("", -12.5, "-12.5"),
        ("", -0.0, "0"),
        ("", 5e-324, "5e-324"),
        ("DATE", 20461, "2016-01-08"),
        ("DATE", 2936547, "9999-12-31"),
        ("DATE", 745153, "4000-02-28"),
        ("DATE", 745154, "4000-03-01"),
        ("DATE", 2206123, "8000-03-01"),
        ("DATE", -137774, "1582-10-15"),
        ("DATE", 15319.67, "15319.67"),
        ("DATE", 1e9, "1000000000"),
        ("yymmddn", 0, "1960-01-01"),
        ("DATE9.", 1, "1960-01-02"),
        ("DEUDFWKX", 0, "1960-01-01"),
        ("DATEX", 1, "1"),
        ("DATETIME", 1767877509.25, "2016-01-08 13:05:09.25"),
        ("DATETIME", -0.5, "1959-12-31 23:59:59.5"),
        ("DATETIME", 59.9999999, "1960-01-01 00:01:00"),
        ("DATETIME", 253717747199, "9999-12-31 23:59:59"),
        ("DATETIME", 1e18, "1e+18"),
        ("DTDATE", 86400, "1960-01-02 00:00:00"),
        ("E8601DN", 86400, "1960-01-02 00:00:00"),
        ("TIME", 91800, "25:30:00"),
        ("TIME", -1.5, "-00:00:01.5"),
        ("TIME", 1767877509, "491077:05:09"),
        ("TOD", 1767877509, "2016-01-08 13:05:09"),
        ("TIMEAMPM", 1767877509, "2016-01-08 13:05:09"),
        ("TOD", 91800, "25:30:00"),
        ("Z11", 93104801, "00093104801"),
        ("Z5", -12, "-0012"),
        ("Z2", 12345, "12345"),
        ("Z20", 7, "00000000000000000007"),
        ("Z5", 1.5, "1.5"),
    ],
)
def test_known_values(format_name, value, text):
    assert cells(Var("x", format=format_name), [value, None, value]) == [text, "", text]


def interesting_numbers(rng):
    edges = [0, 9999, 10**4, 10**8, 10**13, 10**15, 2**52, 2**53, 10**16, 14610, -21914, 51134]
    makers = [
        lambda: rng.randint(0, 9999),
        lambda: rng.randint(0, 10 ** rng.randint(1, 16)),
        lambda: rng.randint(-(10**7), 10 ** rng.randint(1, 17)) / 100,
        lambda: rng.choice(edges) + rng.choice([-1, -0.5, -0.01, 0, 0.01, 1]),
        lambda: math.nextafter(rng.randint(0, 10**5) / 100, rng.choice([0, 1e9])),
        lambda: rng.uniform(-1, 1) * 10 ** rng.randint(-20, 20),
        lambda: struct.unpack("d", rng.randbytes(7) + bytes([rng.randint(0, 126)]))[0],
        lambda: rng.choice([None, ".A", "._", math.inf, -math.inf]),
    ]
    # Each kind in turn and then all mixed, so that a column passes through every route.
    in_turn = [maker() for maker in makers for _ in range(1500)]
    return in_turn + [rng.choice(makers)() for _ in range(6000)]


@pytest.mark.parametrize(
    ("format_name", "kind", "pad"),
    [
        ("", "number", 0),
        ("Z9", "number", 9),
        ("DATE", "date", 0),
        ("DATETIME", "datetime", 0),
        ("TIME", "time", 0),
    ],
)
def test_numbers_agree_with_plain_python(format_name, kind, pad):
    values = interesting_numbers(random.Random(kind))
    expected = [cell_text(value, kind, pad) for value in values]
    assert cells(Var("x", format=format_name), values) == expected
    assert cells(Var("x", format=format_name), values, {"reader": "pyreadstat"}) == expected


def test_fractions_are_the_shortest_text_at_every_exponent():
    rng = random.Random(0)
    values = [
        math.ldexp(2**52 + (rng.getrandbits(bits) << 52 - bits), exponent)
        for exponent in range(-70, 2)
        for bits in range(53)
        for _ in range(10)
    ]
    values += [round(rng.random() * 10**n, places) for n in range(-3, 15) for places in range(18)]
    assert cells(Var("x"), values) == list(map(cell_text, values))


def test_every_day_from_1899_to_2101():
    days = range(-22_300, 51_900)
    assert cells(Var("x", format="DATE"), days) == [cell_text(day, "date") for day in days]


@pytest.mark.parametrize("big", [False, True])
@pytest.mark.parametrize("length", range(3, 9))
def test_short_numbers(length, big):
    largest = 2 ** (8 * length - 11)
    cut = struct.unpack(">d", struct.pack(">d", 0.1)[:length].ljust(8, b"\0"))[0]
    found = cells(Var("x", length=length), [largest - 1, 0.1, None, ".Z"], big=big)
    assert found == [str(largest - 1), repr(cut), "", ".Z"]


@pytest.mark.parametrize("windows", [False, True])
def test_special_missings_are_kept_and_counted(windows):
    letters = [f".{letter}" for letter in "_ABCDEFGHIJKLMNOPQRSTUVWXYZ"]
    values = [*letters, None, bytes.fromhex("7ff8ff0000000000")]
    assert cells(Var("x", format="DATE"), values, windows=windows) == [*letters, "", ""]
    assert record_of("out.csv")["unusual"] == {"special_missing": {"x": 27}}
    assert cells(Var("x"), values, {"special_missing": "blank"}, windows=windows) == [""] * 29


def test_raw_gives_the_stored_numbers():
    assert cells(Var("x", format="DATE"), [20461], {"raw": True}) == ["20461"]
    assert cells(Var("x", format="Z", width=5), [42], {"raw": True}) == ["42"]


def test_a_number_can_be_declared_a_date():
    assert cells(Var("x"), [20461], {"declare": {"X": {"type": "date"}}}) == ["2016-01-08"]


@given(
    st.lists(st.text(' ,"\r\n\t\0aé€😀', max_size=40), min_size=1),
    st.integers(0, 200),
    st.sampled_from(",\t"),
)
def test_text_agrees_with_plain_python(texts, spare, delimiter):
    width = max(1, *(len(text.encode()) for text in texts)) + spare
    Built([Var("a,b", True, width)], [[text] for text in texts]).write("in.sas7bdat")
    output = Path("out.csv" if delimiter == "," else "out.tsv")
    expected = csv_bytes([["a,b"], *([text.rstrip(" \0")] for text in texts)], delimiter)
    for reader in ["native"] + ["pyreadstat"] * all("\0" not in text for text in texts):
        sascsv.convert("in.sas7bdat", output, reader=reader)
        assert output.read_bytes() == expected


@pytest.mark.parametrize(
    ("code", "codec", "text"),
    [
        (61, "cp1251", "Привет, мир"),
        (62, "cp1252", "€5 “quoted”"),
        (0, "cp1252", "Œuvre"),
        (47, "cp864", "50٪"),
        (140, "euc_kr", "안녕하세요"),
        (141, "cp949", "똠방각하"),
        (136, "cp932", "表示ｶﾀｶﾅ①"),
        (134, "euc_jp", "日本語丂"),
        (123, "big5", "許功蓋"),
        (125, "gb18030", "中文😀"),
        (167, "iso2022_jp", "a日本語,b"),
        (168, "iso2022_kr", "한국어"),
        (248, "shift_jisx0213", "¥100‾"),
    ],
)
def test_encodings(code, codec, text):
    assert cells(Var("t", True, 30), [text, "ab"], encoding=codec, encoding_code=code) == [
        text,
        "ab",
    ]


def test_cp1252s_unassigned_bytes_map_as_on_windows():
    found = cells(Var("t", True, 8), [b"\x81\x8d\x8f\x90\x9d"], encoding_code=62)
    assert found == ["\x81\x8d\x8f\x90\x9d"]


def test_an_encoding_without_a_codec_fails_only_at_its_first_non_ascii_byte():
    assert cells(Var("t", True, 4), ["ok"], encoding_code=119) == ["ok"]
    with pytest.raises(sascsv.SasCsvError, match=r"row 2, column t: .*EUC-TW.*--encoding"):
        cells(Var("t", True, 4), ["ok", b"\xc4\xa1"], encoding_code=119)


@pytest.mark.parametrize(("code", "raw"), [(20, "ab€".encode()[:4]), (138, b"ab \x93")])
def test_a_character_cut_at_the_columns_end_is_replaced_and_counted(code, raw):
    assert cells(Var("t", True, 4), [raw], encoding_code=code)[0].endswith("\ufffd")
    assert record_of("out.csv")["unusual"] == {"cut_characters": {"t": 1}}


@pytest.mark.parametrize(
    "raw",
    [b"caf\xe9", b"\xc0\x80", b"\xed\xa0\x80", b"\xf4\x90\x80\x80", b"\x80x", b"\xe0\x80\x80"],
)
def test_invalid_text_names_row_and_column_but_not_the_value(raw):
    values = ["fine"] * 70_000 + [b"SECRET" + raw]
    with pytest.raises(sascsv.SasCsvError, match=r"row 70001, column t: .*invalid-text") as caught:
        cells(Var("t", True, 20), values)
    assert "SECRET" not in str(caught.value)
    replaced = cells(Var("t", True, 20), values[-1:], {"invalid_text": "replace"})
    assert replaced == [values[-1].decode(errors="replace")]
    assert record_of("out.csv")["unusual"] == {"replaced_text": {"t": 1}}


def test_utf8_is_judged_as_python_judges_it_wherever_a_byte_falls():
    rng = random.Random(0)
    edges = bytes.fromhex("41 7f 80 8f 90 9f a0 bf c0 c1 c2 df e0 e1 ec ed ee ef f0 f1 f4 f5 ff")
    values = [
        b"x" * rng.randrange(35) + bytes(rng.choices(edges, k=rng.randint(1, 4)))
        for _ in range(40_000)
    ]
    Built([Var("t", True, 40)], [[value] for value in values]).write("in.sas7bdat")
    sascsv.convert("in.sas7bdat", "out.csv", invalid_text="replace")
    lines = [value.decode(errors="replace").encode() for value in values]
    assert Path("out.csv").read_bytes().split(b"\n") == [b"t", *lines, b""]


def test_the_declared_encoding_can_be_overridden():
    assert cells(Var("t", True, 8), ["é"], {"encoding": "utf-8"}, encoding_code=62) == ["é"]


def test_a_row_whose_only_field_is_empty_is_quoted():
    cells(Var("t", True, 3), ["", "a"])
    assert Path("out.csv").read_bytes() == b't\n""\na\n'
