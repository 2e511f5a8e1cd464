PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

# Naming another PYTHON than the environment was built with builds it again.
WHICH := -c 'import sys; print(sys.base_prefix, sys.version)'
ifeq ($(origin PYTHON), command line)
ifneq ($(shell $(PYTHON) $(WHICH)), $(shell $(BIN)/python $(WHICH) 2>/dev/null))
OTHER_PYTHON := other-python
endif
endif

.PHONY: reproduce test lint figures baselines site lab other-python

reproduce: .venv/.base  ## Both papers at full size, into out/. Takes ARGS="--quick", for example.
	$(BIN)/afa reproduce $(ARGS)

test: .venv/.test  ## The tests and nbval over the notebooks, on all cores.
	$(BIN)/pytest --nbval --numprocesses auto --dist loadfile --no-loadscope-reorder $(ARGS)

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

figures: .venv/.test  ## Rewrite the committed notebooks and figures. Takes NOTEBOOKS="utility/table2".
	$(BIN)/python scripts/store_figures.py $(NOTEBOOKS)

baselines: .venv/.test  ## Run the benchmark's built-in policies anew. SCHEDULER=address sends them to Dask.
	$(BIN)/python scripts/store_baselines.py "$(SCHEDULER)"

site: .venv/.site  ## The stored notebooks and the manual as web pages, in out/site. A broken link is an error.
	rm -rf out/site
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir docs/site --doctree-dir out/doctrees . out/site

lab: .venv/.base  ## JupyterLab on the whole checkout, so that out/ is in view.
	$(BIN)/jupyter lab --ServerApp.root_dir=. --LabApp.default_url=/lab/tree/notebooks/start_here.ipynb $(ARGS)

# An environment counts as built once an install has finished in it. Until then every try starts afresh.
.venv/.base: pyproject.toml constraints.txt $(OTHER_PYTHON)
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "afa_lib needs Python 3.11 or later: make PYTHON=python3.11")'
	$(if $(OTHER_PYTHON),,test -f $@ ||) $(PYTHON) -m venv --clear .venv
	$(INSTALL) .
	@touch $@

.venv/.test: .venv/.base
	$(INSTALL) '.[test]'
	@touch $@

.venv/.site: .venv/.base
	$(INSTALL) '.[site]'
	@touch $@
