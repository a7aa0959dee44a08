#!/usr/bin/env bash
# Runs tests/torch with PyTorch's CUDA wheel on the rehearsal card. It needs no GPU. PyTorch is a
# 3 GB download, and three models' configs and one small ONNX file come from Hugging Face.
#
#   scripts/test-torch.sh [TORCH_VERSION [PYTEST_ARGUMENT...]]
set -euo pipefail
version=${1:-2.16.0}
exec "$(dirname "$0")/pytest-in-venv.sh" "torch-$version" \
  "torch==$version accelerate helion==1.6.1 --editable client/python[diffusers,onnx]" tests/torch "${@:2}"
