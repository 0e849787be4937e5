"""Installed outside the checkout, `sascsv init` and then `snakemake` do the main job."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from importlib import metadata
from pathlib import Path

import pytest
from support.commands import BIN, ROOT, require, shell_examples
from support.tables import expected_csv, mixed_file

import sascsv

IS_GENERATED = shutil.ignore_patterns(
    ".*", "build", "dist", "results", "logs", "*.so", "*.egg-info", "__pycache__"
)


def output_of(*command, **settings):
    done = subprocess.run(command, capture_output=True, text=True, **settings)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture
def checkout():
    shutil.copytree(ROOT, "checkout", symlinks=True, ignore=IS_GENERATED)
    return Path("checkout").absolute()


def borrow_dependencies(environment):
    """The dependencies come from this environment. Its .pth files, and so its sascsv, do not."""
    [packages] = environment.glob("lib/python*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return packages


def as_wheel(checkout):
    (checkout / "config" / "private.csv").write_text("a user's own file")
    # By way of the sdist, so that a file missing from it shows.
    output_of(sys.executable, "-m", "build", "--no-isolation", "-o", "dist", checkout)
    [wheel] = Path("dist").glob("*-cp311-abi3-*.whl")
    assert not [name for name in zipfile.ZipFile(wheel).namelist() if "private" in name]
    return wheel


def as_git_url(checkout):
    git = ["git", "-C", checkout, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init"], ["add", "."], ["commit", "-m", "test"]):
        output_of(*git, *words)
    return f"git+file://{checkout}"


@pytest.mark.slow
@pytest.mark.parametrize("packaged", [as_wheel, as_git_url])
def test_the_main_job_and_a_reinstall_that_converts_nothing(checkout, packaged):
    venv.create("env", symlinks=True)
    packages = borrow_dependencies(Path("env"))
    python, command = (os.path.abspath(f"env/bin/{name}") for name in ("python", "sascsv"))
    install = [python, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--no-index"]
    install += ["--ignore-installed", packaged(checkout)]
    output_of(*install)
    root = output_of(python, "-c", "import sascsv; print(sascsv.workflow_root())")
    assert root.strip().endswith(f"{packages}/sascsv/bundle")

    built = mixed_file()
    built.write("delivery/claims.sas7bdat")
    output_of(command, "init", "study", "--input", "delivery")
    snakemake = [python, "-m", "snakemake", "--cores", "2"]
    output_of(*snakemake, cwd="study")
    assert Path("study/results/csv/claims.csv").read_bytes() == expected_csv(built)
    assert "Complete." in Path("study/results/report.html").read_text()
    assert "Made 0 of 1 conversions" in output_of(command, "run", cwd="study")

    output_of(*install)
    # Snakemake runs the report's script again, since that file is now newer than the report.
    said = output_of(*snakemake, "--profile", "slurm", "-n", cwd="study")
    assert set(re.findall(r"^(?:local)?rule (\w+):", said, re.M)) == {"study_report", "study"}


def with_pip(package):
    venv.create("env", symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", "env/bin/python", "install", "--no-deps"]
    output_of(*pip, "--no-index", package)
    return Path("env")


def with_uv_tool(package):
    names = [re.match(r"[\w-]+", line)[0] for line in metadata.requires("sascsv")]
    Path("excluded.txt").write_text("\n".join(names))
    folders = {"UV_TOOL_DIR": "tools", "UV_TOOL_BIN_DIR": "commands", "UV_CACHE_DIR": "cache"}
    environment = os.environ | {name: os.path.abspath(path) for name, path in folders.items()}
    uv = [BIN / "uv", "tool", "install", "--offline", "--python", sys.executable]
    output_of(*uv, "--excludes", "excluded.txt", package, env=environment)
    return Path("tools/sascsv")


@pytest.mark.slow
@pytest.mark.parametrize("install", [with_pip, with_uv_tool])
def test_the_portable_wheel_runs_the_tutorial_with_no_compiler(monkeypatch, install):
    wheels = list(ROOT.glob(f"dist/sascsv-{sascsv.__version__}-*-abi3-*manylinux_2_17*.whl"))
    require(wheels, "run `make wheel` first")
    Path("commands").mkdir()
    for name in ("bash", "cat", "cp", "head", "tail", "mkdir", "which"):
        Path("commands", name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", os.path.abspath("commands"))
    monkeypatch.delenv("PYTHONPATH", raising=False)
    environment = install(wheels[0])
    borrow_dependencies(environment)
    if install is with_pip:
        Path("commands/sascsv").symlink_to(environment.absolute() / "bin/sascsv")
    for folder in ("examples", "config"):
        shutil.copytree(ROOT / folder, folder)
    output_of("bash", "-ec", shell_examples("docs/tutorial.md"))
    assert Path("tutorial/study/results/queries/table1.docx").exists()


@pytest.mark.parametrize("compiler", ["no-such-compiler", "c++ -nostdinc++"])
def test_a_missing_or_old_compiler_gets_a_plain_message(checkout, compiler):
    environment = os.environ | {"CXX": compiler, "MAKEFLAGS": ""}
    done = subprocess.run(["make", "run"], cwd=checkout, env=environment, capture_output=True)
    assert done.returncode != 0
    assert done.stderr.startswith(b"sascsv needs a C++17 compiler (GCC 11 or newer)")
    assert not (checkout / ".venv").exists()
