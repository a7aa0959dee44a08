#!/usr/bin/env bash
# Runs every program of bench/programs.py under `autotunectl run --tune` on the rehearsal card, with
# each version of PyTorch. It needs no GPU. Each version is a 3 GB download.
#
#   scripts/test-programs.sh [TORCH_VERSION...]
set -euo pipefail
(($#)) || set -- 2.11.0 2.14.0 2.16.0
packages="transformers accelerate diffusers"
for version in "$@"; do
  # ONNX Runtime takes NVIDIA's libraries from PyTorch's wheels, so once is enough.
  [[ $version != "${!#}" ]] || packages+=" onnx onnxruntime-gpu"
  "$(dirname "$0")/pytest-in-venv.sh" "torch-$version" "torch==$version $packages" -s tests/torch/test_programs.py
done
