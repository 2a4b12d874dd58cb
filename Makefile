PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test zoo lint benchmark

demo: .venv/core
	@$(BIN)/interplay demo

# Two workers of one thread each finish sooner than one with two threads.
test: .venv/dev
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist loadfile

zoo: .venv-zoo/installed
	KERAS_BACKEND=torch .venv-zoo/bin/python -m pytest -m heavy

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/dev
	$(BIN)/python -m benchmarks

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

.venv/dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet torch==2.13.0 --editable ".[dev]"
	@touch $@ .venv/core

# torchvision needs a build of PyTorch of its own, which takes several gigabytes.
.venv-zoo/installed: pyproject.toml
	$(PYTHON) -m venv .venv-zoo
	.venv-zoo/bin/python -m pip install --quiet torch==2.14.1 torchvision==0.29.1 keras timm sentence-transformers \
		--editable ".[dev]"
	@touch $@
