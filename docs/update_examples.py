"""Runs the examples in examples.yaml, and writes each into the manual with its result.

An example lies between `<!-- example: NAME -->` and `<!-- end -->`. Give names to run only those.
"""

import csv
import re
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import yaml

from sascsv.study.compile.plan import valid_plan
from sascsv.study.config.model import Origin
from sascsv.study.runs.attempts import run_step

DOCS = Path(__file__).resolve().parent
SOURCE = yaml.safe_load((DOCS / "examples.yaml").read_text())
PART = re.compile(r"(<!-- example: (\S+) -->\n)(.*?)(<!-- end -->)", re.DOTALL)


def rendered(name):
    """Runs the example in the working directory, which must be empty."""
    example = SOURCE["examples"][name]
    text = example["config"].rstrip()
    config = {"person": "ID", "formats": [], "queries": yaml.load(text, yaml.BaseLoader)}
    read = [table for table in SOURCE["tables"] if re.search(rf"(?i)(:|from) {table}\b", text)]
    files = {f"{table}.csv": SOURCE["tables"][table] for table in read}
    config |= {"input": list(files)}
    if all(not content.startswith("ID,") for content in files.values()):
        del config["person"]
    shown = f"queries:\n{indented(text)}"
    if codes := example.get("codes"):
        files |= SOURCE["lists"]
        config["codes"], shown = yaml.safe_load(codes), f"codes:\n{indented(codes)}\n{shown}"
    for file, content in files.items():
        Path(file).write_text(content)
    plan = valid_plan(Origin(overrides=config))
    for result in plan.results.values():
        run_with_inputs(plan, result)
    output = example.get("shows") or list(config["queries"])[-1]
    inputs = [
        f"`{file if file in SOURCE['lists'] else file[:-4]}`:\n\n{as_table(content)}"
        for file, content in files.items()
    ]
    result = as_table(Path(f"results/queries/{output}.csv").read_text())
    return "\n".join([*inputs, f"```yaml\n{shown}\n```\n", f"`{output}.csv`:\n\n{result}"]) + "\n"


def run_with_inputs(plan, step):
    if not step.output.exists():
        for needed in plan.needs(step):
            run_with_inputs(plan, needed)
        run_step(step, 1, 2000)


def indented(text):
    return re.sub(r"(?m)^", "  ", text)


def as_table(text):
    def cell(value):
        return f"{float(value):.4g}…" if re.fullmatch(r"-?\d+\.\d{6,}(e-\d+)?", value) else value

    header, *rows = csv.reader(text.splitlines())
    lines = [header, ["---"] * len(header), *(map(cell, row) for row in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _updated(part):
    if sys.argv[1:] and part[2] not in sys.argv:
        return part[0]
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        return part[1] + rendered(part[2]) + part[4]


if __name__ == "__main__":
    for page in DOCS.glob("*.md"):
        page.write_text(PART.sub(_updated, page.read_text()))
