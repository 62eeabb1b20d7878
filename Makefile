PYTHON ?= python3
export PHENOSTREAM_DATA ?= ../shared/data
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
# pip needs minutes for torch and its CUDA libraries.
INSTALL_FAST := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraint constraints.txt
BENCH := PYTHONPATH=scripts $(BIN)/python scripts/bench
CHOSEN_TESTS ?= not slow
PYTEST = $(BIN)/pytest -p no:cacheprovider -m "$(CHOSEN_TESTS)"
SETUP := pyproject.toml constraints.txt

# Passed through the environment, so that spaces and quotes in them survive the shell.
export IMAGES PLATEMAP NUCLEI
export PATTERN := $(value PATTERN)
# uv compiles nothing, so each test process would compile torch anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-all test-library test-services lint bench accuracy soak constraints protos stack stack-stop \
	nuclei-model label-free-model

demo: .venv/base
ifeq ($(IMAGES),)
	test -f demo/platemap.csv || { rm -rf demo/images && $(BIN)/phenostream simulate demo; }
	$(BIN)/phenostream screen demo/images --platemap demo/platemap.csv --out demo/results
else
	$(BIN)/phenostream screen "$$IMAGES" --platemap "$${PLATEMAP:?give PLATEMAP=FILE too}" --out demo/results \
		$${NUCLEI:+--nuclei "$$NUCLEI"} $${PATTERN:+--pattern "$$PATTERN"}
endif

# The two halves run side by side, and share the models that they train.
test: .venv/dev
	export PHENOSTREAM_TEST_MODELS=$$(mktemp -d); trap 'rm -rf "$$PHENOSTREAM_TEST_MODELS"' EXIT; \
		$(MAKE) --jobs 3 --output-sync=target lint test-library test-services

# Also the Kubernetes API server, TorchServe, MMDetection, VGG16, and a SIGKILL of every service.
test-all:
	$(MAKE) test CHOSEN_TESTS=

test-library: .venv/dev
	$(PYTEST) --ignore tests/services

test-services: .venv/dev
	$(PYTEST) tests/services

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: .venv/dev
	for name in speed calls ceiling large; do $(BENCH)/$$name.py || exit; done

accuracy: .venv/dev
	for name in accuracy hits detectors specimens cells tracks; do $(BENCH)/$$name.py || exit; done

soak: .venv/dev
	$(BENCH)/soak.py

# The built-in models. Their data sets are described in docs/figures.md.
nuclei-model: .venv/dev
	$(BIN)/phenostream train detector $(PHENOSTREAM_DATA)/nuclei/train --val $(PHENOSTREAM_DATA)/nuclei/val \
		--out src/phenostream/models/built_in/nuclei --minutes 20 --threads 1 --classes scripts/nucleus.json \
		--credit "BBBC038, Broad Institute, with community fixes (CC0)"

label-free-model: .venv/dev
	$(BIN)/python scripts/label_free_data.py $(PHENOSTREAM_DATA)/phase-contrast/train .bench/label-free-data
	$(BIN)/phenostream train detector .bench/label-free-data --val $(PHENOSTREAM_DATA)/phase-contrast/val \
		--out src/phenostream/models/built_in/label-free --minutes 14 --detail 1.7 --threads 1 \
		--classes scripts/cell.json --credit "Usiigaci, Tsai et al. 2019 (MIT), with simulated DIC images"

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
	$(INSTALL) uv
	$(INSTALL_FAST) --editable '.[dev]'
	$(INSTALL_FAST) --no-deps mmdet mmengine mmcv-lite
	touch $@ .venv/base
