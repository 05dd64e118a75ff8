BIN := .venv/bin

# INPUT reaches the command through the environment, unexpanded, so any file name is safe.
override PAGEMILL_INPUT := $(value INPUT)
export PAGEMILL_INPUT
unexport INPUT

.PHONY: flow-local test check bench experiment chaos serve experts install environment

flow-local: environment
	@$(BIN)/pagemill run local $${PAGEMILL_INPUT:+--input "$$PAGEMILL_INPUT"}

test: install
	$(BIN)/pytest --numprocesses logical --maxprocesses 4 --dist loadfile

check: environment
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	@$(BIN)/python -m benchmarks $(ONLY)

experiment: install
	@$(BIN)/python -m benchmarks.experiment $(ARGS)

chaos: install
	@$(BIN)/python -m benchmarks.chaos $(ARGS)

serve: install
	@$(BIN)/pagemill serve $(ARGS)

experts:
	@infra/experts.sh $(ONLY)

install: environment
	@$(BIN)/pagemill doctor --fetch

environment:
	@infra/setup.sh
