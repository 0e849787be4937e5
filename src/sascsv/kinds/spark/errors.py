"""Spark's errors as ours. Those about the data quote it, so their text is left out."""

from __future__ import annotations

import re
import traceback
from pathlib import Path

from py4j.protocol import Py4JError
from pyspark import errors

from sascsv.core.errors import SasCsvError
from sascsv.kinds.spark.messages import Outcome, Work

_NO_ROOM = re.compile("OutOfMemoryError|UNABLE_TO_ACQUIRE_MEMORY|MemoryError|No space left on dev")
_LEFT_OUT = "Its message may show data, so it is left out."


def outcome_of(error: BaseException, work: Work) -> Outcome:
    if isinstance(error, SasCsvError):
        return Outcome(failure=str(error), is_permanent=True)
    if _NO_ROOM.search(f"{type(error).__name__} {error}"):
        return Outcome(
            failure="Spark needs more memory or scratch space. Raise query_memory_mb or `nodes`, "
            "or move TMPDIR to a larger disk."
        )
    if isinstance(error, errors.AnalysisException) and work.sql:
        # No row has been read. What follows the state is the plan, or the SQL again.
        return Outcome(failure=re.split(r" SQLSTATE|;\n", str(error))[0].strip(), is_permanent=True)
    # Anything else from Java may be the loss of a node, or the end of the job.
    is_passing = isinstance(error, Py4JError | ConnectionError | errors.UnknownException)
    is_passing &= "api.python.PythonException" not in str(error)  # how Spark 4.1 wraps a script's
    advice = " try_cast and try_divide allow gaps." if _is_about_a_value(error) else ""
    return Outcome(
        failure=f"Spark stopped{_place(error, work)}: {_cause(error, work)}. {_LEFT_OUT}{advice}",
        is_permanent=not is_passing,
    )


def typed(work: Work) -> str:
    """Returns the user's script or SQL, which is not data and so may be quoted."""
    return Path(work.script).read_text(errors="replace") if work.script else work.sql or ""


def _is_about_a_value(error: BaseException) -> bool:
    kinds = errors.ArithmeticException | errors.NumberFormatException | errors.DateTimeException
    return isinstance(error, kinds)


def _cause(error: BaseException, work: Work) -> str:
    """Returns an error's kind, with those of its names that the user typed."""
    kind, names = type(error).__name__, [getattr(error, "name", None)]
    if isinstance(error, errors.AnalysisException):
        names = list((error.getMessageParameters() or {}).values())
    if isinstance(error, errors.PySparkException):
        kind = error.getCondition() or kind
    words = set(re.findall(r"\w+", typed(work)))
    known = [name for name in (str(name).strip('`"') for name in names if name) if name in words]
    return f"{kind} ({', '.join(known)})" if known else kind


def _place(error: BaseException, work: Work) -> str:
    """Returns a phrase for the script's line at which an error arose, or "" if unknown.

    A worker's traceback arrives as text.
    """
    lines = [
        f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == work.script
    ]
    lines += re.findall(rf'File "{re.escape(work.script or "")}", line (\d+)', str(error))
    return f" at line {lines[-1]} of {work.script}" if lines else ""
