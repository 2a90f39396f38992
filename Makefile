PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/pip install --quiet --no-compile --disable-pip-version-check --constraint constraints.txt

.PHONY: demo test lint docs

demo: $(VENV)/has-product
	$(BIN)/calibrater demo $(if $(PORT),--port $(PORT))

test: $(VENV)/has-tools
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: $(VENV)/has-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	export CALIBRATER_HOME=$(VENV)/home && $(BIN)/mypy && $(BIN)/python manage.py makemigrations --check --dry-run

docs: $(VENV)/has-product
	CALIBRATER_HOME=$(VENV)/home $(BIN)/python scripts/command_reference.py

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-product: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

$(VENV)/has-tools: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev,models]'
	touch $@

# The tests that need torch skip without it.
$(VENV)/has-torch: $(VENV)/has-tools
	$(INSTALL) --editable '.[dev,train]'
	touch $@
