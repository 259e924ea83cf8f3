PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test lint catalogue

setup: .venv/ready

.venv/ready: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

demo: setup
	$(BIN)/python ci/demo.py

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test: lint
	$(BIN)/python -m pytest

catalogue: setup
	$(BIN)/torchrl-asv list --markdown > docs/catalogue.md.new
	mv docs/catalogue.md.new docs/catalogue.md
