PYTHON ?= python3
BIN := .venv/bin
SOURCES := pyproject.toml CMakeLists.txt $(wildcard native/*.*)

.PHONY: demo test quick lint docs bench

demo: .venv/.installed
	$(BIN)/inion demo

test: .venv/.installed-test
	$(BIN)/pytest -n 2 --dist loadgroup $(PYTEST_ARGS)

quick: .venv/.installed-test
	$(BIN)/pytest -q -n 2 tests/recording tests/measures tests/analysis tests/workflows/test_workflows.py \
		tests/test_structure.py tests/test_public_surface.py

docs: .venv/.installed
	$(BIN)/python docs/reference.py

lint: .venv/.installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright
	$(BIN)/lint-imports

bench: .venv/.installed-bench
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/gate.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: $(SOURCES) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.installed-%: $(SOURCES) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@ .venv/.installed
