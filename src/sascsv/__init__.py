"""SAS7BDAT to CSV and Parquet and back, with queries, as a Snakemake workflow."""

from sascsv.api import convert, info, scan, sql, table, workflow_root, write
from sascsv.core.errors import SasCsvError
from sascsv.version import VERSION

__version__ = VERSION
__all__ = ["SasCsvError", "convert", "info", "scan", "sql", "table", "workflow_root", "write"]
