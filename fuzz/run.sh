#!/usr/bin/env bash
# Runs the named targets, or all of them, for FUZZ_SECONDS each, starting from the test data.
set -euo pipefail
cd "$(dirname "$0")"
cache=${LAKEBED_CACHE:?run this through make}
export CARGO_TARGET_DIR=$cache/fuzz/target PATH=$PATH:$cache/fuzz/bin
command -v cargo-fuzz >/dev/null || cargo install --locked --debug --root "$cache/fuzz" cargo-fuzz

# The code under test has no `unsafe`, so it needs no sanitizer, and no nightly compiler for one.
for target in ${*:-$(cargo fuzz list)}; do
    mkdir -p "$cache/fuzz/corpus/$target"
    cargo fuzz run --sanitizer none --codegen-units 16 "$target" "$cache/fuzz/corpus/$target" ../testdata/schemas -- \
        -max_total_time="${FUZZ_SECONDS:-300}" -timeout=10 -max_len=4096 -use_value_profile=1
done
