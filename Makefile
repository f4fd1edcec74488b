PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/python -m pytest -n auto --maxprocesses 4 --dist worksteal
COLD := cache=$$(mktemp -d); trap 'rm -r "$$cache"' EXIT; NUMBA_CACHE_DIR="$$cache"

.PHONY: demo test test-kernels lint docs bench

demo: .venv/has-plot
	$(BIN)/logfolio run demo -s lb-ftrl -s adahedge -s eg -s olmar --fee 0.001 --report demo-report.html

test: .venv/has-test
	$(PYTEST)

test-kernels: .venv/has-test
	$(COLD) NUMBA_BOUNDSCHECK=1 $(PYTEST) tests/test_rules.py tests/test_universe.py tests/test_mix.py \
		tests/test_limits.py tests/test_limited_learners.py tests/test_baselines.py tests/test_ftrl.py \
		tests/test_lanes.py tests/test_history.py tests/test_threads.py
	$(COLD) LOGFOLIO_PLAIN_NUMBA=1 $(PYTEST) tests/test_accounting.py tests/test_limits.py tests/test_lanes.py \
		tests/test_threads.py

lint: .venv/has-test .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/has-all
	$(BIN)/python docs/generate.py

bench: .venv/has-all .venv/peer
	$(BIN)/python -m benchmarks --peer-python .venv/peer/bin/python $(PARTS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@

# The peer needs an older pandas, so it has an environment of its own.
.venv/peer: | $(BIN)/python
	$(PYTHON) -m venv $@
	$@/bin/python -m pip install --quiet universal-portfolios==0.4.17 six
