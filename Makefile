PYTHON ?= python3
PYTHON_312 ?= python3.12
DATA ?= data
BIN := .venv/bin

.PHONY: demo test zoo endpoint lint docs wheel benchmark

demo: .venv/core
	@$(BIN)/interplay demo

# Two workers of one thread each finish sooner than one with two threads.
test: .venv/dev
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist loadfile

# The wheel is built from the sdist, and tried outside the clone with no extra.
wheel: .venv/core
	rm -rf dist
	$(BIN)/python -m pip install --quiet build
	$(BIN)/python -m build
	folder=$$(mktemp -d) && trap 'rm -rf "$$folder"' EXIT && cd "$$folder" && unset PYTHONPATH && \
		$(PYTHON) -m venv --without-pip env && \
		$(CURDIR)/$(BIN)/python -m pip --python env/bin/python install --quiet --no-compile $(CURDIR)/dist/*.whl && \
		env/bin/python -I $(CURDIR)/tests/installed.py && env/bin/interplay --help > /dev/null

zoo: .venv-zoo/installed
	KERAS_BACKEND=torch .venv-zoo/bin/python -m pytest -m heavy

# The tests start two real servers, llama.cpp's and llama-cpp-python's, on a small model. This needs micromamba.
endpoint: .venv/dev .llama/model.gguf
	INTERPLAY_LLAMA=.llama $(BIN)/python -m pytest tests/adapters/answer/test_real_servers.py

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# For example: make benchmark DATA=~/data SUITES="trees requests". See benchmarks/README.md.
benchmark: .venv-benchmark/installed
	.venv-benchmark/bin/python -m benchmarks $(SUITES) --data $(DATA)

# Any warning fails, such as a broken link or anchor.
docs: .venv/docs
	$(BIN)/python -m sphinx --quiet --fail-on-warning --fresh-env --conf-dir docs/tools --doctree-dir build/doctrees docs build/site
	@echo "Open build/site/index.html"

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

.venv/docs: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[docs]"
	@touch $@ .venv/core

.venv/dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet torch==2.13.0 --editable ".[dev]"
	@touch $@ .venv/core

# torchvision needs a build of PyTorch of its own, which takes several gigabytes.
.venv-zoo/installed: pyproject.toml
	$(PYTHON) -m venv .venv-zoo
	.venv-zoo/bin/python -m pip install --quiet torch==2.14.1 torchvision==0.29.1 keras timm \
		--editable ".[dev]"
	@touch $@

# The newest shap and shapiq need Python 3.12.
.venv-benchmark/installed: pyproject.toml benchmarks/requirements.txt
	$(PYTHON_312) -m venv .venv-benchmark
	.venv-benchmark/bin/python -m pip install --quiet --upgrade --requirement benchmarks/requirements.txt \
		--editable ".[all]"
	@touch $@

.llama/bin/llama-server:
	micromamba create --yes --quiet --prefix $(CURDIR)/.llama --channel conda-forge "llama.cpp=6191=cpu*" llama-cpp-python=0.3.16

.llama/model.gguf: | .llama/bin/llama-server .venv/dev
	$(BIN)/python -m pip install --quiet --target .llama/converter gguf sentencepiece mistral-common
	$(BIN)/hf download HuggingFaceTB/SmolLM2-135M-Instruct config.json generation_config.json model.safetensors \
		tokenizer.json tokenizer_config.json --quiet --local-dir .llama/model
	PYTHONPATH=.llama/converter $(BIN)/python .llama/bin/convert_hf_to_gguf.py .llama/model --outtype f32 --outfile $@
