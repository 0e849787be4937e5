"""Ten times the rows, and the share of the work that only one thread can do at a time."""

import os
import time

import sascsv
from benchmarks import data
from benchmarks.harness import CORES, convert, hold, race, remove
from sascsv import _kernel
from sascsv.core import checksum


def run():
    commands = {f"{n} x claims": convert(data.claims_times(n), "out.csv") for n in (1, 10)}
    once, tenfold = race(commands, "out.csv", rounds=3).values()
    print(f"  read from the disk: {once.cold_mb:,.0f} MB and {tenfold.cold_mb:,.0f} MB")
    hold("time at ten times the rows", tenfold.seconds / once.seconds, at_most=11)
    hold("memory at ten times the rows", tenfold.peak_mb / once.peak_mb, at_most=1.1)

    source = data.sas_file("claims")
    commands = {f"{n} thread(s)": convert(source, "out.csv", "--threads", n) for n in (1, CORES)}
    race(commands, "out.csv")
    shares(source)


def shares(source):
    """CPU time on one thread, by what a thread holds meanwhile."""
    spent = {}
    sascsv.convert(source, "out.csv", rows=(0, 1))  # so that imports are not counted

    def timed(owner, name):
        function = getattr(owner, name)

        def wrapper(*args):
            start = time.thread_time()
            result = function(*args)
            spent[name] = spent.get(name, 0) + time.thread_time() - start
            return result

        setattr(owner, name, wrapper)
        return lambda: setattr(owner, name, function)

    # These release the GIL. Everything else counts as serial.
    calls = [(_kernel, "pages_to_csv"), (os, "preadv"), (os, "pwrite")]
    undo = [timed(*call) for call in [*calls, (checksum, "crc32")]]
    start = time.process_time()
    sascsv.convert(source, "out.csv", threads=1)
    total = time.process_time() - start
    remove("out.csv")
    for restore in undo:
        restore()
    for name, seconds in (spent | {"Python, serial": total - sum(spent.values())}).items():
        print(f"  {name:28}{seconds / total:7.1%}")
