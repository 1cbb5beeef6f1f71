# Needs Python 3.11 or later, Git and make. Everything else goes into .venv and Trimtab's cache.

PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
# Each worker has a control plane of its own, and spends much of its time waiting for it.
WORKERS ?= 3
PYTEST := $(BIN)/pytest -n $(WORKERS) --maxschedchunk 6
# Copies of what the environment was made from. Times would change with every checkout.
LOCKED := $(VENV)/installed-requirements.lock
PROJECT := $(VENV)/installed-pyproject.toml
RELEASED := src/trimtab/install/released-image.txt
TO_REGISTRY = $(if $(CA_FILE),--ca-file "$(CA_FILE)") $(if $(filter-out 0 false no,$(PLAIN_HTTP)),--plain-http)
LABELLED = $(foreach label,$(LABELS),--label "$(label)")

.PHONY: demo keycloak test test-all quick lint bench soak lock lock-image image release setup

demo: setup
	$(BIN)/trimtab up --example --once
	@echo "The sandbox is gone again. To keep one: $(BIN)/trimtab up --example"

keycloak: setup
	@$(BIN)/python -m tests.support.keycloak

test: lint
	$(PYTEST) -m "not long"

test-all: lint
	$(PYTEST)

quick: lint
	$(PYTEST) -m "not long" tests/unit

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# One that misses a target does not keep the others from running.
bench: setup
	@status=0; for each in delivery scale repair fleet dashboard chart_index managed; do \
		echo "== $$each"; $(BIN)/python -m benchmarks.$$each || status=1; done; \
	[ -z "$(HOME_OPS)" ] || $(BIN)/python -m benchmarks.preview "$(HOME_OPS)" || status=1; \
	exit $$status

soak: setup
	$(BIN)/python -m tests.soak $(if $(ROUNDS),--rounds $(ROUNDS)) $(if $(SEED),--seed $(SEED))

lock:
	@command -v uv >/dev/null || { echo "error: make lock needs uv: pipx install uv" >&2; exit 2; }
	uv pip compile pyproject.toml --group dev --universal --python-version 3.11 \
		--generate-hashes --no-header --no-annotate -o requirements.lock

lock-image: setup
	$(BIN)/python -m image lock

image: setup
ifdef ARCHIVE
	@$(BIN)/python -m image archive $(LABELLED) "$(ARCHIVE)" $(if $(IMAGE),"$(IMAGE)")
else ifdef IMAGE
	@$(BIN)/python -m image push $(LABELLED) $(TO_REGISTRY) "$(IMAGE)"
else
	@echo "error: the image needs a place to go" >&2
	@echo "  fix: make image IMAGE=registry/name:tag, or make image ARCHIVE=dist/trimtab.tar" >&2
	@exit 2
endif

# The image and the wheel both know the image's name, but only the wheel can know its digest.
release: setup
	@[ -n "$(REGISTRY)" ] || { echo "error: name one: make release REGISTRY=host/owner" >&2; exit 2; }
	@set -eu; version=$$($(BIN)/trimtab --version | cut -d ' ' -f 2); \
	[ "$(or $(TAG),v$$version)" = "v$$version" ] || { \
		echo "error: the tag is $(TAG), and the version in pyproject.toml is $$version" >&2; exit 2; }; \
	trap 'rm -f $(RELEASED)' EXIT; trap 'exit 130' HUP INT TERM; \
	echo "$(REGISTRY)/trimtab:$$version" >$(RELEASED); \
	image=$$($(BIN)/python -m image push $(LABELLED) $(TO_REGISTRY) "$(REGISTRY)/trimtab:$$version"); \
	echo "$$image" | tee $(RELEASED); \
	rm -rf build/chart; \
	$(BIN)/python -m build --wheel --no-isolation --outdir dist; \
	$(BIN)/python -m trimtab.install.chart build/chart --image "$$image"; \
	$(BIN)/python -m image chart --keep dist $(TO_REGISTRY) build/chart "$(REGISTRY)/charts"

setup:
	@cmp -s requirements.lock $(LOCKED) && $(BIN)/trimtab --version >/dev/null 2>&1 \
		|| $(MAKE) --no-print-directory environment
	@cmp -s pyproject.toml $(PROJECT) || $(MAKE) --no-print-directory project
	@# Under PYTHONDONTWRITEBYTECODE, every start would compile all of it again.
	@$(BIN)/python -m compileall -q src

.PHONY: environment project

environment:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || { \
		echo "error: Trimtab needs Python 3.11 or later, and $(PYTHON) is:" \
			"$$($(PYTHON) --version 2>&1)" >&2; \
		echo "  fix: install one, and name it: make demo PYTHON=python3.12" >&2; exit 2; }
	@$(PYTHON) -c 'import ensurepip, venv' 2>/dev/null || { \
		echo "error: $(PYTHON) lacks the venv or ensurepip module" >&2; \
		echo "  fix: on Debian and Ubuntu, run: sudo apt-get install python3-venv" >&2; exit 2; }
	@echo "Setting up $(VENV) from requirements.lock"
	@$(PYTHON) -m venv --clear $(VENV)
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check \
		--require-hashes --requirement requirements.lock
	@cp requirements.lock $(LOCKED)

project:
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check \
		--no-index --no-deps --no-build-isolation --editable .
	@cp pyproject.toml $(PROJECT)
