PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: help demo test lint format bench bench-urdfs

help: ## List the routine jobs
	@grep -E '^[a-z-]+:.*## ' $(MAKEFILE_LIST) | sed -E 's/:.*## /\t/' | expand -t 14

demo: $(VENV)/.pace ## Install, then excite, record, fit and validate a simulated quadruped
	$(BIN)/pace demo

test: $(VENV)/.dev ## Install, then run the tests
	$(BIN)/pytest $(ARGS)

lint: $(VENV)/.dev ## Run ruff, mypy and import-linter
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.dev ## Format the code
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

bench: $(VENV)/.bench ## Measure the fit's accuracy and speed beside its peers (needs ../shared/data)
	$(BIN)/python benchmarks/speed.py

bench-urdfs: $(VENV)/.pace ## Take the 69 URDFs of example-robot-data through init, excite and validate
	$(BIN)/python -m pip install --quiet --no-deps --upgrade --target $(VENV)/urdfs example-robot-data==6.0.0
	$(BIN)/python benchmarks/urdfs.py $(VENV)/urdfs

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "PACE needs Python 3.11 or later: make PYTHON=python3.12 ...")'
	$(PYTHON) -m venv $(VENV) || { rm -rf $(BIN); exit 1; }

$(VENV)/.pace: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

$(VENV)/.dev $(VENV)/.bench: $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	@touch $@ $(VENV)/.pace
