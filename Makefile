PYTHON ?= python3
BIN := .venv/bin
# Serving needs PyTorch only to use an NVIDIA GPU.
EXTRAS ?= $(shell nvidia-smi -L > /dev/null 2>&1 && echo "[torch]")

.PHONY: run test lint benchmark gpu-check

run: .venv/installed
	$(BIN)/streetpool serve $(ARGS)

test: .venv/installed-dev
	$(BIN)/pytest $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: PEER = $(if $(YOLO),--yolo "$(YOLO)")
benchmark: ACCURACY = $(BIN)/python -m benchmarks.accuracy "$(DEV_JSON)" $(PEER)
benchmark: .venv/installed-dev
	$(BIN)/python -m benchmarks.roi_pool
	$(BIN)/python -m benchmarks.roi_align
	$(BIN)/python -m benchmarks.roi_reductions
	$(BIN)/python -m benchmarks.detector $(PEER)
	$(if $(DEV_JSON),$(ACCURACY))
	$(if $(DEV_JSON),$(BIN)/python -m benchmarks.accuracy "$(DEV_JSON)" --models small --forms fp32)
	for isa in AVX2_VNNI AVX2; do \
		export ONEDNN_MAX_CPU_ISA=$$isa; echo "Held to $$isa"; \
		$(BIN)/python -m benchmarks.detector --models small $(PEER) \
		$(if $(DEV_JSON),&& $(ACCURACY) --models small) || exit; \
	done
	$(BIN)/python -m benchmarks.service
	$(BIN)/python -m benchmarks.install

# Installs nothing: it takes .venv if that exists, and else the machine's own Python.
gpu-check: PYTHON := $(firstword $(wildcard $(BIN)/python) $(PYTHON))
gpu-check: OUT ?= runs
gpu-check:
	@$(PYTHON) -c "import sys, torch; torch.cuda.is_available() or sys.exit('No CUDA GPU here.')"
	$(PYTHON) -m pytest -q $(ARGS) $(addprefix tests/pooling/test_,contract.py roi.py align.py \
		reductions.py learning.py operators.py) tests/models/test_gpu.py \
		tests/models/training/test_devices.py::test_gpu_learns_generated_shapes
	mkdir -p "$(OUT)"
	$(PYTHON) -m benchmarks.roi_pool cuda > "$(OUT)/gpu.md"
	$(PYTHON) -m benchmarks.roi_align cuda >> "$(OUT)/gpu.md"
	$(PYTHON) -m benchmarks.roi_reductions cuda >> "$(OUT)/gpu.md"
	$(PYTHON) -m benchmarks.detector cuda >> "$(OUT)/gpu.md"
	@cat "$(OUT)/gpu.md"

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e ".$(EXTRAS)"
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e ".[dev]"
	touch $@ .venv/installed
