PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test lint docs bench trial-load trial-restart trial-limits trial-fuzz clean

demo: $(VENV)/demo.installed
	@$(BIN)/python -m tools.demo

test: lint
	$(BIN)/python -m tools.prepare
	$(BIN)/pytest -q

lint: $(VENV)/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/dev.installed
	$(BIN)/python -m tools.rule_reference

bench: $(VENV)/dev.installed
	$(BIN)/python -m tools.bench $(ONLY)

trial-load trial-restart trial-limits: trial-%: $(VENV)/dev.installed
	$(BIN)/python -m tests.trials.$*

trial-fuzz: $(VENV)/dev.installed $(VENV)/fuzz.installed
	$(BIN)/python -m tests.trials.fuzz $(EACH)

clean:
	rm -rf .venv .venv-* .hypothesis .*_cache

$(VENV)/%.installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "zonefix needs Python 3.11 or later; name one with PYTHON=")'
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable '.[$*]'
	@touch $@
