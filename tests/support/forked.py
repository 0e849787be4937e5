"""`snakemake` and `sascsv` without their start, which takes longer than most tests' work.

Each call is a process of its own, forked from one that has imported all that it needs. The tests of
the manual, the installation and the cluster start the real commands.
"""

import atexit
import gc
import json
import os
import subprocess
import sys
import tempfile
from functools import cache
from importlib import import_module
from pathlib import Path

_IMPORTED = [
    "matplotlib.backends.backend_svg",
    "smart_open",
    "snakemake.executors.local",
    "snakemake.workflow",
    "sascsv.commands.check",
    "sascsv.commands.init",
    "sascsv.commands.sql",
    "sascsv.kinds.mining.drawing",
    "sascsv.study.compile.analyses",
    "sascsv.study.schema_check",
    "sascsv.workflow.rules",
    "sascsv.formats.csv.write",
    "sascsv.formats.parquet.read",
    "sascsv.formats.sas.read",
]


def run_forked(command, cwd="."):
    with tempfile.TemporaryDirectory() as folder:
        printed = [os.path.join(folder, name) for name in ("stdout", "stderr")]
        call = [list(map(str, command)), os.path.abspath(cwd), dict(os.environ), printed]
        print(json.dumps(call), file=_server().stdin, flush=True)
        status = int(_server().stdout.readline())
        return subprocess.CompletedProcess(command, status, *(Path(p).read_text() for p in printed))


@cache
def _server():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    server = subprocess.Popen([sys.executable, "-P", __file__], text=True, **pipes)
    atexit.register(server.communicate)
    return server


def _serve():
    status = 1

    @atexit.register  # first, so it runs last
    def leave():
        """To free every object would take longer than the command did."""
        sys.stdout.flush(), sys.stderr.flush()
        os._exit(status)

    from snakemake import cli

    import sascsv.cli
    from sascsv.kinds import MODULES
    from sascsv.publish.page import template
    from sascsv.version import library_versions

    for name in [*_IMPORTED, *MODULES.values()]:
        import_module(name)
    cli.get_argument_parser(), template(), library_versions()
    gc.freeze()  # or each child would copy the pages that it searches for garbage
    for line in sys.stdin:
        if child := os.fork():
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
            continue
        sys.argv, cwd, variables, printed = json.loads(line)
        os.chdir(cwd)
        os.environ.clear()
        os.environ.update(variables)
        for number, path in enumerate([os.devnull, *printed]):
            os.dup2(os.open(path, os.O_RDWR | os.O_CREAT), number)
        try:
            sys.exit((sascsv.cli if sys.argv[0].endswith("sascsv") else cli).main())
        except SystemExit as stop:
            status = stop.code if isinstance(stop.code, int) else int(stop.code is not None)
            raise


if __name__ == "__main__":
    _serve()
