"""Where a study's files go, below its output folder. The steps and the rules share this table."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

WORK = ".work"  # the folder for all that users need not see

CONVERSION = "{format}/{dataset}.{format}"
QUERY = "queries/{query}"  # each of its files adds a suffix
VARIANT_QUERY = "variants/{variant}/{query}"
REPORT = "report.html"
MANIFEST = "manifest.json"

SHARD = ".work/shards/{format}/{dataset}.{format}/{part}.{format}"
COPY = ".work/tables/{table}.parquet"
SCAN = ".work/pieces/{scan}"
TYPED_RESULT = ".work/results/{query}.parquet"  # what later queries read
TYPED_VARIANT_RESULT = ".work/variants/{variant}/{query}.parquet"
INTERMEDIATE = ".work/intermediate/{intermediate}.parquet"
BATCH = ".work/batches/{batch}.done"
VERIFICATION = ".work/verified/{checked}.txt"
PREBUILT = ".work/prebuilt"

# The main output of each kind of step. No two have the same wildcards.
STEP_OUTPUTS = (
    *(CONVERSION, SHARD, COPY, SCAN, TYPED_RESULT, TYPED_VARIANT_RESULT),
    *(INTERMEDIATE, BATCH, VERIFICATION, REPORT),
)


@dataclass(frozen=True)
class QueryFolders:
    """Gives the paths of the queries of the main analysis, or of one variant."""

    output: Path
    variant: str = ""

    @property
    def results(self) -> Path:
        return self._path(VARIANT_QUERY if self.variant else QUERY, "any").parent

    def stored(self, query: str) -> Path:
        return self._path(TYPED_VARIANT_RESULT if self.variant else TYPED_RESULT, query)

    def intermediate(self, query: str) -> Path:
        name = (VARIANT_QUERY if self.variant else QUERY).format(variant=self.variant, query=query)
        return self.output / INTERMEDIATE.format(intermediate=name)

    def scan(self, query: str, file: str) -> Path:
        folder = f".variants/{self.variant}/{query}" if self.variant else query
        return self.output / SCAN.format(scan=f"{folder}/{file}")

    def _path(self, pattern: str, query: str) -> Path:
        return self.output / pattern.format(variant=self.variant, query=query)
