PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
LOWEST := build/lowest
PARALLEL := --numprocesses auto --maxprocesses 4 --dist loadfile
# The quick tests that lean most on the libraries. `make test-lowest TESTS=tests` runs all.
TESTS ?= tests/data/readers tests/evaluation/test_forecast_reading.py \
  tests/evaluation/test_scoring.py tests/hubs/test_submission.py tests/cli/test_outputs.py \
  tests/report/test_figures.py tests/heads/test_learner_heads.py tests/bank/test_bank.py \
  tests/test_files.py tests/test_weight_files.py
CPP := $(wildcard cpp/*.cpp cpp/*.hpp cpp/*/*.cpp cpp/*/*.hpp)

.PHONY: install demo test test-lowest lint sanitize

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt cpp/CMakeLists.txt $(CPP)
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

demo: $(INSTALLED)
	$(BIN)/abm-sandwich demo --out out/demo

test: $(INSTALLED)
	$(BIN)/pytest $(PARALLEL)

# The oldest libraries that pyproject.toml allows go in a folder that hides the newer ones.
$(LOWEST)/pins.txt: $(INSTALLED)
	rm -rf $(LOWEST)
	$(BIN)/python -m pip install --quiet --no-compile --no-warn-conflicts --only-binary :all: \
	  --target $(LOWEST) $$($(BIN)/python scripts/lowest_versions.py)
	$(BIN)/python scripts/lowest_versions.py > $@

test-lowest: $(LOWEST)/pins.txt
	PYTHONPATH=$(CURDIR)/$(LOWEST) PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 \
	  $(BIN)/pytest -p xdist.plugin $(PARALLEL) --disable-warnings $(TESTS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/clang-format --dry-run --Werror $(CPP)
	$(BIN)/mypy
	$(BIN)/lint-imports

sanitize: $(INSTALLED)
	for checks in address,undefined,float-cast-overflow thread; do \
	  folder=build/sanitize-$${checks%%,*}; \
	  $(BIN)/cmake -S cpp -B $$folder -DSANITIZE=$$checks -DPython_EXECUTABLE=$(CURDIR)/$(BIN)/python \
	  && $(BIN)/cmake --build $$folder --parallel 2 && $$folder/sanitize_engines || exit 1; \
	done
