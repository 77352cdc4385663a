PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready
DESKTOP := .venv/desktop
IN_PARALLEL := --numprocesses auto --maxprocesses 4 --dist worksteal

.PHONY: setup app generate run demo screenshots test test-slow test-web test-desktop test-install bundle test-bundle wheels lab soak fuzz lint bench bench-trial clean

setup: $(READY) app

# It does nothing if all is up to date. Python is compiled too, since tests start many processes.
app: $(READY)
	$(BIN)/python api/web/compiling.py
	$(BIN)/python -m compileall -q -x node_modules api base crypto ext features store sync

$(READY): pyproject.toml setup.py constraints.txt $(wildcard ext/*.pyx ext/*.pxi ext/*.[ch])
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Kithmesh needs Python 3.11 or later: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@# The folders as one package, in which editors can follow `import kithmesh`.
	rm -rf .venv/typed && mkdir -p .venv/typed/kithmesh
	ln -s $(addprefix ../../../,api base crypto ext features store sync) .venv/typed/kithmesh
	touch $@

# Apart from the rest, since Qt is large.
$(DESKTOP): $(READY)
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt 'kithmesh[desktop]'
	touch $@

# `Client`, the types of `Node` and of the web app, and the reference tables in docs/.
generate: $(READY)
	$(BIN)/python -m kithmesh.api.generating

run: app
	$(BIN)/kith up $(ARGS)

demo: $(READY)
	$(BIN)/kith demo

test: app
	$(BIN)/pytest $(IN_PARALLEL) $(ARGS)

test-slow: app
	$(BIN)/pytest -m slow $(IN_PARALLEL) --timeout 1200 $(ARGS)

# These two need Chromium.
test-web: app
	$(BIN)/pytest -m web --timeout 300 $(ARGS)

screenshots: app
	$(BIN)/python -m tests.web.screenshots $(ARGS)

# With Xvfb and xdotool.
test-desktop: app $(DESKTOP)
	$(BIN)/pytest tests/shipping -m desktop $(ARGS)

SEEDS ?= 2000
soak: $(READY)
	$(BIN)/python -m tests.simulation $(or $(SEED),0 $(SEEDS))

fuzz: $(READY)
	$(BIN)/pytest -m fuzz --timeout 0 $(ARGS)

test-install: $(READY)
	$(BIN)/pytest -m install --timeout 900

# With micromamba and binutils.
bundle: $(READY)
	$(BIN)/python packaging/bundle.py

# With bubblewrap.
test-bundle: bundle
	$(BIN)/pytest tests/shipping -m bundle $(ARGS)

# For this system, and on Linux with Docker. From the sdist, or .venv would be copied in too.
wheels: $(READY)
	rm -rf build/sdist
	$(BIN)/python -m build --sdist --outdir build/sdist
	$(BIN)/cibuildwheel --output-dir dist $(ARGS) build/sdist/*.tar.gz

# As root, with iproute2, nftables, tcpdump and cargo. Its networks have no route out.
lab: app build/relay/bin/iroh-relay
	$(BIN)/pytest -m lab $(IN_PARALLEL) --timeout 400 $(ARGS)
	$(BIN)/python bench/mailbox.py 1000

build/relay/bin/iroh-relay:
	cargo install --quiet iroh-relay@1.2.0 --features server --locked --debug --root build/relay

lint: app $(DESKTOP)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/python -m kithmesh.api.generating --check
	$(BIN)/lint-imports --no-cache
	$(BIN)/pyright
	$(BIN)/python api/web/compiling.py check

bench: app
	$(BIN)/python bench/compare.py $(ARGS)
	$(BIN)/pytest bench
	$(BIN)/python bench/scrolling.py
	$(BIN)/python bench/sweep.py

# Shows that the benchmarks run. Its figures mean nothing.
bench-trial: $(READY)
	$(BIN)/pytest bench --benchmark-disable
	$(BIN)/python bench/compare.py --entries 2000 --rounds 1
	$(BIN)/python bench/sweep.py --days 4

clean:
	rm -rf .venv build dist *.egg-info ext/*.so api/web/dist api/web/node_modules
