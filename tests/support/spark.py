"""A local Spark, started by the tests alone, as a reader that shares no code with ours."""

import importlib.util
import shutil
import subprocess
import sys

from support.commands import require

_COPY = """
import sys
from pyspark.sql import SparkSession
settings = {
    "spark.sql.timeType.enabled": "true",
    "spark.sql.caseSensitive": "true",
    "spark.ui.enabled": "false",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.sql.codegen.wholeStage": "false",
}
spark = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
for path in sys.argv[1:]:
    spark.read.parquet(path).coalesce(1).write.parquet(path + ".by-spark")
"""


def require_spark():
    require(importlib.util.find_spec("pyspark"), "pyspark is not installed")
    require(shutil.which("java"), "Java is not installed")


def copy_through_spark(paths):
    """Each file as Spark has read it and written it again, in a folder `<file>.by-spark`."""
    require_spark()
    done = subprocess.run([sys.executable, "-c", _COPY, *paths], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    return [f"{path}.by-spark" for path in paths]
