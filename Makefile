PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal
DEMO := src/lattice/templates/triage

.PHONY: demo test test-cluster test-install lint bench studio lint-studio

demo: .venv/local.installed
	$(BIN)/lattice run $(DEMO)/workflow.yaml --input $(DEMO)/tickets.csv --out results.csv --again

test: .venv/dev.installed
	$(PYTEST)

# Starts its own PostgreSQL and Temporal on loopback, and fails if either program is missing.
test-cluster: .venv/dev.installed
	$(PYTEST) -m cluster

test-install: .venv/dev.installed
	$(BIN)/pytest -m install tests/install

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The peers get an environment of their own, so that no test comes to lean on one of their libraries.
bench: .venv/bench/installed
	.venv/bench/bin/python -m benchmarks.speed

.venv/bench/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv/bench
	.venv/bench/bin/pip install --quiet --constraint constraints.txt --editable '.[bench]'
	@touch $@

# These two need Node. The bundle that they build and check is committed, so nothing else does.
studio: .venv/dev.installed studio/node_modules/.package-lock.json
	cd studio && npm run api && npm run build

lint-studio: .venv/dev.installed studio/node_modules/.package-lock.json
	cd studio && npm run check

studio/node_modules/.package-lock.json: studio/package-lock.json
	cd studio && npm ci

# Installs Lattice with the extra that the stamp is named after, at the tested versions.
.venv/%.installed: pyproject.toml constraints.txt | $(BIN)/pip
	@echo 'Installing Lattice into .venv'
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[$*]'
	@touch $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv
