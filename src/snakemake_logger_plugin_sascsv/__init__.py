"""The logger `sascsv`, behind `sascsv run`: a progress bar, or a line for each output."""

from __future__ import annotations

import logging
import re
import shutil
import sys
from pathlib import Path
from typing import Any

from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent

_BAR = 30  # characters
_WORTH_SAYING = re.compile(r"Nothing to be done|Job \S+ waits|Slurm job")


class LogHandler(LogHandlerBase):
    writes_to_stream = has_filter = has_formatter = True
    writes_to_file = needs_rulegraph = False

    def __post_init__(self) -> None:
        self._outputs: dict[int, str] = {}  # each job's first visible one
        self._latest, self._has_started = "", False
        self._is_terminal = sys.stderr.isatty()

    def emit(self, record: logging.LogRecord) -> None:
        facts: dict[str, Any] = vars(record)
        event, message = facts.get("event"), record.getMessage()
        if event == LogEvent.WORKFLOW_STARTED:
            self._has_started = True
        elif event == LogEvent.JOB_INFO:
            self._outputs[facts["jobid"]] = output = _visible(facts["output"])
            if output and self.common_settings.dryrun:
                self._say(f"would make {output}: {facts['reason']}")
        elif event == LogEvent.SHELLCMD:
            if self.common_settings.printshellcmds and facts["shellcmd"]:
                self._say(facts["shellcmd"])
        elif event == LogEvent.JOB_FINISHED:
            self._latest = self._outputs.get(facts["job_id"], "")
        elif event == LogEvent.PROGRESS:
            self._show_progress(facts["done"], facts["total"])
        elif event == LogEvent.JOB_ERROR:
            output = _visible(facts["output"]) or f"a job of the rule {facts['rule_name']}"
            self._say(f"{output} failed. {facts['rule_msg'] or ''}")
            for log in filter(Path.is_file, map(Path, facts["log"])):
                shows = self.common_settings.show_failed_logs
                self._say(f"  log: {log}\n{log.read_text(errors='replace') if shows else ''}")
        elif record.levelno >= logging.WARNING or _WORTH_SAYING.match(message):
            self._say(message)
        elif not (self._has_started or event or message.startswith("Using ")):
            self._say(message)  # the output of a mode such as --delete-all-output

    def _show_progress(self, done: int, total: int) -> None:
        from sascsv.core.errors import printable  # Snakemake imports this module for any workflow

        count = f"{done:>{len(str(total))}}/{total}"
        if self._is_terminal:
            line = f"[{'#' * (_BAR * done // total):-<{_BAR}}] {count} {printable(self._latest)}"
            width = shutil.get_terminal_size().columns - 1
            sys.stderr.write(f"\r\x1b[K{line[:width]}" + "\n" * (done == total))
            sys.stderr.flush()
        elif self._latest or done == total:
            self._say(f"{count} {printable(self._latest)}")

    def _say(self, text: str) -> None:
        print("\r\x1b[K" * self._is_terminal + text.rstrip(), file=sys.stderr, flush=True)


def _visible(outputs: list[str]) -> str:
    return next((str(path) for path in outputs if "/.work/" not in f"/{path}"), "")
