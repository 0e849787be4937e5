"""Times whole processes, interleaved, and holds figures against their targets."""

import contextlib
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import yaml

from sascsv.core.parallel import allowed_threads

ROOT = Path(__file__).resolve().parents[1]
WORK = Path(os.environ.get("SASCSV_BENCH", ROOT / "build" / "bench")).absolute()
BIN = Path(sys.executable).parent
# Fewer rounds, a third of the cohort's rows, and no peer that is far behind.
QUICK = "--quick" in sys.argv
CORES = allowed_threads()
SNAKEMAKE = [BIN / "snakemake", "-s", ROOT / "Snakefile", "--cores", CORES]

# A child inherits its parent's peak memory, so a small process stands in between.
_STOPWATCH = """
import os, sys, time
log = (os.POSIX_SPAWN_DUP2, 2, 1)
start = time.perf_counter()
child = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=[log])
_, status, usage = os.wait4(child, 0)
if "unflushed" not in sys.argv:  # sascsv flushes its outputs, so all are timed with theirs flushed
    os.sync()
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)
print(usage.ru_inblock * 512 / 1e6)
sys.exit(bool(status))
"""

missed = []


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float  # of the largest process
    cold_mb: float  # read from the disk, not from the page cache
    output_mb: float = 0

    def __str__(self):
        return f"{self.seconds:7.2f} s {self.cpu_seconds:7.2f} CPU s {self.peak_mb:7,.0f} MB"


def measure(command):
    os.sync()  # or this run would wait for the last one's blocks to be freed
    words = [sys.executable, "-S", "-c", _STOPWATCH, *map(str, command)]
    done = subprocess.run(words, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stderr[-3000:]}")
    return Timing(*map(float, done.stdout.split()))


def released():
    """Unpacks and builds version 0.2.0 here, and returns the words that make a command use it."""
    archive = subprocess.check_output(["git", "-C", ROOT, "archive", "12de24e"])
    subprocess.run(["tar", "-x"], input=archive, check=True)
    install = ["install", "-q", "--no-deps", "--no-build-isolation", "--target", "released", "."]
    measure([sys.executable, "-m", "pip", *install])
    return ["env", f"PYTHONPATH={Path('released').absolute()}"]


def python(code, *args):
    return [sys.executable, "-c", code, *args]


def convert(source, output, *options):
    return [BIN / "sascsv", "convert", source, "-o", output, *options]


def race(commands, output, rounds=5, once=(), check=lambda: None):
    """Each command's best time and worst memory. `check` sees the output of "sascsv"."""
    commands = {name: words for name, words in commands.items() if not (QUICK and name in once)}
    found, sizes = {name: [] for name in commands}, {}
    for turn in range(2 if QUICK else rounds):
        for name, command in commands.items():
            if turn == 0 or name not in once:
                remove(output, f"{output}.json")
                found[name].append(measure(command))
                sizes[name] = Path(output).stat().st_size / 1e6
                if turn == 0 and name == "sascsv":
                    check()
    remove(output, f"{output}.json")
    best = {
        name: min(times)._replace(peak_mb=max(t.peak_mb for t in times), output_mb=sizes[name])
        for name, times in found.items()
    }
    for name, timing in best.items():
        print(f"  {name:28}{timing}, writes {timing.output_mb:,.0f} MB", flush=True)
    return best


def strongest(found):
    """The fastest peer's timing."""
    return min(timing for name, timing in found.items() if name not in ("sascsv", "file copy"))


def warm(*paths):
    """An idle page cache may be dropped within minutes."""
    buffer = bytearray(2**22)
    for path in paths:
        with open(path, "rb", buffering=0) as file:
            while file.readinto(buffer):
                pass


def seconds_of(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def hold(what, value, at_least=float("-inf"), at_most=float("inf")):
    met = at_least <= value <= at_most
    target = f"at least {at_least:,}" if at_most == float("inf") else f"at most {at_most:,}"
    print(f"  {'ok  ' if met else 'MISS'} {what}: {value:,.2f} ({target})", flush=True)
    if not met:
        missed.append(what)


def configure(**config):
    Path("config").mkdir(exist_ok=True)
    Path("config/config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))


def link(path, name):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    os.link(path, name)


def remove(*paths):
    for path in map(Path, paths):
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


@contextlib.contextmanager
def in_empty_folder():
    remove(folder := WORK / "run")
    folder.mkdir(parents=True)
    with contextlib.chdir(folder):
        yield
    remove(folder)
