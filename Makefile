# Every target sets up what it needs in .venv: only Python, make and a C compiler are assumed.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
NATIVE := setup.py $(wildcard csrc/*.[ch] fastshuffle/_core/*.pyx fastshuffle/_core/*.pxd)
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wvla -Werror

.PHONY: demo test test-long sanitize fuzz lint clean

demo: $(VENV)/built
	$(BIN)/python examples/demo.py

test: $(VENV)/built $(VENV)/with-test
	$(BIN)/python -m pytest -n auto --maxprocesses 4

test-long: $(VENV)/built $(VENV)/with-test
	$(BIN)/python -m pytest -m long --timeout 3600

sanitize: $(VENV)/with-test $(VENV)/with-build
	.ci/sanitize $(BIN)/python address
	.ci/sanitize $(BIN)/python thread

fuzz: $(VENV)/with-test $(VENV)/with-build
	FASTSHUFFLE_FUZZ=100 .ci/sanitize $(BIN)/python address tests/fuzz --timeout 3600

lint: $(VENV)/built $(VENV)/with-test $(VENV)/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/clang-format --dry-run --Werror csrc/*.[ch]
	$(CC) -std=c11 -D_GNU_SOURCE -D_DARWIN_C_SOURCE -fsyntax-only $(WARNINGS) csrc/*.c

clean:
	rm -rf $(VENV) build dist *.egg-info fastshuffle/_core/*.so

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

$(VENV)/built: pyproject.toml $(NATIVE) | $(VENV)/pyvenv.cfg
	$(BIN)/pip install --quiet --editable .
	touch $@

# Installing "fastshuffle-mr[extra]" would compile the core again, so only its needs are named.
$(VENV)/with-%: pyproject.toml | $(VENV)/built
	$(BIN)/python .ci/requirements.py $* > $@.txt
	$(BIN)/pip install --quiet --requirement $@.txt
	touch $@
