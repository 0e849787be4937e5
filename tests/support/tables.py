"""Seeded random tables that exercise every kind of column."""

import random

from support.built_files import Built, Var
from support.reference import cell_text, csv_bytes

VARIABLES = [
    Var("id"),
    Var("code", text=True, length=7),
    Var("day", length=4, format="DATE", width=9),
    Var("pay"),
    Var("note", text=True, length=70),
    Var("small", length=3),
    Var("at", format="DATETIME", width=20),
]
KINDS = ["number", "text", "date", "number", "text", "number", "datetime"]

LAYOUTS = [
    {"word": word, "big": big, "compression": compression}
    for word in (4, 8)
    for big in (False, True)
    for compression in (None, "rle", "rdc")
]


def layout_id(layout):
    return f"{layout['word'] * 8}-{'big' if layout['big'] else 'little'}-{layout['compression']}"


def random_rows(count, seed=0, letters=True):
    rng = random.Random(seed)
    notes = ["", "plain", 'a "quote"', "a,b", "two\nlines", " leading", "Ærø café €", "x" * 70]
    return [
        (
            10**10 + row,
            rng.choice(["", "E119", "0389", "V58.67"]),
            rng.choice([None, rng.randint(-30_000, 60_000)]),
            rng.choice(
                [None, 0, ".R" if letters else 1, rng.randint(-9999, 99999) / 100, rng.random()]
            ),
            rng.choice(notes),
            rng.randint(-99, 999),
            rng.randint(0, 2 * 10**9) + rng.choice([0, 0.25]),
        )
        for row in range(count)
    ]


def mixed_file(count=300, seed=0, gaps=False, letters=True, **layout):
    """With `gaps`, some rows are deleted and, if the file is compressed, some are moved."""
    rng = random.Random(seed)
    built = Built(VARIABLES, random_rows(count, seed, letters), **layout)
    if gaps:
        built.deleted = set(rng.sample(range(count), count // 5))
        if built.compression:
            built.moved = set(rng.sample(range(count), count // 9)) - built.deleted
    return built


def expected_csv(built, rows=slice(None), delimiter=","):
    """Special missing values are empty cells, as they are by default."""
    kept = ([None if cell == ".R" else cell for cell in row] for row in built.live_rows[rows])
    cells = [list(map(cell_text, row, KINDS)) for row in kept]
    return csv_bytes([[var.name for var in VARIABLES], *cells], delimiter)
