"""Valid inputs for each fuzz target, from files that the tests build."""

import tempfile
from pathlib import Path

from support.built_catalogs import LAYOUTS as CATALOG_LAYOUTS
from support.built_catalogs import catalog
from support.built_files import rdc, rle
from support.built_xpt import library, member
from support.tables import LAYOUTS, mixed_file

from sascsv.core.file_bytes import FileBytes
from sascsv.formats.sas7bdat.metadata import read_metadata
from sascsv.formats.sas7bdat.reader import SasFile


def as_pages(data):
    with tempfile.TemporaryFile(buffering=0) as file:
        file.write(data)
        opened = FileBytes(file, Path())
        sas = SasFile(opened, read_metadata(opened.read, len(data)))
        decoder = sas.decoder(range(len(sas.metadata.columns)), sas.metadata.columns, raw=False)
        return decoder.layout + decoder.fields + data[sas.metadata.header.size :]


def write_seeds(folder):
    built = [
        mixed_file(20, seed, gaps=True, amended=seed % 2, page_size=1024, **layout)
        for seed, layout in enumerate(LAYOUTS)
    ]
    files = [file.to_bytes() for file in built]
    rows = [built[0].row_bytes(row) for row in built[0].rows]
    rows += [b" " * 600 + b"@" * 40 + bytes(300) + b"x" * 30, bytes(range(256)) * 17, rows[0] * 5]
    seeds = {"metadata": files, "pages": map(as_pages, files)}
    formats = {
        "N": [((None, 3, "-<"), "low"), ((3, None), ["M"]), (".A", "é"), ("other", "rest")],
        "M": [(4, "four")],
        "$T": [(("a", "b"), "first"), ("other", "rest")],
    }
    seeds["catalog"] = [catalog(formats, layout, page_size=512) for layout in CATALOG_LAYOUTS]
    columns, cells = {"n": 3, "x": 8, "t": -5}, [[1, ".A", "é"], [-2.5, 1e70, 'a,"']]
    short = member("A", columns, cells, formats={"x": "DATE"})
    long = member("A", columns, cells, 8, {"n": b"x" * 50})
    seeds["xpt"] = [library(short), library(short, short), library(long, long)]
    seeds["program"] = [
        b"proc format; invalue s (just) '-9'=.a 1-<3=. other=(|2.|); value f low-<1='a' 'b'"
        b" 2,3=[g.] other=x; value $t 'a'-'c'='d'; run; /* x */ * it's; options yearcutoff=1920;"
        b"data a (label='x'); infile 'a' lrecl=30 pad; length c $2; attrib d label='it''s';"
        b"input a 1-2 .1 +1 b s. (c) (+1 $2.) @10 d ?? yymmdd8.; format a--b f. c t.; keep a--d;"
        b"if a in (1, 2) or not (c = 'x') then do; b = .z; end; else if 1 <= b < 5 then c = ' ';"
    ]
    seeds["fields"] = [
        b"  -12.5e3\n$1,200\n20150131\n1jan15:1:02:03.5 pm\r\n2015-01-31T23:59\n.A\n"
    ]
    seeds["parquet"] = [b"abc d  \xc3" + bytes([200, step]) for step in (0, 60, 128)]
    for target, inputs in (seeds | {"rle": map(rle, rows), "rdc": map(rdc, rows)}).items():
        (folder / target).mkdir(parents=True, exist_ok=True)
        for number, data in enumerate(inputs):
            (folder / target / f"seed-{number}").write_bytes(data)
