PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
BUILD_INPUTS := pyproject.toml setup.py $(wildcard imgconv/transform/native/*)
IMGCONV := $(BIN)/imgconv
PHOTOS ?= sample_data

.PHONY: demo test test-frameworks test-asan test-lowest lint docs bench bench-scale bench-diff clean

demo: $(VENV)/.base
	$(IMGCONV) to-npy sample_data/ --size 224 -o demo/photos.npy
	$(IMGCONV) to-npy sample_data/ --preset imagenet --labels folders -q -o demo/val.npz
	$(IMGCONV) to-image demo/val.npz -o demo/pictures/
	$(IMGCONV) grid demo/val.npz --cols 6 --tile 160 --gap 6 --captions name \
		--title "sample_data/ through --preset imagenet, and back" -o demo/mosaic.png
	$(IMGCONV) onehot sample_data/ -o demo/onehot.npy
	$(IMGCONV) deconv-len 14 --kernel 4 --stride 2 --padding 1

test: $(VENV)/.test
	$(BIN)/python -m pytest

# Compares with real torchvision and transformers, which are a download of several GB.
test-frameworks: $(VENV)/.test $(VENV)/.peers
	$(BIN)/python -m pytest -m frameworks

test-asan: $(VENV)/.test
	bash scripts/test_asan.sh $(BIN)/python

test-lowest:
	bash scripts/test_lowest.sh $(PYTHON)

lint: $(VENV)/.test $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: demo
	$(BIN)/python scripts/write_reference.py
	$(BIN)/python scripts/run_examples.py
	cp demo/mosaic.png docs/mosaic.png

bench: $(VENV)/.peers
	$(BIN)/python benchmarks/speed.py "$(PHOTOS)"

bench-scale: $(VENV)/.base
	$(BIN)/python benchmarks/scale.py "$(PHOTOS)"

bench-diff: $(VENV)/.test
	$(BIN)/python benchmarks/causes.py "$(PHOTOS)" --seed 3

clean:
	rm -rf build dist demo *.egg-info $(VENV) imgconv/transform/_kernel*.so imgconv/transform/_kernel*.pyd

$(VENV)/.base: $(BUILD_INPUTS)
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q -e .
	touch $@

$(VENV)/.test $(VENV)/.lint $(VENV)/.peers: $(VENV)/.%: $(VENV)/.base
	$(BIN)/python -m pip install -q -e ".[$*]"
	touch $@
