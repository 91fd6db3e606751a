PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed
PFL_READY := .venv-pfl/.installed

.PHONY: demo test test-slow lint bench bench-features bench-rounds

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: $(READY)
	$(BIN)/crossward demo --out crossward-demo --overwrite

test: $(READY)
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

test-slow: $(READY)
	$(BIN)/pytest -m slow

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(PFL_READY): benchmarks/peers/requirements.txt
	$(PYTHON) -m venv .venv-pfl
	.venv-pfl/bin/pip install --quiet --requirement $<
	touch $@

bench: $(READY) $(PFL_READY)
	@$(BIN)/python -m compileall -q src
	@$(BIN)/python -m benchmarks.peers $(ONLY:%=--only %) $(ROUNDS:%=--rounds %) $(if $(FUSED),--fused-peers)

bench-features: $(READY)
	@$(BIN)/python -m benchmarks.features --python $(ONLY)

bench-rounds: $(READY)
	@$(BIN)/python benchmarks/rounds.py
