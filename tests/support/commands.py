"""The installed commands, run as a user runs them."""

import csv
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.forked import run_forked

BIN = Path(sys.executable).parent
ROOT = Path(__file__).parents[2]


def require(is_there, reason):
    """Skips a test whose tools are absent. In CI that is a failure."""
    if not is_there:
        (pytest.fail if os.environ.get("SASCSV_REQUIRE_ALL") else pytest.skip)(reason)


def run(program, *args, ok=True, **settings):
    """Runs a program of this environment. Whatever happens, the user must see no traceback."""
    command = [BIN / program, *map(str, args)]
    if settings.keys() <= {"cwd"}:
        done = run_forked(command, **settings)
    else:
        done = subprocess.run(command, capture_output=True, text=True, timeout=900, **settings)
    assert "Traceback" not in done.stderr, done.stderr
    assert (done.returncode == 0) == ok, done.stdout + done.stderr
    return done


def cli(*args, **settings):
    return run("sascsv", *args, **settings)


def snakemake(*args, **settings):
    """Returns all that it printed."""
    done = run("snakemake", *args, **settings)
    return done.stdout + done.stderr


def read_csv(path, delimiter=","):
    """With the letters from its side file put back into their cells."""
    with Path(path).open(newline="", encoding="utf-8") as file:
        rows = list(csv.reader(file, delimiter=delimiter))
    for cell, letter in side_letters(path).items():
        row, column = divmod(cell, len(rows[0]))
        assert rows[1 + row][column] == ""
        rows[1 + row][column] = f".{letter}"
    return rows


def side_letters(path):
    """Each letter by its cell, decoded as docs/values.md describes."""
    side, letters, cells = Path(f"{path}.missing"), {}, 0
    for byte in side.read_bytes().partition(b"\n")[2] if side.exists() else b"":
        if byte < 216:
            letters[cells + byte % 8] = "_ABCDEFGHIJKLMNOPQRSTUVWXYZ"[byte // 8]
        cells += byte % 8 + 1 if byte < 216 else 8 * 2 ** (byte - 216)
    return letters


def read_dicts(path):
    header, *rows = read_csv(path)
    return [dict(zip(header, row, strict=True)) for row in rows]


def record_of(path):
    return json.loads(Path(f"{path}.json").read_text())


def files_below(folder):
    return sorted(str(path.relative_to(folder)) for path in Path(folder).rglob("*"))


def in_r(program, *args):
    """Returns the words of each line that R printed. Any message or warning is a failure."""
    rscript = os.environ.get("SASCSV_RSCRIPT") or shutil.which("Rscript")
    require(rscript, "R is not installed")
    done = subprocess.run([rscript, "-e", program, *map(str, args)], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b""), done.stderr.decode()
    return [line.split() for line in done.stdout.decode().splitlines()]


def require_r_packages(*names):
    found = in_r(
        "cat(nzchar(sapply(commandArgs(TRUE), function(x) system.file(package = x))))", *names
    )
    require(found == [["TRUE"] * len(names)], f"R lacks one of {', '.join(names)}: run `make r`")


def blocks(page, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)
    assert found
    return found


def shell_examples(page):
    """Returns a page's commands as one script. The tutorial shows a `check` that must fail."""
    return "".join(blocks(page, "sh")).replace("check\ncat >", "check && exit 1\ncat >")
