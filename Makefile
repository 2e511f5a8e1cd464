PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: reproduce test lint figures lab

reproduce: .venv/.base  ## Both papers at full size, into out/. Takes ARGS="--quick", for example.
	$(BIN)/afa reproduce $(ARGS)

test: .venv/.test  ## The tests, then nbval over the notebooks.
	$(BIN)/pytest --nbval $(ARGS)

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

figures: .venv/.test  ## Rewrite the committed notebooks and figures. Takes NOTEBOOKS="utility/table2".
	$(BIN)/afa figures $(NOTEBOOKS)

lab: .venv/.base
	$(BIN)/jupyter lab notebooks/start_here.ipynb

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "afa_lib needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	@touch $@

.venv/.test: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[test]'
	@touch $@ .venv/.base
