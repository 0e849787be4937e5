"""Runs the named benchmarks, or all. The exit status is 1 if one fails or misses a target."""

import compileall
import sys
import traceback
from importlib import import_module

from benchmarks import harness

QUICK_NAMES = ["convert", "parquet", "cohort", "storage"]
NAMES = [*QUICK_NAMES, "xpt", "file_sql", "flush", "scaling", "to_sas", "shards", "makespan"]
NAMES += ["dry_run", "sample", "kinds", "cohort_kinds", "reshape", "big_join", "mixture", "corpus"]
NAMES += ["to_xpt", "special_missing", "disclosure", "spark", "new_users", "everyday", "previous"]
NAMES += ["paper", "fixed_width"]

chosen = [word for word in sys.argv[1:] if word != "--quick"]
if unknown := set(chosen) - set(NAMES):
    sys.exit(f"There is no benchmark {unknown.pop()}. There are: {' '.join(NAMES)}")
compileall.compile_dir(harness.ROOT / "src", quiet=1)  # as an installed package is
for name in chosen or (QUICK_NAMES if harness.QUICK else NAMES):
    module = import_module(f"benchmarks.{name}")
    print(f"\n## {name}: {module.__doc__.splitlines()[0]}", flush=True)
    try:
        with harness.in_empty_folder():
            module.run()
    except Exception:  # the other benchmarks are still worth running
        traceback.print_exc()
        harness.missed.append(f"{name}, which failed")
sys.exit(f"\nMissed: {'; '.join(harness.missed)}" if harness.missed else 0)
