PYTHON ?= python3
# The newest that numba supports.
NEWEST_PYTHON ?= python3.15
# The release checks make $(VENVS)-oldest and $(VENVS)-newest, and empty them first.
VENVS ?= .venv
BIN := .venv/bin

# Kernels check no bounds in production, so the tests compile their own that do. Three workers fill two
# cores even while one waits for the disk, so threads in BLAS and OpenMP would only spin. Without bytecode
# on disk, each of hundreds of processes would compile the source again.
pytest = NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$(abspath $2) OMP_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= \
	$1/bin/pytest -q -n 3 --dist worksteal $(ARGS)

# Browsers, clusters, cold compilers, long training, and sweeps over every plugin, order, crash or failing step.
SLOW := $(wildcard tests/gateways/console/test_pa*.py) tests/gateways/console/test_example.py tests/cluster \
	tests/test_jit.py tests/cli/test_compile.py tests/test_tutorials.py tests/plugins/test_conformance.py \
	tests/adapters/test_river.py tests/engine/test_against_reference.py tests/engine/test_blindness.py \
	tests/engine/test_importing.py tests/engine/test_orders.py tests/store/test_failing_disk.py \
	tests/store/test_migration.py tests/store/test_damage.py tests/server/test_crashes.py \
	tests/engine/test_undoing.py tests/adapters/test_sklearn.py tests/cli/test_alphabet.py \
	tests/plugins/lines/test_through_a_daemon.py tests/plugins/forecast/test_forecast.py \
	tests/examples/test_faces.py

.PHONY: demo test test-slow lint docs bench test-oldest test-newest test-installs

demo: $(BIN)/onlearn
	$(BIN)/onlearn demo

test:
	$(MAKE) --no-print-directory --jobs 2 lint examples/node/node_modules
	$(call pytest,.venv,.numba_cache) $(addprefix --ignore=,$(SLOW))

test-slow: .venv/installed
	$(call pytest,.venv,.numba_cache) $(SLOW)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/docs-installed
	$(BIN)/python docs/make_reference.py
	$(BIN)/mkdocs build
	@echo 'To read it: $(PYTHON) -m http.server --bind 127.0.0.1 --directory build/site'

# DATA=FOLDER adds the rows that need pendigits or mail. Bytecode is compiled first, so that no row times that.
bench: .venv/installed
	$(BIN)/pip install --quiet --editable '.[dev,bench]'
	$(BIN)/python -m compileall -q -j 0 -x '/tests/' .venv/lib onlearn plugins
	$(BIN)/python -m benchmarks.speed $(if $(DATA),--data $(DATA))

test-oldest: examples/node/node_modules
	$(PYTHON) -m venv --clear $(VENVS)-oldest
	$(VENVS)-oldest/bin/pip install --quiet uv
	$(VENVS)-oldest/bin/uv pip install --quiet --python $(VENVS)-oldest --resolution lowest-direct --editable '.[dev]'
	$(call pytest,$(VENVS)-oldest,$(VENVS)-oldest/kernels)

test-newest: examples/node/node_modules
	$(NEWEST_PYTHON) -m venv --clear $(VENVS)-newest
	$(VENVS)-newest/bin/pip install --quiet --no-compile --editable '.[dev]'
	$(call pytest,$(VENVS)-newest,$(VENVS)-newest/kernels)

test-installs:
	.ci/installs

# Without Node.js, the example's tests are skipped.
examples/node/node_modules: examples/node/package.json
	if command -v npm >/dev/null; then cd examples/node && npm install --silent --no-audit && touch node_modules; fi

$(BIN)/onlearn: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .

# The pip that comes with Python 3.11 takes twice as long over these packages.
.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --upgrade pip
	$(BIN)/pip install --quiet --no-compile --editable '.[dev]'
	touch $@

.venv/docs-installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[docs]'
	touch $@
