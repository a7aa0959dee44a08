#!/usr/bin/env bash
# Packs the wheel and the GPU tests for a GPU host with no network.
#
#   scripts/gpu-bundle.sh [--from BUILD_FOLDER] [ARCHIVE]    default: build/gpu-bundle.tar.gz
#
# --from builds nothing. It takes the wheel's files from that build, which suits only a host whose
# C library is as new as this one's.
#
# On the host: tar -xf gpu-bundle.tar.gz && autotuned-bundle/run.sh OUTDIR gpu|peers|checks
set -euo pipefail
root=$(realpath "$(dirname "$0")/..")
build=$root/build
wheel=
if [[ ${1:-} == --from ]]; then
  build=$2
  shift 2
else
  "$root/scripts/install-deps.sh" --test
  "$root/scripts/build.sh" >&2
  wheel=$root/$("$root/scripts/wheel.sh")
fi
archive=$(realpath -m "${1:-$build/gpu-bundle.tar.gz}")
if [[ ! -x $build/bin/autotuned-cuda-worker ]]; then
  echo "The build has no CUDA worker, since CUDA or cuDNN was not found." >&2
  exit 1
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
bundle=$scratch/autotuned-bundle
pack=$root/scripts/pack-libraries.sh
if [[ -n $wheel ]]; then
  python3 -m pip install -q --no-deps --no-compile --target "$bundle" "$wheel"
else
  cmake --install "$build" --component wheel --prefix "$bundle" >/dev/null
  "$pack" "$bundle/libexec/autotuned/libs" "$bundle"/bin/*
fi

tests=()
for program in "$build"/bin/{live_bench,sweep_bench,gpu_record} "$build"/tests/bin/{{gpu,cudnn,cublaslt_descriptors}_test,matmuls}; do
  cp "$program" "$bundle/bin"
  tests+=("$bundle/bin/$(basename "$program")")
done
"$pack" "$bundle/lib/tests" "${tests[@]}"
# A host may have cuDNN and cuBLAS without the CUDA runtime.
cp -L "$(ldd "$build/bin/autotuned-cuda-worker" | awk '/libcudart/ { print $3 }')" "$bundle/lib"
cp "$root"/scripts/{bundle/{run.sh,*.py},local_daemon.py} "$bundle"
(cd "$root" && cp -r --parents devices workloads tests/data bench/*.{py,csv} "$bundle")

tar -czf "$archive" -C "$scratch" autotuned-bundle
echo "$archive"
