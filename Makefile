PYTHON ?= python3
# Lab tests mostly wait, and each worker has a control plane of its own.
WORKERS ?= 3
BIN := .venv/bin

.PHONY: test lint demo manifests docs protos lock

# An install has bytecode, so the tests' and benchmarks' many processes get it too.
# The lab's namespaces have no network, so tests that need the package index run apart.
test: .venv/.dev
	$(BIN)/python -m compileall -q agent
	$(BIN)/python -m tests.lab.programs
	$(BIN)/pytest -n $(WORKERS) -m "not online"
	$(BIN)/pytest -m online

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m tests.lab.programs biome ci --error-on-warnings
	$(BIN)/python -m tests.lab.programs helm lint --quiet --strict deploy/helm/nodetopo

demo: .venv/.runtime
	$(BIN)/nodetopo demo

# The plain manifests, from the chart.
manifests: .venv/.dev
	$(BIN)/python -m deploy.generate

# The reference pages and the OpenAPI document, from the code.
docs: .venv/.dev
	$(BIN)/python -m docs.generate

protos: .venv/.dev
	$(BIN)/python protos/generate.py

# The versions that the image installs.
lock: .venv/.dev
	$(BIN)/uv pip compile --quiet --universal --generate-hashes --python-version 3.11 --custom-compile-command "make lock" \
		pyproject.toml -o requirements.lock

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed: set PYTHON=")'
	$(PYTHON) -m venv .venv

.venv/.runtime: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check -e .
	@touch $@

.venv/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check -e '.[dev]'
	@touch $@ .venv/.runtime
