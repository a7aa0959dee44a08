#!/usr/bin/env bash
# Runs the tests of JAX and PyTorch with every version that the manual names, slow tests included. CI
# has time for only one of each. It needs no GPU, and each version is a 3 GB download.
set -euo pipefail
cd "$(dirname "$0")/.."
# The versions are read from the manual, so that it cannot name one that goes untested.
versions() { grep -oP "$1 [0-9][0-9., and]*(?= are tested)" "$2" | grep -oP '\d+\.\d+\.\d+'; }
jax=$(versions JAX docs/jax.md)
torch=$(versions PyTorch docs/pytorch.md)
for version in $jax; do scripts/test-jax.sh "$version"; done
for version in $torch; do scripts/test-torch.sh "$version"; done
