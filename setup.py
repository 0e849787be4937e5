"""Builds the kernel, and copies the workflow into the wheel."""

import os
import runpy
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.build_py import build_py

# An allow-list, so that a user's own files in a checkout never end up in a wheel.
WORKFLOW_FILES = [
    "Snakefile",
    "workflow/Snakefile",
    "workflow/rules/*.smk",
    "workflow/scripts/*.py",
    "workflow/scripts/*.R",
    "workflow/envs/*.yaml",
    "profiles/*/config.yaml",
]


class BuildKernel(build_ext):
    def run(self):
        runpy.run_path("src/kernel/check_compiler.py")
        super().run()


class BundleWorkflow(build_py):
    def run(self):
        super().run()
        if self.editable_mode:
            return
        for pattern in WORKFLOW_FILES:
            for source in Path().glob(pattern):
                target = Path(self.build_lib, "sascsv", "bundle", source)
                target.parent.mkdir(parents=True, exist_ok=True)
                self.copy_file(str(source), str(target))


# No -march: one build has to run on every node. No fused multiply-add: nor may values differ.
flags = ["-std=c++17", "-O2", "-ffp-contract=off", "-fvisibility=hidden", "-Wall", "-Wextra"]
if os.environ.get("SASCSV_SANITIZE"):
    flags += ["-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-fno-wrapv"]
    if "clang" in os.environ.get("CXX", ""):
        flags += ["-fno-sanitize=function,vptr"]  # the runtime that `make fuzz` loads lacks these

setup(
    ext_modules=[
        Extension(
            "sascsv._kernel",
            sources=["src/kernel/module.cpp"],
            depends=sorted(map(str, Path("src/kernel").glob("*.h"))),
            define_macros=[("Py_LIMITED_API", "0x030B0000")],
            py_limited_api=True,
            extra_compile_args=flags,
            extra_link_args=flags,
        )
    ],
    cmdclass={"build_ext": BuildKernel, "build_py": BundleWorkflow},
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
