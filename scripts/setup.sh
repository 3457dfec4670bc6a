#!/usr/bin/env bash
# Installs what the build and the tests need. Where it cannot, it says what is missing.
# With the argument `peers`, that includes what the other clients, Spark and the stores need.
# With `java`, it installs only what the broker plugin needs, and with `checkers` what checks docker/.
set -euo pipefail
cd "$(dirname "$0")/.."
cache=${LAKEBED_CACHE:?run this through make}
wanted=${1:-}
rust_version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)

fail() {
    echo "error: $*" >&2
    exit 1
}

has() { command -v "$1" >/dev/null; }

has_libclang() {
    [ -n "${LIBCLANG_PATH:-}" ] || [ "$(uname)" = Darwin ] ||
        compgen -G '/usr/lib/llvm-*/lib/libclang.so' >/dev/null ||
        compgen -G '/usr/lib*/libclang.so*' >/dev/null
}

has_python() {
    python3 -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null
}

has_rust() {
    local found
    found=$(cargo --version 2>/dev/null | cut -d' ' -f2) || return 1
    [ "$(printf '%s\n' "$rust_version" "$found" | sort -V | head -n1)" = "$rust_version" ] &&
        cargo clippy --version >/dev/null 2>&1 && cargo fmt --version >/dev/null 2>&1
}

# From 1.21 on, Go fetches by itself the version that go.mod asks for.
has_go() { [ "$(go env GOVERSION 2>/dev/null | cut -d. -f2)" -ge 21 ] 2>/dev/null; }

install_system_packages() {
    local missing=() as_root=()
    if [ "$wanted" != java ]; then
        has c++ || missing+=(g++)
        has_libclang || missing+=(libclang-dev)
        has_python || missing+=(python3-venv)
        has dpkg-shlibdeps || ! has dpkg || missing+=(dpkg-dev)
        has_rust || has curl || missing+=(curl ca-certificates)
    fi
    if [ -n "$wanted" ]; then
        has javac || missing+=(default-jdk-headless)
        has mvn || missing+=(maven)
    fi
    if [ "$wanted" = peers ]; then
        has protoc || missing+=(protobuf-compiler libprotobuf-dev)
        has npm || missing+=(npm)
        has openssl || missing+=(openssl)
        has chromium || missing+=(chromium)
    fi
    if [ "$wanted" = checkers ]; then
        has systemd-analyze || missing+=(systemd)
    fi
    [ ${#missing[@]} -gt 0 ] || return 0

    has apt-get || fail "install what Debian calls ${missing[*]}; Python must be 3.11 or later"
    if [ "$(id -u)" != 0 ]; then
        has sudo || fail "as root, run: apt-get install ${missing[*]}"
        as_root=(sudo)
    fi
    echo "Installing ${missing[*]}"
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "${missing[@]}"
}

# Debian's Rust is too old. This one stays in the cache, and changes no profile.
install_rust() {
    has_rust && return
    echo "Installing Rust $rust_version in $cache"
    curl --proto '=https' -sSf https://sh.rustup.rs |
        RUSTUP_HOME=$cache/rustup CARGO_HOME=$cache/cargo RUSTUP_INIT_SKIP_PATH_CHECK=yes sh -s -- \
            -y --no-modify-path --profile minimal -c clippy,rustfmt --default-toolchain "$rust_version" ||
        fail "Rust $rust_version or later is needed, with clippy and rustfmt"
}

# Takes a requirements file of interop/, and options for pip.
install_python_packages() {
    local venv=$cache/venv
    ! cmp -s "interop/$1" "$venv/$1" || return 0
    echo "Installing interop/$1 in $venv"
    [ -x "$venv/bin/pip" ] || python3 -m venv "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check -r "interop/$1" "${@:2}"
    cp "interop/$1" "$venv/$1"
}

# conda-forge has what Debian lacks: MinIO, and on Debian 12 a Go that is new enough.
install_from_conda_forge() {
    has micromamba || fail "install micromamba, or else what conda-forge calls $2"
    micromamba create --quiet -y -p "$cache/$1" -c conda-forge "$2"
}

# Installing the package would start a Prometheus.
unpack_promtool() {
    has apt-get || fail "install promtool, which comes with Prometheus"
    mkdir -p "$cache/checkers/bin"
    (cd "$cache/checkers" && apt-get download -qq prometheus &&
        dpkg-deb --fsys-tarfile prometheus_*.deb | tar -x -C bin --strip-components 3 ./usr/bin/promtool &&
        rm prometheus_*.deb)
}

mkdir -p "$cache"
install_system_packages
[ "$wanted" != java ] || exit 0
has_python || fail "Python 3.11 or later is needed, and python3 is $(python3 --version)"
install_rust
install_python_packages requirements.txt
install_python_packages requirements-data.txt --no-deps
if [ "$wanted" = peers ]; then
    install_python_packages requirements-peers.txt
    has_go || install_from_conda_forge go go-nocgo
    has minio || install_from_conda_forge minio minio-server
    has azurite-blob || npm install --silent --prefix "$cache/azurite" azurite@3.37.0
    [ -d "$cache/typescript/node_modules/typescript" ] ||
        npm install --silent --prefix "$cache/typescript" typescript@5.9.3
fi
if [ "$wanted" = checkers ]; then
    install_python_packages requirements-checkers.txt
    has docker-compose || install_from_conda_forge checkers docker-compose
    has promtool || unpack_promtool
fi
