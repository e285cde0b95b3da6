PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)

.PHONY: demo test lint wheel-check s3-demo mutants

.venv/ready: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[all]'
	touch $@

.venv/ready-dev: .venv/ready
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

demo: .venv/ready
	rm -rf demo
	$(BIN)/appendload demo demo
	@echo "To put appendload on your PATH first: . .venv/bin/activate"

test: .venv/ready-dev
	$(BIN)/pytest -n auto --maxprocesses 4

lint: .venv/ready-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# The wheel must work with no checkout and no extras.
wheel-check: .venv/ready-dev
	set -e; there=$$(mktemp -d); trap 'rm -rf $$there' EXIT; \
	$(BIN)/python -m build --outdir $$there . >/dev/null; cd $$there; $(BIN)/python -m venv env; \
	env/bin/pip install --quiet ./*.whl; env/bin/appendload demo try | grep Bristol

s3-demo: .venv/ready-dev
	localstack/try.sh moto

mutants: .venv/ready-dev
	$(BIN)/python tests/mutants.py

.tools/duckdb1: .venv/ready
	$(BIN)/python -m pip install --quiet --upgrade --target $@ duckdb==1.1.3
