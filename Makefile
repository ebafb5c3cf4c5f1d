PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench bytecode

demo: .venv/installed
	$(BIN)/onlearn demo

# Kernels check no bounds in production, so the tests compile their own that do.
test: lint bytecode examples/node/node_modules
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$(CURDIR)/.numba_cache $(BIN)/pytest -q -n 2

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# DATA=FOLDER adds the rows that need pendigits.
bench: bytecode
	$(BIN)/pip install --quiet --editable '.[dev,bench]'
	$(BIN)/python -m benchmarks.speed $(if $(DATA),--data $(DATA))

# An installed package has it. Where Python may not write it, each process would compile the source again.
bytecode: .venv/installed
	$(BIN)/python -m compileall -q onlearn plugins

# Without Node.js, the example's tests are skipped.
examples/node/node_modules: examples/node/package.json
	if command -v npm >/dev/null; then cd examples/node && npm install --silent --no-audit && touch node_modules; fi

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev,cluster]'
	touch $@
