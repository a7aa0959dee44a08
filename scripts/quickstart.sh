#!/usr/bin/env bash
# Builds, then tunes ResNet-50's convolutions and some transformer matmuls, on the GPU or else the
# CPU. The answers stay in build/quickstart.db, so a second run measures nothing.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/build.sh programs >&2

log=build/quickstart.log
: >"$log"
build/bin/autotuned --db build/quickstart.db --listen 127.0.0.1:0 2>"$log" &
daemon=$!
trap 'kill "$daemon" 2>/dev/null; wait' EXIT
until address=$(grep -oP 'listening on \K\S+' "$log"); do
  kill -0 "$daemon" 2>/dev/null || { cat "$log" >&2 && exit 1; }
  sleep 0.1
done
export AUTOTUNED_SERVER=$address

if grep -q 'using the CPU' "$log"; then
  flags=(--conv-batch 1 --budget 5)
else
  flags=(--dtype f16 --device "$(grep -m1 -oP ' cuda:\d+ is \K.*' "$log")" --budget 10)
fi
build/bin/autotunectl tune "${flags[@]}" workloads/{resnet50_conv,small_transformer_gemm}.csv
