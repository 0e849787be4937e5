"""A file that is damaged, or is something else, gets one message and leaves no output."""

import contextlib
import gzip
import os
import random
from pathlib import Path

import pytest
from support.tables import LAYOUTS, layout_id, mixed_file

import sascsv

pytestmark = pytest.mark.kernel

PAGE_3 = 1024 + 2 * 4096
SIZES = 1024 + 4096 - 808


def patched(offset, new, **layout):
    data = bytearray(mixed_file(**layout).to_bytes())
    data[offset : offset + len(new)] = new
    return bytes(data)


def word(value, size=8):
    return value.to_bytes(size, "little")


def swapped_pages():
    data = mixed_file().to_bytes()
    return data[: PAGE_3 - 4096] + data[PAGE_3 : PAGE_3 + 4096] + data[PAGE_3 - 4096 :]


CASES = {
    "is empty": b"",
    "cut off inside its header": mixed_file().to_bytes()[:100],
    "cut off: it has": mixed_file().to_bytes()[:-1],
    "not a SAS7BDAT file": b"id,name\n" * 100,
    "no header record": b"HEADER RECORD*******LIBRARY HEADER RECORD!!!!!!!".ljust(800),
    "CPORT": b"**COMPRESSED** " * 80,
    "gzip": gzip.compress(b"x"),
    "Git LFS": b"version https://git-lfs.github.com/spec/v1",
    "format catalog": patched(156, b"CATALOG "),
    "an index": patched(156, b"INDEX   "),
    "a view": patched(156, b"VIEW    "),
    "type 'AUDIT'": patched(156, b"AUDIT   "),
    "password": patched(296, b"saltword"),
    "encrypted or damaged": patched(1024, random.Random(0).randbytes(32) + bytes(4064)),
    "page 3 does not carry its own page number": patched(PAGE_3, bytes(4096)),
    "page 2 does not carry": swapped_pages(),
    "hold 300 rows, and its header says 301": patched(SIZES + 48, word(301)),
    "hold 300 rows, and its header says 299": patched(SIZES + 48, word(299)),
    "mark 0 rows as deleted": patched(SIZES + 48, word(301) + word(1)),
    "more rows than fit": patched(PAGE_3 + 34, word(5000, 2)),
    "unknown type": patched(PAGE_3 + 32, word(0x700, 2)),
    "flags outside the page": patched(PAGE_3 + 24, word(2**63) + word(0x180, 2)),
    "leads outside the page": patched(PAGE_3 + 40, word(2**64 - 8), compression="rle"),
    "does not unpack": patched(PAGE_3 + 48, word(5), compression="rdc"),
    "unknown code 77": patched(PAGE_3 + 56, b"M", compression="rle"),
    "moved row that is not there": patched(
        PAGE_3 + 40, word(1) + word(1) + b"\3", compression="rle"
    ),
    "compressed with 'SASYZXXX'": mixed_file(compression="rle")
    .to_bytes()
    .replace(b"ZCRL", b"ZXXX"),
    "pages of 4,000,000,000 bytes": patched(204, word(4 * 10**9, 4)),
    "promises 4,503,599,627,371,520": patched(208, word(2**40)),
    "rows of 1,099,511,627,776 bytes": patched(SIZES + 40, word(2**40)),
    "do not fit in its rows": patched(SIZES + 40, word(16)),
    "1,099,511,627,776 columns": patched(SIZES - 16, word(2**40)),
    "do not add up": patched(SIZES - 16, word(8)),
}


@pytest.mark.parametrize("cause", CASES)
@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
def test_the_cause_is_named_and_the_earlier_output_stays(cause, output):
    Path("in.sas7bdat").write_bytes(CASES[cause])
    Path(output).write_text("earlier")
    with pytest.raises(sascsv.SasCsvError, match=f"^in.sas7bdat: .*{cause}"):
        sascsv.convert("in.sas7bdat", output)
    assert Path(output).read_text() == "earlier"
    assert sorted(os.listdir()) == ["in.sas7bdat", output]


@pytest.mark.parametrize(
    "options", [{"reader": "pyreadstat"}, {"rows": (5, None)}, {"part": (1, 1)}]
)
def test_every_way_of_reading_to_the_end_proves_the_row_count(options):
    Path("in.sas7bdat").write_bytes(patched(SIZES + 48, word(299)))
    with pytest.raises(sascsv.SasCsvError, match="header says 299"):
        sascsv.convert("in.sas7bdat", "out.csv", **options)


@pytest.mark.parametrize("layout", LAYOUTS, ids=layout_id)
@pytest.mark.slow
def test_seeded_mutations_end_in_a_message_or_a_complete_file(layout):
    """CI runs this under AddressSanitizer and UBSan as well."""
    rng = random.Random(layout_id(layout))
    valid = mixed_file(60, gaps=True, amended=True, page_size=2048, **layout).to_bytes()
    refused = 0
    for trial in range(250):
        data = bytearray(valid)
        for _ in range(rng.choice([1, 1, 3, 30])):
            page = rng.randrange(1024, len(data), 2048)
            at = rng.choice(
                [rng.randrange(len(data)), page + rng.randrange(160), rng.randrange(340)]
            )
            size = rng.choice([1, 1, 2, 4])
            data[at : at + size] = rng.choice([rng.randbytes(size), b"\xff" * size, bytes(size)])
        Path("in.sas7bdat").write_bytes(data)
        refused += 1
        with contextlib.suppress(sascsv.SasCsvError):
            output = "out.csv" if trial % 4 else "out.parquet"
            record = sascsv.convert("in.sas7bdat", output, invalid_text="replace")
            assert record["rows"] == record["source"]["rows"]
            refused -= 1
    assert 0 < refused < 250
