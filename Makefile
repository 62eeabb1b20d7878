PYTHON ?= python3
export PHENOSTREAM_DATA ?= ../shared/data
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
SETUP := pyproject.toml constraints.txt

# Passed through the environment, so that spaces and quotes in them survive the shell.
export IMAGES PLATEMAP NUCLEI
export PATTERN := $(value PATTERN)

.PHONY: demo test test-library test-services lint bench accuracy constraints protos stack stack-stop nuclei-model

demo: .venv/base
ifeq ($(IMAGES),)
	test -f demo/platemap.csv || { rm -rf demo/images && $(BIN)/phenostream simulate demo; }
	$(BIN)/phenostream screen demo/images --platemap demo/platemap.csv --out demo/results
else
	$(BIN)/phenostream screen "$$IMAGES" --platemap "$${PLATEMAP:?give PLATEMAP=FILE too}" --out demo/results \
		$${NUCLEI:+--nuclei "$$NUCLEI"} $${PATTERN:+--pattern "$$PATTERN"}
endif

# The services' tests mostly wait, so the two halves run side by side.
test: lint
	$(MAKE) --jobs 2 --output-sync=target test-library test-services

test-library: .venv/dev
	$(BIN)/pytest -p no:cacheprovider --ignore tests/services

test-services: .venv/dev
	$(BIN)/pytest -p no:cacheprovider tests/services

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: .venv/dev
	$(BIN)/python scripts/bench/speed.py
	$(BIN)/python scripts/bench/detector.py
	PYTHONPATH=scripts $(BIN)/python scripts/bench/services.py

accuracy: .venv/dev
	$(BIN)/python scripts/bench/accuracy.py

# The built-in model. Its data set is described in docs/figures.md.
nuclei-model: .venv/dev
	$(BIN)/phenostream train detector $(PHENOSTREAM_DATA)/nuclei/train --val $(PHENOSTREAM_DATA)/nuclei/val \
		--out src/phenostream/models/built_in/nuclei --minutes 20 --threads 1 --classes scripts/nucleus.json \
		--credit "BBBC038, Broad Institute, with community fixes (CC0)"

protos: .venv/dev
	$(BIN)/python -m grpc_tools.protoc -Iprotos --python_out=src --pyi_out=src --grpc_python_out=src protos/phenostream/v1/*.proto

stack: .venv/dev
	PYTHONPATH=scripts $(BIN)/python -m stack up

stack-stop: .venv/dev
	PYTHONPATH=scripts $(BIN)/python -m stack down

# Pins whatever .venv holds now.
constraints:
	$(BIN)/python -m pip freeze --exclude-editable | grep == > constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed; set PYTHON=")'
	$(PYTHON) -m venv .venv

.venv/base: $(SETUP) | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/dev: $(SETUP) | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	$(INSTALL) --no-deps mmdet mmengine mmcv-lite
	touch $@ .venv/base
