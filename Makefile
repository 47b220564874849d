PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

.PHONY: demo test test-cluster test-install lint bench studio lint-studio

# The documents come first, since they need no language model and so show soonest.
demo: .venv/local.installed | demo/invoices demo/triage
	$(BIN)/lattice run demo/invoices/workflow.yaml --input demo/invoices/inbox --out demo/invoices.csv --again
	@$(BIN)/python examples/demo/show.py demo/invoices.csv name number date currency total status
	$(BIN)/lattice run demo/triage/workflow.yaml --input demo/triage/tickets.csv --out demo/tickets.csv --again
	@$(BIN)/python examples/demo/show.py demo/tickets.csv text queue order_id amount status

# The demo runs copies of the templates, or `lattice init` would copy its journal into each new project.
demo/%: | .venv/local.installed
	@$(BIN)/lattice init $@ --template $* >/dev/null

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
	$(BIN)/pip install --quiet --prefer-binary --constraint constraints.txt --editable '.[$*]'
	@touch $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv
