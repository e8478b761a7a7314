# Each target sets up what it needs, without root: Python packages in .venv, programs in CULPRIT_CACHE.
PYTHON ?= python3
COMPOSE ?= docker compose
BIN := .venv/bin
# Without bytecode, each start of the command takes seconds longer.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo demo-llvm demo-offload bench test test-containers lint pins

install: .venv/installed

demo: .venv/installed
	@$(BIN)/python -m examples.miniature

demo-llvm: .venv/installed
	@$(BIN)/python -m examples.real_llvm

demo-offload: .venv/installed
	@$(BIN)/python -m examples.offload.demo

bench: .venv/installed
	@test -n "$(HISTORY)" || { echo "Name the history's folder: make bench HISTORY=DIR" >&2; exit 2; }
	@$(BIN)/python -m benchmarks.speed "$(HISTORY)"

test: lint
	$(BIN)/python -m tests.support.programs
	$(BIN)/pytest -n auto --maxprocesses 8 --dist worksteal --durations 10

# It needs an engine, so `make test` leaves it out. For Podman: make test-containers COMPOSE="podman compose"
test-containers: .venv/installed-dev
	COMPOSE="$(COMPOSE)" $(BIN)/pytest -v --no-header tests/containers/check_*.py

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# After a change to the dependencies in pyproject.toml.
pins: .venv/installed-dev
	$(BIN)/uv pip compile $(PIN_FLAGS) -o requirements.txt
	$(BIN)/uv pip compile $(PIN_FLAGS) --extra dev -c requirements.txt -o requirements-dev.txt
PIN_FLAGS := pyproject.toml --quiet --universal --python-version 3.11 --no-header --no-annotate

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Culprit needs Python 3.11 or newer; name one with PYTHON=.")'
	@$(PYTHON) -m venv .venv >/dev/null || { echo 'Python cannot make environments; install its venv module (python3-venv on Debian and Ubuntu), or name another with PYTHON=.' >&2; exit 3; }

.venv/installed: requirements.txt pyproject.toml | $(BIN)/pip
	@echo "Installing Culprit and its pinned Python packages into .venv" >&2
	@$(BIN)/pip install --quiet --disable-pip-version-check -r requirements.txt -e . >&2
	@touch $@

.venv/installed-dev: requirements-dev.txt .venv/installed
	@echo "Installing the pinned test tools into .venv" >&2
	@$(BIN)/pip install --quiet --disable-pip-version-check -r requirements-dev.txt >&2
	@touch $@
