#!/usr/bin/env bash
# Runs bench/torch_peer.py with PyTorch's CUDA wheel on the rehearsal card. It needs no GPU.
# PyTorch is a 3 GB download.
#
#   scripts/test-torch.sh [TORCH_VERSION [PYTEST_ARGUMENT...]]
set -euo pipefail
version=${1:-2.11.0}
exec "$(dirname "$0")/pytest-in-venv.sh" "torch-$version" "torch==$version numpy" \
  tests/torch "${@:2}"
