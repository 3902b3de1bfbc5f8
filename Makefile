# `make run` and `make test` need only Python 3.11+ and make.

PYTHON ?= python3
# WORKER=0 leaves out torch, and with it the reruns on this machine.
WORKER ?= 1
ARGS ?=

BIN := .venv/bin
ifeq ($(WORKER),0)
RUN_EXTRAS := base
else
RUN_EXTRAS := worker
endif

.PHONY: run test test-fast test-containers test-gpu lint bench chaos soak constraints clean

run: .venv/installed-$(RUN_EXTRAS)
	@exec $(BIN)/kernelfeed up $(ARGS)

test: .venv/installed-$(RUN_EXTRAS) .venv/installed-dev
	$(BIN)/pytest -n 3 --dist loadgroup $(ARGS)

test-fast: .venv/installed-$(RUN_EXTRAS) .venv/installed-dev
	$(BIN)/pytest -n 2 -m 'not slow' $(ARGS)

# Beside its own tests, a part of the suite, whose servers testcontainers then starts.
CONTAINER_TESTS ?= tests/containers tests/infra tests/pipeline/test_following_a_source.py \
	tests/webhooks/test_encryption.py tests/deploy/test_database_roles.py
test-containers: .venv/installed-dev
	tests/containers/run.sh $(BIN)/pytest $(CONTAINER_TESTS) $(ARGS)

test-gpu: .venv/installed-worker .venv/installed-dev
	$(BIN)/pytest -m gpu $(ARGS)

lint: .venv/installed-worker .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# One benchmark: make bench ARGS=ingest
bench: .venv/installed-worker .venv/installed-dev
	$(BIN)/python -m benchmarks $(ARGS)

# A shorter one: make chaos ARGS='--seed 2 --faults 50 --records 5000 --reruns 5'
chaos: .venv/installed-worker .venv/installed-dev
	$(BIN)/python -m tests.chaos $(ARGS)

soak: .venv/installed-worker .venv/installed-dev
	$(BIN)/python -m tests.soak $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: set PYTHON.")'
	$(PYTHON) -m venv .venv

.venv/installed-%: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Kernelfeed ($*) into .venv. The first time takes a minute or two."
	@$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.$(if $(filter base,$*),,[$*])'
	@$(BIN)/python -m compileall -q shared services
	@touch $@

# Pins what .venv holds now. triton must be the version that torch's CUDA build asks for.
constraints:
	$(BIN)/python -m pip list --format=freeze --exclude-editable --exclude pip --exclude atheris | sed 's/+.*//' > constraints.txt

clean:
	rm -rf .venv .mypy_cache .pytest_cache .ruff_cache .import_linter_cache
