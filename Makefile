# Each target sets up what it needs in .venv. Only Python and a C compiler must be there.

PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
INSTALL = $(BIN)/python -m pip install --quiet --disable-pip-version-check
SOURCES = setup.py pyproject.toml $(wildcard src/vsm/*.pyx src/vsm/*.pxd src/vsm/*.h)

.PHONY: demo test lint bench clean

demo: $(VENV)/built
	$(BIN)/vsm demo

test: $(VENV)/extra-test
	$(BIN)/python -m pytest -q

lint: $(VENV)/extra-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/cython-lint src/vsm/*.pyx src/vsm/*.pxd
	$(BIN)/mypy --strict
	$(BIN)/python -m mypy.stubtest --mypy-config-file pyproject.toml --allowlist tests/stubtest.txt \
		$(patsubst src/vsm/%.pyi,vsm.%,$(wildcard src/vsm/*.pyi))

# make bench SUITES="core svd" TEXT=mine.txt TESTS=folder
bench: $(VENV)/extra-bench
	$(BIN)/python -m bench $(SUITES) $(if $(TEXT),--text "$(TEXT)") $(if $(TESTS),--tests "$(TESTS)")

clean:
	rm -rf $(VENV) build dist src/*.egg-info src/vsm/*.so

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/built: $(SOURCES) | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

$(VENV)/extra-%: $(SOURCES) | $(BIN)/python
	$(INSTALL) --editable ".[$*]"
	touch $@ $(VENV)/built
