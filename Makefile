PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
KERNEL := $(wildcard src/kernel/*) setup.py pyproject.toml

# The tests prefer the R that `make r` installs, which has all the packages that they use.
export SASCSV_RSCRIPT ?= $(wildcard $(CURDIR)/build/r/bin/Rscript)

.PHONY: run test test-slow test-oldest spark r wheel lint sanitize bench fuzz lock

# Sets everything up, and runs the workflow on the sample study.
run: .venv/built
	@$(BIN)/sascsv run
	@echo "For the commands, first: source $(BIN)/activate"

test: .venv/built .venv/tools
	@$(BIN)/python -m compileall -q src
	$(BIN)/pytest -n auto --skip-slow

# The tests that start Slurm or Spark, and the others that take long.
test-slow: .venv/built .venv/tools
	$(BIN)/pytest -n auto -m slow

# The tests of formats, queries and the sample study, with every dependency at its lower bound.
OLDEST := build/oldest
test-oldest:
	$(PYTHON) -m venv --clear $(OLDEST)
	sed -n '/^dependencies/,/^]/s/ *"\(.*\)>=\([0-9.]*\).*/\1==\2/p' pyproject.toml >$(OLDEST)/bounds
	$(OLDEST)/bin/pip install --quiet -c $(OLDEST)/bounds .
	$(OLDEST)/bin/pip install --quiet -c $(OLDEST)/bounds hypothesis pandas pytest-xdist scikit-learn
	$(OLDEST)/bin/pytest -n auto --skip-slow -k "not real_files" \
		tests/formats tests/*/test_sql*.py tests/kinds/mining tests/study/test_sample.py

# Half a gigabyte, so nothing else installs it.
spark: .venv/pinned
	$(PIP) pyspark==4.3.0

r: build/r/bin/Rscript

build/r/bin/Rscript:
	micromamba create --quiet --yes -p $(CURDIR)/build/r -c conda-forge r-arrow r-foreign r-haven r-jsonlite r-survey

# The wheel needs no compiler and no C++ library where it is installed, and only glibc 2.17.
SUBDIR := $(subst x86_64,64,$(shell uname -m))
TOOLCHAIN := $(CURDIR)/build/toolchain
WHEEL_CXX := $(TOOLCHAIN)/bin/$(shell uname -m)-conda-linux-gnu-g++
WHEEL_LINK := $(WHEEL_CXX) -shared -s -static-libstdc++ -static-libgcc -Wl,--exclude-libs,ALL
wheel: $(WHEEL_CXX)
	rm -rf build/wheel
	$(PYTHON) -m venv build/wheel/tools
	build/wheel/tools/bin/pip install --quiet --disable-pip-version-check auditwheel build patchelf
	CC=$(WHEEL_CXX) CXX=$(WHEEL_CXX) LDSHARED="$(WHEEL_LINK)" LDCXXSHARED="$(WHEEL_LINK)" \
	build/wheel/tools/bin/python -m build --outdir build/wheel . >build/wheel/log
	PATH="$(CURDIR)/build/wheel/tools/bin:$$PATH" \
	auditwheel repair --plat manylinux_2_17_$$(uname -m) --wheel-dir dist build/wheel/*.whl

$(WHEEL_CXX):
	micromamba create --quiet --yes -p $(TOOLCHAIN) -c conda-forge \
		gxx_linux-$(SUBDIR)=13 sysroot_linux-$(SUBDIR)=2.17

lint: .venv/built .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/snakefmt --check Snakefile workflow examples
	$(BIN)/snakemake --lint
	$(BIN)/mypy

# The kernel's tests, on a copy of the package that is built with AddressSanitizer and UBSan.
sanitize: .venv/built .venv/tools
	rm -rf build/sanitized
	SASCSV_SANITIZE=1 $(BIN)/python setup.py -q build --force --build-lib build/sanitized
	PYTHONPATH=$(CURDIR)/build/sanitized ASAN_OPTIONS=detect_leaks=0 \
	PYTHONMALLOC=malloc ARROW_DEFAULT_MEMORY_POOL=system \
	LD_PRELOAD="$$($(CXX) -print-file-name=libasan.so) $$($(CXX) -print-file-name=libstdc++.so)" \
	$(BIN)/pytest -n auto -m kernel

# All benchmarks, the main ones (make bench QUICK=1), or some (make bench ONLY="convert parquet").
bench: .venv/built
	$(PIP) -r benchmarks/requirements.txt
	$(BIN)/python -m benchmarks $(if $(QUICK),--quick) $(ONLY)

# Each fuzz target for SECONDS. Needs clang with libFuzzer.
SECONDS ?= 600
fuzz: .venv/built .venv/tools
	$(PIP) atheris
	PYTHONPATH=tests $(BIN)/python -m fuzz $(SECONDS) $(ONLY)

# Renews the pinned versions. Needs uv.
LOCK := uv pip compile --quiet --universal --python-version 3.11 --generate-hashes --no-header
lock:
	$(LOCK) pyproject.toml --group build -o requirements.lock
	$(LOCK) --group test -c requirements.lock -o tests/requirements.lock

.venv/pinned: requirements.lock
	@$(PYTHON) src/kernel/check_compiler.py
	$(PYTHON) -m venv .venv
	@echo "Installing the pinned packages into .venv. This takes a minute or two."
	@$(PIP) --require-hashes -r $<
	@touch $@

.venv/tools: tests/requirements.lock .venv/pinned
	$(PIP) --require-hashes -r $<
	@touch $@

.venv/built: $(KERNEL) .venv/pinned
	@$(BIN)/python src/kernel/check_compiler.py
	$(PIP) --no-deps --no-build-isolation -e .
	@$(BIN)/python -m compileall -q src
	@touch $@
