# Needs Python 3.11 to 3.13, Java 17 or later, make and g++. Everything else goes into .tools and .venv.
PYTHON ?= python3
UV_VERSION := 0.13.15
UV := .tools/bin/uv
BIN := .venv/bin
JAVA := $(if $(JAVA_HOME),$(JAVA_HOME)/bin/java,java)

.PHONY: demo link test quick lint setup prerequisites browser postgres pretrained

demo: setup
	$(BIN)/atomlink run --workers 2

link: setup
	$(BIN)/atomlink link examples/clinic.csv --vocabulary lib/atomlink/sample --to MSH --out linked.csv
	@cat linked.csv

# doctor fetches Delta's jars, for which the two test processes would race. Its verdict on GPUs is no failure.
test: setup browser postgres pretrained
	-$(BIN)/atomlink doctor
	$(BIN)/pytest --numprocesses 2 --dist loadgroup --no-loadscope-reorder

quick: setup
	$(BIN)/pytest --numprocesses 2 --dist loadgroup -m "not slow"

lint: setup
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: .venv/.ready

.venv/.ready: pyproject.toml $(UV) | prerequisites
	@echo "Building the environment. The first time, compiling Horovod takes about five minutes."
	$(UV) sync --inexact --python "$$($(PYTHON) -c 'import sys; print(sys.executable)')"
	@touch $@

# The optional extra for pretrained encoders. It brings PyTorch, and takes about 5 GB.
pretrained: setup
	$(UV) sync --quiet --extra pretrained

# Debian's Python comes without ensurepip, but may still have pip itself.
$(UV): | prerequisites
	@if $(PYTHON) -m pip --version >/dev/null 2>&1; then \
		$(PYTHON) -m pip install --quiet --target .tools uv==$(UV_VERSION); \
	elif $(PYTHON) -m venv .tools; then \
		.tools/bin/pip install --quiet uv==$(UV_VERSION); \
	else \
		echo "Missing: pip for $(PYTHON) (Debian: apt-get install python3-pip)." >&2; exit 1; \
	fi

# The reports are tested in a real browser.
browser:
	@command -v chromium >/dev/null || command -v chromium-browser >/dev/null || \
		command -v google-chrome >/dev/null || \
		{ [ "$$(id -u)" = 0 ] && apt-get update -qq && apt-get install -y -qq --no-install-recommends chromium; } || \
		{ echo "Missing: Chromium, for the tests (Debian: apt-get install chromium)." >&2; exit 1; }

# The OMOP map is loaded into a real database.
postgres:
	@command -v initdb >/dev/null || ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 || \
		{ [ "$$(id -u)" = 0 ] && apt-get update -qq && apt-get install -y -qq --no-install-recommends postgresql; } || \
		{ echo "Missing: PostgreSQL, for the tests (Debian: apt-get install postgresql)." >&2; exit 1; }

prerequisites:
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 13))' 2>/dev/null || \
		{ echo "Missing: Python 3.11 to 3.13. Install it, or name it: make PYTHON=python3.11" >&2; exit 1; }
	@"$(JAVA)" -version 2>&1 | $(PYTHON) -c 'import re, sys; v = re.search(r"version .(\d+)", sys.stdin.read()); sys.exit(not v or int(v[1]) < 17)' || \
		{ echo "Missing: Java 17 or later (Debian: apt-get install openjdk-17-jre-headless)." >&2; exit 1; }
	@command -v g++ >/dev/null || \
		{ echo "Missing: g++, which compiles Horovod (Debian: apt-get install g++)." >&2; exit 1; }
