"""`make fuzz`: runs each target for some seconds. A finding is saved in tests/fuzz/found/."""

import os
import subprocess
import sys
from pathlib import Path

import atheris

from fuzz.parsers import TARGETS
from fuzz.seeds import write_seeds

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
WORK = ROOT / "build" / "fuzz"


def python_target(name):
    """The package, built by clang so that it can use atheris's runtime."""
    clang = os.environ | {"CC": "clang", "CXX": "clang++", "SASCSV_SANITIZE": "1"}
    build = [sys.executable, "setup.py", "-q", "build", "--force", "--build-base", WORK / "package"]
    subprocess.run([*build, "--build-lib", WORK / "lib"], cwd=ROOT, env=clang, check=True)
    return [sys.executable, HERE / "parsers.py"], {
        "TARGET": name,
        "PYTHONPATH": str(WORK / "lib"),
        "LD_PRELOAD": f"{atheris.path()}/asan_with_fuzzer.so libstdc++.so.6",
        "ASAN_OPTIONS": "detect_leaks=0",
    }


def kernel_target(name):
    flags = ["-std=c++17", "-O1", "-g", f"-I{ROOT}/src/kernel", f"-DTARGET={name}"]
    flags += ["-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all"]
    program = WORK / f"fuzz-{name}"
    subprocess.run(["clang++", *flags, HERE / "kernel.cpp", "-o", program], check=True)
    return [program], {}


seconds, *targets = sys.argv[1:]
write_seeds(WORK)
(HERE / "found").mkdir(exist_ok=True)
for target in targets or [*TARGETS, "pages", "parquet", "rle", "rdc"]:
    command, settings = python_target(target) if target in TARGETS else kernel_target(target)
    command += [f"-max_total_time={seconds}", "-timeout=20", "-max_len=12000", "-verbosity=0"]
    command += [
        f"-artifact_prefix={HERE}/found/{target}-",
        "-print_final_stats=1",
        "-print_funcs=0",
        WORK / target,
    ]
    print(f"Fuzzing {target}", flush=True)
    if subprocess.run(command, env=os.environ | settings).returncode:
        sys.exit(1)
