"""The fuzz targets on their seeds and on what fuzzing found; and the kernel, built for Arm."""

import os
import platform
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest
from fuzz.parsers import TARGETS
from fuzz.seeds import write_seeds
from support.commands import ROOT, require

KEPT = sorted((ROOT / "tests/fuzz/found").glob("*-*"))
FLAGS = ["-std=c++17", "-O1", f"-I{ROOT}/src/kernel", "-Wall", "-Wextra", "-Werror"]


def succeeds(*command):
    done = subprocess.run(command, capture_output=True, env=os.environ | {"LD_PRELOAD": ""})
    assert done.returncode == 0, done.stderr.decode()


def inputs():
    write_seeds(Path("seeds"))
    return [*Path("seeds").glob("*/*"), *KEPT]


@pytest.mark.kernel
@pytest.mark.parametrize("target", TARGETS)
def test_a_parser_gives_all_rows_or_a_message(target):
    for path in inputs():
        TARGETS[target](path.read_bytes())


@pytest.mark.kernel
@pytest.mark.slow
def test_the_decompressors_agree_with_plain_loops():
    checks = ["-fsanitize=address,undefined"] * ("ASAN_OPTIONS" in os.environ)
    succeeds("c++", *FLAGS, *checks, ROOT / "tests/fuzz/kernel.cpp", "-o", "replay")
    succeeds("./replay", *inputs())


@pytest.mark.skipif(platform.machine() != "x86_64", reason="this is no x86 machine")
@pytest.mark.slow
def test_the_kernel_compiles_for_arm():
    compiler = "aarch64-linux-gnu-g++"
    require(shutil.which(compiler), f"{compiler} is not installed")
    # Debian's pyconfig.h picks a file by the target, and both are 64-bit little-endian Linux.
    headers = sysconfig.get_path("include")
    own = Path(headers).parent / sysconfig.get_config_var("MULTIARCH")
    Path("aarch64-linux-gnu").symlink_to(own)
    succeeds(compiler, *FLAGS, "-I.", "-isystem", headers, "-c", ROOT / "src/kernel/module.cpp")
