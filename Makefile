BIN := .venv/bin
STAGE := build/lint

.PHONY: run test lint schema

run: .venv/ready
	$(BIN)/paceline run --quick
	$(BIN)/paceline report

test: lint
	$(BIN)/pytest -q -n 2

# mypy and import-linter need the packages nested as they are once installed.
lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf $(STAGE)/paceline && mkdir -p $(STAGE)
	cp -Rp paceline $(STAGE)/ && cp -Rp collectors reporter site_templates $(STAGE)/paceline/
	cd $(STAGE) && ../../$(BIN)/mypy --config-file ../../pyproject.toml -p paceline
	cd $(STAGE) && ../../$(BIN)/lint-imports ../../pyproject.toml

.venv/ready: pyproject.toml
	test -d .venv || python3 -m venv .venv
	$(BIN)/pip install -q -e ".[dev]"
	touch $@

schema: .venv/ready
	$(BIN)/python -m paceline.collectors.schema > docs/result.schema.json
