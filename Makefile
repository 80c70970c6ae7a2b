PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
CPP := $(wildcard cpp/*.cpp cpp/*.hpp cpp/*/*.cpp cpp/*/*.hpp)

.PHONY: install demo test lint sanitize

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt cpp/CMakeLists.txt $(CPP)
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

demo: $(INSTALLED)
	$(BIN)/abm-sandwich demo --out out/demo

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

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
