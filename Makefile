# Builds and tools live outside the checkout, so that every clone shares one cold build.
CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/lakebed
export CARGO_TARGET_DIR ?= $(CACHE)/target
export LAKEBED_CACHE := $(CACHE)
export LAKEBED_BINARY := $(CARGO_TARGET_DIR)/debug/lakebed
export PATH := $(CACHE)/venv/bin:$(CACHE)/cargo/bin:$(CACHE)/go/bin:$(PATH)
export PATH := $(CACHE)/minio/bin:$(CACHE)/azurite/node_modules/.bin:$(PATH)
export PATH := $(CACHE)/typescript/node_modules/.bin:$(PATH):$(CACHE)/checkers/bin
export PYTHONDONTWRITEBYTECODE := 1
OWN_RUSTUP_HOME := $(or $(RUSTUP_HOME),$(HOME)/.rustup)
# The cache has a Rust only if the set-up has had to install one, perhaps in this very run.
export RUSTUP_HOME = $(shell ls -d $(CACHE)/rustup 2>/dev/null || echo $(OWN_RUSTUP_HOME))

# Debug builds link the compiled RocksDB that the set-up has found, perhaps in this very run.
# Without one, and in release builds, Cargo compiles the bundled RocksDB.
ROCKSDB_LIB_DIR ?= $(CACHE)/rocksdb
unexport ROCKSDB_LIB_DIR
DEBUG_CARGO = $(shell [ -d $(ROCKSDB_LIB_DIR) ] && echo ROCKSDB_LIB_DIR=$(ROCKSDB_LIB_DIR)) cargo
# The compiler is found by PATH, since Cargo compiles RocksDB again if its name changes with the clone.
RELEASE_CARGO := PATH="$(CURDIR)/scripts:$$PATH" LAKEBED_CXX="$(CXX)" CXX=unity_cxx.sh cargo

# Always the whole workspace: another set of crates has other features, and is built again.
CARGO_FLAGS := --workspace --locked
MAVEN := mvn --quiet --batch-mode -f pulsar-plugin/pom.xml
SETUP := scripts/setup.sh

.PHONY: demo dist test test-full soak bench bench-plugin avro-files fuzz lint format reference
.PHONY: build plugin peers stores setup
.NOTPARALLEL:

# The Python packages are installed while Cargo builds.
demo: setup
	$(SETUP) demo & $(DEBUG_CARGO) build $(CARGO_FLAGS) --bin lakebed; built=$$?; wait $$! && exit $$built
	mkdir -p dist && python -m interop.harness.flights > dist/flights.csv
	python -m examples.demo

dist: setup plugin
	@$(SETUP) packaging
	$(RELEASE_CARGO) build $(CARGO_FLAGS) --release --bin lakebed
	scripts/package.sh $(CARGO_TARGET_DIR)/release/lakebed dist

test: build plugin peers stores
	@scripts/build_peers.sh broker-3.0.7 tools jcloud
	$(DEBUG_CARGO) test $(CARGO_FLAGS)
	python -m pytest -m "not full" --maxfail 10

test-full: test soak dist
	@$(SETUP) checkers trino iceberg postgres
	SEEDS=0..2500 $(DEBUG_CARGO) test $(CARGO_FLAGS) --lib no_crash_loses
	SEEDS=0..500 $(DEBUG_CARGO) test $(CARGO_FLAGS) --lib equals_its_source
	SEEDS=0..500 $(DEBUG_CARGO) test $(CARGO_FLAGS) --lib no_crash_leaves_a_trace
	SEEDS=0..10000 $(RELEASE_CARGO) test $(CARGO_FLAGS) --release --lib no_damage_loses
	scripts/build_peers.sh s3 proxy iceberg-spark iceberg-catalog debezium
	scripts/build_peers.sh $(addprefix broker-,2.10.5 2.11.0 3.3.6 4.0.8 5.0.1)
	python -m pytest -m full

soak: build
	@$(SETUP) demo
	python -m interop.checks.soak --kills $(or $(KILLS),200) $(if $(SEED),--seed $(SEED))

bench: setup plugin peers stores
	@$(SETUP) bench
	@scripts/build_peers.sh jcloud
	$(RELEASE_CARGO) build $(CARGO_FLAGS) --release --bins
	LAKEBED_BINARY=$(CARGO_TARGET_DIR)/release/lakebed python -m bench $(BENCHMARKS)

bench-plugin: BENCHMARKS = plugin tiered-storage
bench-plugin: bench

avro-files: build
	@$(SETUP) demo checks
	python -m interop.checks.avro_files "$(FOLDER)"

fuzz: setup
	fuzz/run.sh $(TARGETS)

# Building the peers lints their Java and Go.
lint: setup peers
	@$(SETUP) linters
	cargo fmt --all --check
	cargo fmt --check --manifest-path fuzz/Cargo.toml
	$(DEBUG_CARGO) clippy $(CARGO_FLAGS) --all-targets -- -D warnings
	$(DEBUG_CARGO) clippy --manifest-path fuzz/Cargo.toml --locked -- -D warnings
	ruff format --check
	ruff check
	mypy
	tsc --project server/console
	$(MAVEN) checkstyle:check
	python scripts/check_layers.py

format: setup
	@$(SETUP) linters
	cargo fmt --all
	cargo fmt --manifest-path fuzz/Cargo.toml
	ruff format

# The manual's pages on commands, settings and metrics. `make test` fails while they are stale.
reference: build peers
	WRITE_REFERENCE=1 $(DEBUG_CARGO) test $(CARGO_FLAGS) --bin lakebed reference
	WRITE_REFERENCE=1 python -m pytest interop/tests/test_reference.py -k metrics

build: setup
	$(DEBUG_CARGO) build $(CARGO_FLAGS)

plugin:
	@$(SETUP) java
	$(MAVEN) resources:resources compiler:compile jar:jar
	mkdir -p pulsar-plugin/target/offloaders
	cp pulsar-plugin/target/lakebed-offloader.jar pulsar-plugin/target/offloaders/lakebed-offloader.nar

# The stock clients, Spark, a Pulsar broker and a browser. PEERS names others of scripts/build_peers.sh.
peers:
	@$(SETUP) demo checks java peers
	@scripts/build_peers.sh $(PEERS)

# Servers for S3 and Azure.
stores:
	@$(SETUP) stores

setup:
	@$(SETUP) build
