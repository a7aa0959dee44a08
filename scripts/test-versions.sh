#!/usr/bin/env bash
# Tries library versions other than the default build's, with no GPU. With no argument it runs all
# three checks, whose downloads take 6 GB of disk. The last two need micromamba.
#
#   scripts/test-versions.sh cudnn [VERSION...]  The default build on other cuDNNs: 9.24 and 9.28
#   scripts/test-versions.sh cuda12              The CUDA worker, built against CUDA 12
#   scripts/test-versions.sh grpc                The daemon, built against conda-forge's newest gRPC
#
# AUTOTUNE_DOWNLOADS is where downloads are kept; remove a folder in it to get a newer release.
# AUTOTUNE_BUILD names a finished build to use in place of the default one, and
# CMAKE_BUILD_PARALLEL_LEVEL limits the compilers.
set -euo pipefail
shopt -s inherit_errexit
downloads=${AUTOTUNE_DOWNLOADS:+$(realpath -m "$AUTOTUNE_DOWNLOADS")}
build=${AUTOTUNE_BUILD:+$(realpath "$AUTOTUNE_BUILD")}
cd "$(dirname "$0")/.."
out=$PWD/build-versions
downloads=${downloads:-$out/downloads}
export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
scratch=$(mktemp -d)
daemon=
trap 'stop_daemon || true; rm -rf "$scratch"' EXIT

# shellcheck source=scripts/downloads.bash
source scripts/downloads.bash

# version_of FOLDER PACKAGE prints the version that pip or micromamba installed there.
version_of() {
  printf '%s\n' "$1"/*.dist-info "$1"/conda-meta/*.json | grep -oP "/$2-\K\d+(\.\d+)*"
}

# compile FOLDER TARGETS CMAKE_OPTION... builds with warnings as errors, and unoptimised for speed.
compile() {
  local folder=$1 targets
  read -ra targets <<<"$2"
  scripts/install-deps.sh
  # Unbounded, pkgconf 1.8 takes minutes to walk the graph of Abseil's parts.
  PKG_CONFIG_MAXIMUM_TRAVERSE_DEPTH=3 cmake --preset default -B "$folder" --log-level=WARNING \
    -DAUTOTUNE_TESTS=OFF -DCMAKE_CXX_FLAGS_RELEASE="-O0 -DNDEBUG" "${@:3}" >/dev/null
  cmake --build "$folder" --target "${targets[@]}" -- -k 0
}

# expect_loads PROGRAM FOLDER LIBRARY... fails if the system's copy of a library would be used.
expect_loads() {
  local loaded library
  loaded=$(ldd "$1")
  for library in "${@:3}"; do
    grep -F "$library.so" <<<"$loaded" | grep -qF "=> $2/" || fail "$1 does not load $library from $2: $loaded"
  done
}

# Sets `build` to a build that has the targets.
default_build() {
  [[ -z ${AUTOTUNE_BUILD:-} ]] || return 0
  build=$PWD/build
  scripts/install-deps.sh
  cmake --preset default >/dev/null
  cmake --build build --target "$@"
}

# start_daemon BIN FLAG... also makes `ctl` the client in BIN.
start_daemon() {
  local log=$scratch/daemon.log
  bin=$1
  : >"$log"
  "$bin/autotuned" --db "$scratch/store.db" --listen 127.0.0.1:0 "${@:2}" 2>"$log" &
  daemon=$!
  until address=$(grep -oP 'listening on \K\S+' "$log"); do
    kill -0 "$daemon" 2>/dev/null || fail "The daemon did not start: $(<"$log")"
    sleep 0.1
  done
}

stop_daemon() {
  local pid=$daemon
  daemon=
  [[ -z $pid ]] || { kill "$pid" 2>/dev/null && wait "$pid"; }
}

ctl() { "$bin/autotunectl" --server "$address" "$@"; }

# list_deviceless BIN CUDNN_VERSION DAEMON_FLAG... lists, in each direction, the candidates of one
# layer and the first pick for each of ResNet-50's. Listing builds the plans of precompiled engines.
list_deviceless() {
  local version=$2 direction candidates=$scratch/candidates.jsonl engines
  start_daemon "$1" --target h100 "${@:3}"
  ctl devices | tee "$scratch/devices"
  grep -qF "cudnn $version" "$scratch/devices" || fail "The worker did not load cuDNN $version."
  for direction in forward backward_input backward_filter; do
    grep -E '^(name|resnet50_layer1_0_3x3),' workloads/resnet50_conv.csv |
      ctl --json candidates --dtype f16 --direction "$direction" --budget 20 - >"$candidates"
    [[ -s $candidates ]] || fail "cuDNN $version has no candidate for $direction."
    ctl lookup --heuristic --dtype f16 --direction "$direction" workloads/resnet50_conv.csv >/dev/null
    engines=$(grep -oP '"algo_id":"\K\d+' "$candidates" | sort -nu | xargs)
    echo "$direction: $(wc -l <"$candidates") candidates, of engines $engines"
  done
  stop_daemon
}

# cuDNN 9.28 does not load without a driver. If the wheels in FOLDER lack one, this prints a folder
# with the toolkit's stub. Other versions go without, as they do for a user who has no GPU.
driver_for() {
  local stub=${AUTOTUNE_STUB_DRIVER:-${CUDA_HOME:-/usr/local/cuda}/lib64/stubs/libcuda.so}
  [[ $(ldd "$1"/nvidia/cudnn/lib/*.so.9 2>&1) == *'libcuda.so.1 => not found'* ]] || return 0
  [[ -f $stub ]] || fail "This cuDNN needs a driver. Set AUTOTUNE_STUB_DRIVER to a toolkit's stubs/libcuda.so."
  mkdir -p "$scratch/driver"
  ln -sf "$stub" "$scratch/driver/libcuda.so.1"
  echo "$scratch/driver"
}

check_cudnn() {
  local series wheels version driver path
  (($# > 0)) || set -- 9.24 9.28
  default_build programs cudnn_test
  for series in "$@"; do
    wheels=$downloads/cudnn-$series
    download "$wheels" pip "nvidia-cudnn-cu13==$series.*" 'nvidia-cublas==13.*' 'nvidia-cuda-nvrtc==13.*'
    version=$(version_of "$wheels" nvidia_cudnn_cu13)
    driver=$(driver_for "$wheels")
    path=$(printf '%s:' "$wheels"/nvidia/*/lib)$driver
    LD_LIBRARY_PATH=${path%:} expect_loads "$build/tests/bin/cudnn_test" "$wheels" libcudnn
    LD_LIBRARY_PATH=${path%:} AUTOTUNE_SOURCE_DIR=$PWD "$build/tests/bin/cudnn_test" --gtest_brief=1
    LD_LIBRARY_PATH=$driver list_deviceless "$build/bin" "${version%.*}" --libraries "$wheels"
    echo "Passed: cuDNN $version with cuBLAS $(version_of "$wheels" nvidia_cublas)"
  done
}

check_cuda12() {
  local toolkit=$downloads/cuda12-toolkit wheels=$downloads/cuda12-wheels folder=$out/cuda12 version
  # NVIDIA's wheel of nvcc 12 holds only ptxas.
  download "$toolkit" conda cuda-version=12 cuda-nvcc-impl cuda-cudart-dev
  download "$wheels" pip 'nvidia-cudnn-cu12==9.24.*' nvidia-cublas-cu12 nvidia-cuda-nvrtc-cu12
  version=$(version_of "$wheels" nvidia_cudnn_cu12)
  # CMake searches this prefix path before the machine's own toolkit.
  compile "$folder" autotuned-cuda-worker -DNVCC="$toolkit/bin/nvcc" \
    -DCMAKE_PREFIX_PATH="$wheels/nvidia/cudnn;$wheels/nvidia/cublas;$toolkit/targets/$(uname -m)-linux"
  expect_loads "$folder/bin/autotuned-cuda-worker" "$wheels" libcudnn libcublasLt
  [[ $(ldd "$folder/bin/autotuned-cuda-worker") != *libcudart.so.13* ]] || fail "The worker loads CUDA 13's runtime."

  # A daemon runs the workers that lie beside it, and has no CUDA in it.
  default_build programs
  cp "$build"/bin/{autotuned,autotunectl} "$folder/bin"
  list_deviceless "$folder/bin" "${version%.*}"
  echo "Passed: nvcc $(version_of "$toolkit" cuda-nvcc-impl) with cuDNN $version" \
    "and cuBLAS $(version_of "$wheels" nvidia_cublas_cu12)"
}

check_grpc() {
  local prefix=$downloads/grpc folder=$out/grpc
  # gRPC's pkg-config file requires zlib's.
  download "$prefix" conda libgrpc libprotobuf libabseil zlib
  # These libraries need the newer libstdc++ that lies beside them.
  compile "$folder" programs -DAUTOTUNE_CUDA=OFF -DCMAKE_PREFIX_PATH="$prefix" \
    -DCMAKE_EXE_LINKER_FLAGS="-L$prefix/lib -Wl,-rpath,$prefix/lib"
  expect_loads "$folder/bin/autotuned" "$prefix" libgrpc++ libprotobuf libabsl_status

  # The answers of one daemon, found by the next.
  local problems=$scratch/problems.csv
  printf '%s\n' name,m,n,k small,8,64,32 >"$problems"
  start_daemon "$folder/bin" --device cpu
  ctl tune --budget 2 "$problems"
  ctl export >"$scratch/tuned"
  stop_daemon
  start_daemon "$folder/bin" --device cpu
  ctl lookup "$problems"
  ctl export | cmp - "$scratch/tuned"
  stop_daemon
  echo "Passed: gRPC $(version_of "$prefix" libgrpc), Protocol Buffers" \
    "$(version_of "$prefix" libprotobuf) and Abseil $(version_of "$prefix" libabseil)"
}

case ${1:-all} in
  cudnn | cuda12 | grpc) "check_$1" "${@:2}" ;;
  all)
    check_cudnn
    check_cuda12
    check_grpc
    ;;
  *) fail "Usage: $0 [cudnn [VERSION...] | cuda12 | grpc]" ;;
esac
