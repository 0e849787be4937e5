"""Registers the executor `sascsv-slurm`.

Snakemake imports every plugin at each start, for any workflow, so sascsv is loaded only on use.
"""

from typing import Any

import snakemake_executor_plugin_slurm as stock

ExecutorSettings, common_settings = stock.ExecutorSettings, stock.common_settings


class Executor(stock.Executor):  # type: ignore[misc]
    def __new__(cls, workflow: Any, logger: Any) -> Any:
        from snakemake_executor_plugin_sascsv_slurm.executor import SlurmExecutor

        return SlurmExecutor(workflow, logger)
