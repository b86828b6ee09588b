PYTHON ?= python3
WERROR ?= OFF
BIN := .venv/bin
CHECK := $(BIN)/leaklab check
SOURCE := analysis ct_checks harness leaklab traces
ENGINE := CMakeLists.txt pyproject.toml $(shell find . -name '*.[ch]pp' -not -path './.*' -not -path './build/*')
C_FILES = $(shell find analysis benchmarks examples harness impl leaklab targets tests traces \
	\( -name '*.[ch]' -o -name '*.[ch]pp' \) -not -path 'tests/data/*')

# An editable install lists the packages that it found, so a new one needs another.
PACKAGES := $(shell find $(SOURCE) -name __init__.py)

.PHONY: help setup packages test-packages demo test test-slow test-docs docs lint format gate baseline ct lib lock

help: ## list these targets
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/\1\t\2/p' Makefile | expand -t 12

setup: .venv/installed ## install the system packages and .venv/bin/leaklab

packages:
	@.ci/packages lab

test-packages: | packages
	@.ci/packages tests

.venv/dependencies: requirements.lock | packages
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-deps -r requirements.lock
	@touch $@

.venv/installed: .venv/dependencies $(ENGINE) $(PACKAGES)
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable . \
		--config-settings build-dir=build/engine \
		--config-settings cmake.define.LEAKLAB_WERROR=$(WERROR)
	$(BIN)/python -m compileall -q $(SOURCE) # pip does, unless the install is editable
	@touch $@

demo: setup ## write build/demo/index.html
	$(BIN)/leaklab demo --output build/demo

test: setup test-packages ## run the tests
	$(BIN)/pytest -q -n auto --maxprocesses 8 --dist worksteal

test-slow: setup test-packages ## run the tests that take minutes of simulation
	$(BIN)/pytest -q -n auto --maxprocesses 8 --dist worksteal -m slow

test-docs: setup test-packages ## run the examples of the manual, and check its tables of cycles
	$(BIN)/pytest -q -n auto --maxprocesses 8 --dist worksteal -m slow tests/docs

docs: setup ## write docs/options.md again, after a change to the command line
	$(BIN)/python docs/gen_options.py

CLANG_FORMAT = $(shell command -v clang-format-14 || echo clang-format)

lint: setup test-packages ## ruff, clang-format, compiler warnings and mypy
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	@$(CLANG_FORMAT) --dry-run --Werror $(C_FILES)
	.ci/warnings
	.ci/typecheck

format: setup test-packages ## reformat the sources
	$(BIN)/ruff format .
	@$(CLANG_FORMAT) -i $(C_FILES)

ML_KEM := ml-kem-512 ml-kem-768 ml-kem-1024
ML_KEM_TAINT := --op keypair,enc,dec --method taint
# Streamlined NTRU Prime needs the 16 KB of the larger Cortex-M0.
NEWHOPE := newhope1024 newhope1024-simple
SNTRUP := sntrup653 sntrup761 sntrup857 sntrup653-pf
SNTRUP_ARM := m0:stm32f071,m4,neon
SNTRUP_OPS := enc,dec,rq_mul,r3_mul,mod3
# The baseline's cycles are those of Debian 12's compilers. Others get more room.
TOLERANCE = $(if $(filter 12.%,$(shell arm-none-eabi-gcc -dumpversion)),2,4)
GATE = --baseline .ci/baseline.json --tolerance $(TOLERANCE) $(UPDATE)

gate: setup ## check the default builds against the regression baseline
	for s in $(ML_KEM); do $(CHECK) $$s -t m0,m4,avr,neon $(ML_KEM_TAINT) $(GATE) || exit; done
	$(CHECK) ml-kem-768-masked -t m4 --op dec --method taint $(GATE)
	for s in $(NEWHOPE); do $(CHECK) $$s -t m0,m4,neon $(GATE) || exit; done
	for s in $(SNTRUP); do $(CHECK) $$s -t avr --op $(SNTRUP_OPS) $(GATE) || exit; done
	$(CHECK) sntrup653 -t avr --op keypair --method taint $(GATE)

baseline: ## accept today's findings and cycle counts into the baseline
	$(MAKE) gate UPDATE=--update-baseline

# On Arm, sntrup has no assembly, so its two backends are one. Its long runs get the differential
# method at one level and taint at all, and its key generation on AVR one level only.
LEVELS := --opt O0,O1,O2,O3,Os
BOTH := --backend tuned,portable
EVERY_CORE := m0,m23,m3,m4,m33,avr,neon,rv32,rv32:neorv32

ct: setup ## check every scheme, target, backend and level
	for s in $(ML_KEM); do $(CHECK) $$s -t m0,m4,avr,neon || exit; done
	$(CHECK) ml-kem-768-masked -t m4 --op dec $(BOTH)
	$(CHECK) ml-kem-512 -t $(EVERY_CORE) --cc gcc,clang $(BOTH) $(LEVELS) $(ML_KEM_TAINT)
	for s in $(NEWHOPE); do $(CHECK) $$s -t m0,m4,avr,neon $(BOTH) $(LEVELS) || exit; done
	for s in $(SNTRUP); do \
		$(CHECK) $$s -t $(SNTRUP_ARM) --op $(SNTRUP_OPS) && \
		$(CHECK) $$s -t $(SNTRUP_ARM) $(LEVELS) --method taint && \
		$(CHECK) $$s -t avr $(BOTH) --op $(SNTRUP_OPS) && \
		$(CHECK) $$s -t avr $(BOTH) --op $(SNTRUP_OPS) $(LEVELS) --method taint && \
		$(CHECK) $$s -t avr $(BOTH) --op keypair --method taint || exit; done
	for s in $(ML_KEM) $(NEWHOPE) $(SNTRUP); do \
		$(CHECK) $$s -t rv32,rv32:neorv32 --opt O2,Os --method taint || exit; done

lib: setup ## a static library and header for each scheme and target, in build/lib
	$(BIN)/leaklab lib build/lib

lock: ## pin the Python dependencies again; needs uv
	uv pip compile --quiet --universal --no-header --no-annotate \
		--extra dev --extra chipwhisperer --extra dask --extra hdf5 --extra oracles \
		--python-version 3.11 pyproject.toml -o requirements.lock
