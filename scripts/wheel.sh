#!/usr/bin/env bash
# Builds the wheel of the whole product, and leaves it in dist/. It runs on x86-64 with glibc 2.28 or
# later, and has a worker for CUDA 12 and one for CUDA 13. The compiler and the libraries come from
# conda-forge, so this needs micromamba. Its downloads take 7 GB, in build-wheel/.
set -euo pipefail
shopt -s inherit_errexit
cd "$(dirname "$0")/.."
# shellcheck source=scripts/downloads.bash
source scripts/downloads.bash
out=$PWD/build-wheel
tools=$out/tools
runtime=$out/runtime
glibc=2.28

fetch_tools() {
  # SQLite's builds from 100 on have no ICU, which would take a quarter of the wheel. Later builds of
  # ncurses cannot read a system's terminal descriptions, whose folders they name differently.
  local libraries=(libgrpc=1.83 'onednn=3.13=omp*' prometheus-cpp=1.3 libmicrohttpd=1 spdlog=1.17 libpq=18
    libutf8proc=2 ncurses=6.4 'libsqlite=3.*=*_10*' lz4-c=1)
  scripts/install-deps.sh --wheel
  download "$tools" conda "${libraries[@]}" gxx_linux-64=13 "sysroot_linux-64=$glibc" cli11=2.3 eigen=3.4 nlohmann_json=3 rapidjson zlib
  # Libraries such as OpenSSL read settings and plugins below the prefix that is written into them.
  # So the wheel gets copies whose prefix is one that only root can write to.
  download "$runtime" conda --relocate-prefix /usr "${libraries[@]}"
  # conda-forge lacks these two. The distribution's builds need nothing new of the C library.
  cp /usr/include/{csv,farmhash}.h "$tools/include"
  for prefix in "$tools" "$runtime"; do cp -P /usr/lib/x86_64-linux-gnu/lib{csv,farmhash}.so* "$prefix/lib"; done
  [[ -x $out/venv/bin/wheel ]] || { python3 -m venv "$out/venv" && "$out/venv/bin/pip" install -q build 'wheel>=0.43'; }
}

# use_cuda VERSION CUBLAS_PACKAGE sets `options`, with which CMake builds against that CUDA.
# The oldest minor version that knows Blackwell is used, since its PTX loads on the most drivers.
use_cuda() {
  local major=${1%.*}
  local toolkit=$out/cuda$major-toolkit wheels=$out/cuda$major-wheels
  download "$toolkit" conda "cuda-version=$1" cuda-nvcc-impl cuda-cudart-dev
  download "$wheels" pip --no-deps "nvidia-cudnn-cu$major==9.24.*" "$2"
  CMAKE_PREFIX_PATH=$tools:$(printf '%s:' "$wheels"/nvidia/*)$toolkit/targets/x86_64-linux
  options=("-DNVCC=$toolkit/bin/nvcc" "-DCMAKE_EXE_LINKER_FLAGS=-Wl,--allow-shlib-undefined")
}

# The licences of the libraries travel with them.
copy_licences() {
  python3 - "$runtime" "$1/libexec/autotuned/libs" "$1/share/doc/autotuned/licences" <<'END'
import json, pathlib, shutil, sys
runtime, packed, target = map(pathlib.Path, sys.argv[1:])
for path in runtime.glob("conda-meta/*.json"):
    package = json.loads(path.read_text())
    source = pathlib.Path(package["extracted_package_dir"], "info/licenses")
    if source.is_dir() and any((packed / pathlib.Path(file).name).is_file() for file in package["files"]):
        shutil.copytree(source, target / package["name"])
END
  for name in libcsv libfarmhash; do
    install -D -m 644 "/usr/share/doc/$name-dev/copyright" "$1/share/doc/autotuned/licences/$name/copyright"
  done
}

# Fails if a file needs a newer C library, or names a folder of this build.
check_portable() {
  local files=("$1"/bin/* "$1"/libexec/autotuned/{,libs/}*.so*) newest
  newest=$(objdump -T "${files[@]}" | grep -oP 'UND.*GLIBC_\K[\d.]+' | sort -V | tail -n 1)
  printf '%s\n' "$newest" "$glibc" | sort -CV || fail "The wheel needs glibc $newest."
  ! grep -lF "$tools/lib" "${files[@]}" || fail "Those files name a folder of this build."
}

fetch_tools
export CC=$tools/bin/x86_64-conda-linux-gnu-gcc CXX=$tools/bin/x86_64-conda-linux-gnu-g++ CMAKE_PREFIX_PATH
# Unbounded, pkgconf 1.8 takes minutes to walk the graph of Abseil's parts.
export PKG_CONFIG_LIBDIR=$tools/lib/pkgconfig PKG_CONFIG_MAXIMUM_TRAVERSE_DEPTH=3
# With paths relative to the checkout, the two builds share what has no CUDA in it.
export CCACHE_BASEDIR=$PWD CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}

rm -rf "$out/plain"
use_cuda 13.0 'nvidia-cublas==13.1.*'
CMAKE_ARGS="${options[*]}" "$out/venv/bin/python" -m build --wheel --outdir "$out/plain" -Cbuild-dir="$out/cuda13" >&2
use_cuda 12.8 'nvidia-cublas-cu12==12.9.*'
cmake --preset default -B "$out/cuda12" -DAUTOTUNE_TESTS=OFF -DAUTOTUNE_WERROR=OFF "${options[@]}" >&2
cmake --build "$out/cuda12" --target autotuned-cuda-worker >&2

"$out/venv/bin/wheel" unpack --dest "$out/plain" "$out"/plain/*.whl >&2
data=$(echo "$out"/plain/*/*.data/data)
[[ -x $data/bin/autotuned-cuda-worker ]] || fail "The build has no worker for CUDA 13."
cp "$out/cuda12/bin/autotuned-cuda-worker" "$data/bin/autotuned-cuda12-worker"
# auditwheel would leave out the C++ runtime, of which these libraries need a new one. It would also
# put a Python script before each program, which `run` cannot afford.
LIBRARIES=$runtime/lib scripts/pack-libraries.sh "$data/libexec/autotuned/libs" "$data"/bin/*
# Removing the search path leaves its text behind, so it is overwritten first.
patchelf --set-rpath "" "$data/libexec/autotuned/libautotuned_preload.so"
patchelf --remove-rpath "$data/libexec/autotuned/libautotuned_preload.so"
copy_licences "$data"
check_portable "$data"

sed -i "s/^Tag: .*/Tag: py3-none-manylinux_${glibc/./_}_x86_64/" "$out"/plain/*/*.dist-info/WHEEL
mkdir -p dist
rm -f dist/autotuned-*.whl
"$out/venv/bin/wheel" pack --dest-dir dist "$out"/plain/*/ >&2
wheel=$(echo dist/autotuned-*.whl)
(($(stat -c %s "$wheel") <= 60000000)) || fail "$wheel is larger than 60 MB."
echo "$wheel"
