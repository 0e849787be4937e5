"""Finds Spark and its Java."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from sascsv.core.errors import SasCsvError

_OLDEST_SPARK = (4, 1)  # an earlier one cannot read a file that has a time column
_NEWEST_SPARK = (4, 3)  # that was tested: our guards use classes that Spark keeps private
_OLDEST_JAVA = 17
_GET_SPARK = "pip install 'sascsv[spark]', or set SPARK_HOME to your site's Spark"
_GET_JAVA = "install a runtime such as openjdk-17-jre-headless, or load your site's module"


@dataclass(frozen=True)
class Installation:
    home: Path
    version: str
    python_path: list[str]  # a site's Spark brings its own pyspark


def find_spark() -> Installation:
    """Returns the Spark installation in SPARK_HOME, or else that of the pyspark package.

    If anything is missing, it raises one error that lists all that must be installed.
    """
    package = find_spec("pyspark")
    home = os.environ.get("SPARK_HOME") or (package and os.path.dirname(package.origin or ""))
    jars = Path(home, "jars").glob("spark-core_*.jar") if home else []
    version = next((jar.stem.split("-", 2)[2] for jar in jars), "")
    errors = []
    if not _OLDEST_SPARK <= tuple(map(int, re.findall(r"\d+", version)[:2])) <= _NEWEST_SPARK:
        found = f"{home} has {version or 'none'}" if home else "there is none"
        oldest, newest = (".".join(map(str, end)) for end in (_OLDEST_SPARK, _NEWEST_SPARK))
        errors.append(f"it needs Spark {oldest} to {newest}, and {found}: {_GET_SPARK}.")
    if (java := _java_version()) < _OLDEST_JAVA:
        found = f"this one is {java}" if java else "there is none"
        errors.append(f"Spark needs Java {_OLDEST_JAVA} or newer, and {found}: {_GET_JAVA}.")
    if errors:
        raise SasCsvError(" ".join(errors))
    folder = Path(home or "").absolute()
    libraries = (folder / "python" / "lib").glob("*.zip") if os.environ.get("SPARK_HOME") else []
    return Installation(folder, version, sorted(map(str, libraries)))


def _java_version() -> int:
    """Returns the major version of the Java that Spark's scripts would start, or 0."""
    home = os.environ.get("JAVA_HOME")
    if not (java := shutil.which(os.path.join(home, "bin", "java") if home else "java")):
        return 0
    small = ["-Xmx32m", "-XX:-UsePerfData"]  # a login node may refuse the default heap
    said = subprocess.run([java, *small, "-version"], capture_output=True, text=True).stderr
    found = re.search(r'version "(?:1\.)?(\d+)', said)
    return int(found[1]) if found else 0
