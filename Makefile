PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test bench pins postgres

demo: .venv/installed postgres
	$(BIN)/loadstone demo

# With TESTS=path, only those tests run.
test: .venv/installed postgres
ifndef TESTS
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
endif
	$(BIN)/pytest -q -n 2 $(TESTS)

# An installed package has its bytecode, so the timed one must have it too.
bench: .venv/installed postgres
	$(BIN)/python -m compileall -q src
	$(BIN)/python -m bench.run $(ARGS)

pins:
	uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-header --no-annotate \
		--output-file constraints.txt pyproject.toml

postgres: .venv/installed
	@$(BIN)/python -c 'from loadstone.database.private import programs; programs()' 2>/dev/null \
		|| sh scripts/install-postgres.sh

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
