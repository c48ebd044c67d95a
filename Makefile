PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint pytest install

demo: install
	$(BIN)/kgweave align examples/catalogue.ttl examples/shop.jsonld --ontology ontologies/books.ttl

# The linters use one core, so pytest starts beside them.
test: install
	$(MAKE) --jobs 2 lint pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

pytest: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
	@# pip would compile on one core. Some libraries ship files that are not meant to compile.
	$(BIN)/python -m compileall -qq -j 0 -x '/tests/|/transformers/models/|/fontTools/' kgweave .venv/lib || true
	touch $@
