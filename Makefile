PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo test lint kafka faults fuzz bench accuracy

demo: .venv/has-demo
	$(BIN)/streamer demo

test: lint
	$(BIN)/pytest

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

kafka: .venv/has-demo
	$(BIN)/python -m ops.kafka.broker

faults: .venv/has-dev
	$(BIN)/pytest tests/service -m ""

fuzz: .venv/has-dev
	$(BIN)/python -m tests.formats.fuzz

bench: .venv/has-peers
	$(BIN)/python -m benchmarks

accuracy: .venv/has-peers
	$(BIN)/python -m benchmarks.accuracy

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-demo .venv/has-dev: .venv/has-%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable ".[$*]"
	touch $@

# karateclub pins libraries that are years old, and runs on today's.
.venv/has-peers: .venv/has-dev
	$(INSTALL) grakel==0.1.11 gensim python-louvain pygsp python-Levenshtein pandas six decorator
	$(INSTALL) --no-deps karateclub==1.3.3
	touch $@
