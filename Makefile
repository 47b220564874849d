PYTHON ?= python3
BIN := .venv/bin
DEMO := src/lattice/templates/triage

.PHONY: demo test lint

demo: .venv/local.installed
	$(BIN)/lattice run $(DEMO)/workflow.yaml --input $(DEMO)/tickets.csv --out results.csv --again

test: .venv/dev.installed
	$(BIN)/pytest

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Installs Lattice with the extra that the stamp is named after, at the tested versions.
.venv/%.installed: pyproject.toml constraints.txt | $(BIN)/pip
	@echo 'Installing Lattice into .venv'
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[$*]'
	@touch $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv
