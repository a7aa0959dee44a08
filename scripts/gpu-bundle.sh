#!/usr/bin/env bash
# Packs the programs, the GPU tests and their libraries for a GPU host with no network and no gRPC.
#
#   scripts/gpu-bundle.sh [--from BUILD_FOLDER] [ARCHIVE]    default: build/gpu-bundle.tar.gz
#
# On the host: tar -xf gpu-bundle.tar.gz && autotuned-bundle/run.sh OUTDIR gpu|peers|checks
set -euo pipefail
root=$(realpath "$(dirname "$0")/..")
build=$root/build
if [[ ${1:-} == --from ]]; then
  build=$2
  shift 2
else
  "$root/scripts/install-deps.sh" --test
  "$root/scripts/build.sh" >&2
fi
archive=$(realpath -m "${1:-$build/gpu-bundle.tar.gz}")
if [[ ! -x $build/bin/autotuned-cuda-worker ]]; then
  echo "The build has no CUDA worker, since CUDA or cuDNN was not found." >&2
  exit 1
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
bundle=$scratch/autotuned-bundle
mkdir -p "$bundle"/{bin,lib}
cp "$build"/bin/{autotuned,autotunectl,autotuned-{cpu,cuda}-worker,live_bench,sweep_bench,gpu_record} \
  "$build"/tests/bin/{{gpu,cudnn,cublaslt_descriptors}_test,matmuls} "$bundle/bin"
cp -r "$build/lib/autotuned" "$bundle/lib"
cp "$root"/scripts/{bundle/{run.sh,*.py},local_daemon.py} "$bundle"
(cd "$root" && cp -r --parents devices workloads tests/data bench/*.{py,csv} "$bundle")

# The host has its own C and C++ runtimes, and NVIDIA's libraries.
host_has='^(libc|libm|libdl|librt|libpthread|libstdc\+\+|libgcc_s|libcudnn.*|libcublas.*)\.so'
ldd "$bundle"/bin/* | awk '$2 == "=>" { print $1, $3 }' | sort -u | grep -Ev "$host_has" |
  while read -r name path; do cp -L "$path" "$bundle/lib/$name"; done
strip "$bundle"/{bin/*,lib/autotuned/*.so}
for file in "$bundle"/{bin/*,lib/*.so*}; do
  # shellcheck disable=SC2016  # The loader expands it.
  patchelf --set-rpath '$ORIGIN/../lib' "$file"
done

tar -czf "$archive" -C "$scratch" autotuned-bundle
echo "$archive"
