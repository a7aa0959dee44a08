#!/usr/bin/env bash
# Builds the wheel, and runs the tests that need one. It needs micromamba, and root for one test.
set -euo pipefail
cd "$(dirname "$0")/.."
wheel=$(scripts/wheel.sh)
AUTOTUNE_WHEEL=$PWD/$wheel scripts/test.sh --tests-regex '^test_wheel$' --verbose
