import os

import hypothesis
import pytest
from support.studies import StudyFolder

# Seeded and quick, so that a failure can be repeated.
hypothesis.settings.register_profile(
    "project",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("project")


def pytest_addoption(parser):
    parser.addoption("--skip-slow", action="store_true", help="skip the tests that are marked slow")


def pytest_collection_modifyitems(config, items):
    reason = "it is slow, and may need Slurm or Spark: run `make spark test-slow`"
    for item in items:
        if config.getoption("--skip-slow") and item.get_closest_marker("slow"):
            item.add_marker(pytest.mark.skip(reason=reason))


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def without_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


@pytest.fixture
def study():
    return StudyFolder()
