BIN := .venv/bin
PYTEST := PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -q -n 3 --dist worksteal

.PHONY: run test test-all lint schema

run: .venv/ready
	$(BIN)/paceline run --quick
	$(BIN)/paceline report

test: lint
	$(PYTEST) -m "not slow"

test-all: lint
	$(PYTEST)

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/ready: pyproject.toml
	test -d .venv || python3 -m venv .venv
	$(BIN)/pip install -q --no-compile -e ".[dev]"
	# pip would compile on one core. Some packages hold files that are no valid Python.
	$(BIN)/python -m compileall -qq -j 0 -x /tests/ .venv/lib || true
	touch $@

schema: .venv/ready
	$(BIN)/python -m paceline_collectors.results.schema > docs/result.schema.json
