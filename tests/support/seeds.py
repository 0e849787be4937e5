"""The seeds of the tests that run random studies. SASCSV_SEEDS sets their number."""

import os

import pytest

_COUNT = int(os.environ.get("SASCSV_SEEDS", "4"))
SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, _COUNT))]
