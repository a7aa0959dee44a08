#!/usr/bin/env bash
# Installs what is missing, and builds the given targets, or all, into build/.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/install-deps.sh
cmake --preset default
cmake --build build --parallel "$(nproc)" ${1:+--target "$@"}
