PYTHON ?= python3.15
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/installed
	$(BIN)/reportgen report examples/salaries.csv -f "salary ~ years" -o demo/salaries.html
	$(BIN)/reportgen report examples/salaries.csv -f "salary ~ years" -o demo/salaries.pdf | tail -n 1

# Without cached bytecode, every subprocess of a test would compile the libraries again.
test: .venv/installed-dev
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -q -n auto

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q --no-compile -e ".[dev]"
	touch $@ .venv/installed
