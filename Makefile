# Each target sets up what it needs in .venv. Only Python and a C compiler must be there.

PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
INSTALL = $(BIN)/python -m pip install --quiet --no-compile --disable-pip-version-check
KERNELS = $(wildcard src/vsm/*.pyx src/vsm/_native/*.pyx)
SOURCES = setup.py pyproject.toml $(KERNELS) $(wildcard src/vsm/_native/*.pxd src/vsm/_native/*.h)

# The oldest versions that pyproject.toml claims, and others of the tests that work with them.
OLDEST = "numpy==1.26.*" "scipy==1.13.*" "scikit-learn==1.6.*" "matplotlib==3.8.*" \
	"filelock==3.16.*" "threadpoolctl==3.8.*" "tqdm==4.60.*" "dask[distributed]==2024.8.*" \
	"pandas==2.2.*" "pyarrow==17.*" "ml_dtypes==0.5.*" \
	"ijson==3.6.*" "lxml==6.1.3" "msgspec==0.20.*" "python-calamine==0.4.*" \
	"PyStemmer==2.2.0.3" "bm25s==0.3.17"
SANITIZERS = -fsanitize=address,undefined -fno-sanitize-recover=all
PYTEST = pytest -q --numprocesses auto --maxprocesses 4 --dist loadfile
# These tests take long, because they start processes or fill memory, and no library decides them.
SLOW = bench cli/test_updates.py _support/test_budget.py test_address_space.py test_docs.py \
	test_limits.py test_process.py
SOME = tests $(addprefix --ignore tests/,$(SLOW)) \
	-k "not (may_die or grid_search or flipped or within_a_budget or joblibs or langchain)"
# Other versions of the libraries get fewer random cases, thread counts and vector paths.
AGAIN = $(PYTEST) --hypothesis-profile brief $(SOME)
FUZZ_SECONDS ?= 180
# Idle BLAS threads would spin, and take the cores from the other test processes.
test oldest newest sanitize: export OPENBLAS_THREAD_TIMEOUT = 4

.PHONY: tools demo test lint docs bench sanitize fuzz oldest newest arm64 ports clean

demo: $(VENV)/built
	$(BIN)/vsm demo

test: $(VENV)/extra-test
	$(BIN)/python -m $(PYTEST)

lint: $(VENV)/extra-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(BIN):$$PATH" cython-lint $(KERNELS) src/vsm/_native/*.pxd
	$(BIN)/mypy --strict
	$(BIN)/python -m mypy.stubtest --mypy-config-file pyproject.toml --allowlist tests/stubtest.txt \
		$(subst /,.,$(KERNELS:src/%.pyx=%))

# The manual, with a reference built from the docstrings, in build/site. Any warning is an error.
docs: $(VENV)/extra-docs
	$(BIN)/mkdocs build --strict

# make bench SUITES="core svd" TEXT=mine.txt TESTS=folder OPTIONS="--processes 3"
bench: $(VENV)/extra-bench
	$(BIN)/python -m bench $(SUITES) $(OPTIONS) \
		$(if $(TEXT),--text "$(TEXT)") $(if $(TESTS),--tests "$(TESTS)")

# $(call checked,FOLDER,COMPILER,FLAGS) installs a build with bounds checks into a folder.
checked = VSM_BOUNDS_CHECK=1 CC=$(2) CFLAGS="$(3)" $(INSTALL) --no-deps --upgrade --target $(1) .

# These tests give the kernels nothing that the rest do not.
NO_NEW_KERNELS = cli distributed evaluation test_plotting.py test_study.py _support/test_blas.py \
	decomposition/test_solvers.py decomposition/test_truncated.py sklearn/test_switching.py \
	sklearn/test_their_suite.py sklearn/test_transformers.py _support/test_atomic.py test_layers.py

# Python is not built with AddressSanitizer, so its runtime is loaded first. Linux only.
# The peer pytrec_eval frees what it got from C++'s new, which the kernels never use.
sanitize: $(VENV)/extra-test
	$(call checked,build/sanitized,gcc,$(SANITIZERS))
	LD_PRELOAD="$$(gcc -print-file-name=libasan.so) $$(gcc -print-file-name=libstdc++.so.6)" \
		ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:alloc_dealloc_mismatch=0 \
		PYTHONMALLOC=malloc PYTHONPATH=$(CURDIR)/build/sanitized \
		$(BIN)/python -m $(PYTEST) --capture=sys --hypothesis-profile sanitized $(SOME) \
		$(addprefix --ignore tests/,$(NO_NEW_KERNELS))

# Needs clang. An input that fails is left in crash-*; add it to tests/test_fuzzing.py.
fuzz: $(VENV)/extra-test
	$(INSTALL) atheris
	$(call checked,build/fuzzed,clang,-fsanitize=address -fsanitize=fuzzer-no-link)
	for target in scanner tables records conllu parquet vectors judgements archive; do \
		LD_PRELOAD=$$($(BIN)/python -c "import atheris; print(atheris.path())")/asan_with_fuzzer.so \
		ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 PYTHONPATH=$(CURDIR)/build/fuzzed \
		$(BIN)/python tools/fuzz.py $$target -max_total_time=$(FUZZ_SECONDS) || exit 1; done

# Needs Python 3.10 to 3.12, which those versions have wheels for.
oldest: $(VENV)/extra-test
	$(INSTALL) --upgrade --no-warn-conflicts --target build/oldest $(OLDEST)
	PYTHONPATH=$(CURDIR)/build/oldest $(BIN)/python -m $(AGAIN)

# Builds a wheel for the newest Python that every dependency has wheels for, and tests it there
# with the newest libraries. PyStemmer has none for 3.15, and the peer gensim none for 3.14.
newest: $(VENV)/extra-release
	rm -rf build/newest
	micromamba create --quiet --yes --prefix $(CURDIR)/build/newest --channel conda-forge \
		python=3.14 pip
	tools/check-wheel $(BIN) build/newest/bin
	build/newest/bin/python -m $(AGAIN) \
		$$(grep -rl "^from gensim" tests --include "*.py" | sed "s/^/--ignore /")

arm64: $(VENV)/built
	tools/arm64 $(BIN)/python

# Every extra at once. Installing them one by one compiles the kernels each time.
tools: | $(BIN)/python
	$(INSTALL) --editable ".[lint,docs,release,bench]"
	touch $(addprefix $(VENV)/,built extra-test extra-lint extra-docs extra-release extra-bench)

# Other Pythons, systems and BLAS libraries; see docs/index.md. `make port-musl` runs one.
ports: $(addprefix port-,3.14 3.14t musl windows macos blas)

port-%: $(VENV)/extra-test
	$(INSTALL) "Cython>=3.1" "setuptools>=77"
	tools/port $(BIN)/python $*

clean:
	rm -rf $(VENV) build dist src/*.egg-info src/vsm/*.so src/vsm/_native/*.so

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/built: $(SOURCES) | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

$(VENV)/extra-%: $(SOURCES) | $(BIN)/python
	$(INSTALL) --editable ".[$*]"
	touch $@ $(VENV)/built
