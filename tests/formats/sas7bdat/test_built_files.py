"""The files that the other tests build are real enough for an independent reader."""

import pyreadstat
import pytest
from support.tables import LAYOUTS, layout_id, mixed_file


@pytest.mark.parametrize("layout", LAYOUTS, ids=layout_id)
def test_pyreadstat_reads_what_is_built(layout):
    built = mixed_file(gaps=True, amended=True, **layout)
    data, _ = pyreadstat.read_sas7bdat(
        built.write("in.sas7bdat"),
        output_format="dict",
        user_missing=True,
        disable_datetime_conversion=True,
    )
    expected = [tuple("R" if cell == ".R" else cell for cell in row) for row in built.live_rows]
    assert list(zip(*data.values(), strict=True)) == expected
