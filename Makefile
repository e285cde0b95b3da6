PYTHON ?= python3
SEEDS ?= 1000
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)

.PHONY: demo test slow-test lowest-test newest-test lint wheel-check s3-demo mutants simulation benchmark airflow-test dagster-test spark-test trino-test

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
	$(BIN)/python -m compileall -q appendload
	$(BIN)/pytest -n auto --maxprocesses 4 -m "not slow"

slow-test: .venv/ready-dev
	$(BIN)/pytest -n auto --maxprocesses 4 -m slow

lint: .venv/ready-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# The wheel must work with no checkout and no extras.
wheel-check: .venv/ready-dev
	set -e; there=$$(mktemp -d); trap 'rm -rf $$there' EXIT; \
	$(BIN)/python -m build --outdir $$there . >/dev/null; cd $$there; $(BIN)/python -m venv env; \
	env/bin/pip install --quiet ./*.whl; env/bin/appendload demo try | grep Bristol

s3-demo: .venv/ready-dev
	localstack/try.sh moto

mutants: .venv/ready-dev
	$(BIN)/python tests/mutants.py

simulation: .venv/ready-dev
	cd tests && $(BIN)/python -m support.simulation 0 $(SEEDS)
	cd tests && $(BIN)/python -m support.simulation_whole 0 $(SEEDS)

# The peers and the big frameworks each get an environment of their own. pip is too slow at resolving Airflow.
WANTS_benchmark := --editable '.[benchmark]'
WANTS_airflow := 'apache-airflow-core>=3.2,<4' apache-airflow-providers-standard
WANTS_dagster := dagster
WANTS_spark := 'pyspark>=4.1,<5'
.tools/%/ready:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet uv
	$(@D)/bin/uv pip install --quiet --compile-bytecode --python $(@D)/bin/python $(WANTS_$*)
	touch $@

benchmark: .tools/benchmark/ready
	.tools/benchmark/bin/python -m benchmarks $(ARGS)

.tools/lowest/ready: pyproject.toml .venv/ready-dev
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet uv
	$(@D)/bin/uv pip compile --quiet --resolution lowest-direct --extra all --no-deps pyproject.toml -o $(@D)/lowest.txt
	$(@D)/bin/uv pip install --quiet --python $(@D)/bin/python --constraint $(@D)/lowest.txt --editable '.[dev]'
	touch $@

lowest-test: .tools/lowest/ready
	.tools/lowest/bin/pytest -n auto --maxprocesses 4 $(or $(ARGS),-m "not slow")
	.tools/lowest/bin/pytest tests/serve/test_api.py

.tools/newest/ready: pyproject.toml
	$(CONDA) create --quiet --yes --prefix $(CURDIR)/$(@D) --override-channels --channel conda-forge python pip
	$(@D)/bin/python -m pip install --quiet uv
	$(@D)/bin/uv pip install --quiet --python $(@D)/bin/python --editable '.[dev]'
	touch $@

newest-test: .tools/newest/ready
	.tools/newest/bin/pytest -n auto --maxprocesses 4 $(or $(ARGS),-m "not slow")

airflow-test: .venv/ready .tools/airflow/ready
	.tools/airflow/bin/python tests/outside/airflow_check.py $(BIN)/appendload

dagster-test: .venv/ready .tools/dagster/ready
	.tools/dagster/bin/python tests/outside/dagster_check.py $(BIN)/appendload

spark-test: .venv/ready-dev .tools/spark/ready
	SPARK_PYTHON=.tools/spark/bin/python $(BIN)/pytest tests/outside/spark_check.py

CONDA = $(shell command -v micromamba || command -v mamba || echo conda)
.tools/trino/bin/trino-server:
	$(CONDA) create --quiet --yes --prefix $(CURDIR)/.tools/trino --override-channels --channel conda-forge trino-server=434

trino-test: .venv/ready-dev .tools/trino/bin/trino-server
	$(BIN)/pytest tests/outside/trino_check.py

# DuckDB 1.5 has its extensions as packages, so that a test can read a lake through httpfs with no download.
.tools/duckdb-httpfs: .venv/ready
	$(BIN)/python -m pip install --quiet --upgrade --no-deps --target $@ \
		duckdb==1.5.5 duckdb-extension-httpfs==1.5.5 duckdb-extension-aws==1.5.5

.tools/duckdb1: .venv/ready
	$(BIN)/python -m pip install --quiet --upgrade --no-deps --target $@ duckdb==1.5.0
