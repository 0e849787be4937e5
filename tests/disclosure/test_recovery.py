"""A reader with every published table and an integer programme can fix no small group.

SASCSV_SEEDS sets the number of random studies.
"""

import random
from itertools import combinations, product

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, milp
from support.commands import read_dicts
from support.people import add
from support.seeds import SEEDS

from sascsv.disclosure import bands

LEVELS = {"BAND": range(4), "ADULT": (0, 1), "ARM": "AB", "SEX": "FM", "STAGE": range(3)}
ATOMS = [dict(zip(LEVELS, values, strict=True)) for values in product(*LEVELS.values())]
# The reader knows how these follow from the other columns: they are nested, and overlap.
FLAGS = {
    "STRICT": lambda atom: atom["STAGE"] == 2,
    "LOOSE": lambda atom: atom["STAGE"] >= 1,
    "EITHER": lambda atom: atom["STAGE"] == 2 or atom["SEX"] == "F",
}
ATOMS = [atom | {name: int(test(atom)) for name, test in FLAGS.items()} for atom in ATOMS]
COUNTED = ["SEX", "STAGE", *FLAGS]


def group(**allowed):
    """A vector that picks the atoms with those values."""
    allowed = {name: {*map(str, values)} for name, values in allowed.items()}
    return np.array([all(str(atom[k]) in v for k, v in allowed.items()) for atom in ATOMS], float)


class Reader:
    def __init__(self, is_rounded):
        self.is_rounded, self.groups, self.ends = is_rounded, [], []

    def learn(self, figure, members):
        """A figure that is blank or absent is at most 10."""
        n = int(figure or 0)
        self.groups.append(members)
        self.ends.append((0, 10) if not n else (n - 4, n + 5) if self.is_rounded else (n, n))

    def read(self, folder, band, adults, by):
        def table(name):
            return read_dicts(f"results/{folder}/{name}.csv")

        left = [group(), group(BAND=range(band + 1)), group(BAND=range(band + 1), ADULT=adults)]
        for n, line in enumerate(table("cohort.attrition")):
            self.learn(line["rows"], left[n])
            self.learn(line["people"], left[n])
            self.learn(line["excluded"], left[max(n - 1, 0)] - left[n])
        lines = {(row["variable"], row["level"]): row for row in table("table1")}
        for name, arm in product(COUNTED, "AB"):
            members, pooled = left[-1] * group(ARM=arm), 0 * group()
            for level in LEVELS.get(name, (0, 1)):
                line, own = lines.get((name, str(level)), {}), members * group(**{name: [level]})
                self.learn(n := line.get(f"n_{arm}"), own)
                pooled += 0 if line else own
                if n:
                    self.learn(round(100 * int(n) / float(line[f"percent_{arm}"])), members)
            self.learn(lines.get((name, "(other)"), {}).get(f"n_{arm}"), pooled)
        cells = {tuple(row[name] for name in by): row for row in table("summary")}
        for values in product(*(map(str, LEVELS[name]) for name in by)):
            members = left[-1] * group(**{k: [v] for k, v in zip(by, values, strict=True)})
            self.learn(cells.get(values, {}).get("rows"), members)
            for name in FLAGS:
                self.learn(cells.get(values, {}).get(f"sum_{name}"), members * group(**{name: [1]}))

    def fixed_groups(self, sizes):
        """The groups of 1 to 10 that have the same size in every solution."""
        facts, solutions = LinearConstraint(self.groups, *zip(*self.ends, strict=True)), [sizes]
        assert (facts.lb <= facts.A @ sizes).all() and (facts.A @ sizes <= facts.ub).all()
        choices = {name: [values, *([v] for v in values)] for name, values in LEVELS.items()}
        choices["BAND"] = [range(low, high) for low, high in combinations(range(5), 2)]
        choices["STAGE"].append([1, 2])
        for values in product(*choices.values()):
            members = group(**dict(zip(choices, values, strict=True)))
            if 0 < (size := members @ sizes) < 11 and (np.array(solutions) @ members == size).all():
                for ends in ((size + 1,), (0, size - 1)):
                    known = [facts, LinearConstraint([members], *ends)]
                    found = milp(0 * members, constraints=known, integrality=1, bounds=(0, 9999))
                    if found.success:
                        solutions.append(found.x.round())
                        break
                else:
                    yield values


def small_groups_fixed(study, seed, is_rounded=True):
    """Publishes a study with two variants, and again after a reviewer asks for adults only."""
    draw = random.Random(seed)
    usual, rare = draw.choice([8, 25, 60]), draw.choice([0.02, 0.1, 0.4])

    def size(atom):
        is_rare = atom["BAND"] in (1, 2) or not atom["ADULT"]
        return (draw.random() < rare) * draw.randint(1, 4) if is_rare else draw.randint(0, usual)

    sizes = np.array([size(atom) for atom in ATOMS])
    add(study, list(ATOMS[0]), {tuple(a.values()): n for a, n in zip(ATOMS, sizes, strict=True)})
    by, limits = draw.sample(["ARM", "SEX", "STAGE"], draw.randint(1, 2)), draw.sample(range(3), 3)
    reader, table = Reader(is_rounded), {"from": "cohort", "suppress_below": 11}
    for least in (0, 1):
        steps = {"band": "BAND <= ${band}", "adult": f"ADULT >= {least}"}
        queries = {
            "cohort": {"kind": "filter", "from": "a", "steps": steps},
            "table1": table | {"kind": "describe", "by": "ARM", "counts": COUNTED},
            "summary": table | {"kind": "summary", "by": by, "sum": list(FLAGS)},
        }
        variants = {f"v{n}": {"band": limits[n]} for n in (1, 2)}
        study.run(person="ID", queries=queries, params={"band": limits[0]}, variants=variants)
        for folder, band in zip(["queries", "variants/v1", "variants/v2"], limits, strict=True):
            reader.read(folder, band, range(least, 2), by)
    return list(reader.fixed_groups(sizes))


@pytest.mark.parametrize("seed", SEEDS)
def test_no_small_group_is_fixed(study, seed):
    assert small_groups_fixed(study, seed) == []


@pytest.mark.parametrize("seed", range(max(1, len(SEEDS) // 25)))
@pytest.mark.slow
def test_the_reader_does_fix_small_groups_when_rounding_is_off(study, monkeypatch, seed):
    monkeypatch.setattr(bands, "_middle_of_band", lambda sizes, step: sizes)
    assert small_groups_fixed(study, seed, is_rounded=False)
