#!/usr/bin/env bash
# Installs the Debian or Ubuntu packages that are missing. With --lint, the linters too.
# CUDA and cuDNN are optional, and the build uses them where it finds them.
set -euo pipefail

packages=(
  ca-certificates ccache cmake g++ ninja-build patchelf pkg-config python3 python3-grpcio python3-pytest
  libabsl-dev libblas-dev libcli11-dev libcsv-dev libdnnl-dev libgmock-dev libgrpc++-dev
  libgtest-dev libprotobuf-dev librapidcheck-dev libre2-dev libspdlog-dev libsqlite3-dev
  libutf8proc-dev nlohmann-json3-dev protobuf-compiler protobuf-compiler-grpc
)
if [[ ${1:-} == --lint ]]; then
  packages+=(clang-format-19 clang-tidy-19 python3-venv shellcheck)
fi

if ! command -v dpkg-query >/dev/null; then
  echo "This is not Debian or Ubuntu. The build needs the equivalents of: ${packages[*]}" >&2
  exit 0
fi

missing=()
for package in "${packages[@]}"; do
  if [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) != installed ]]; then
    missing+=("$package")
  fi
done
((${#missing[@]} > 0)) || exit 0

echo "Installing ${missing[*]}" >&2
as_root=(env DEBIAN_FRONTEND=noninteractive)
((EUID == 0)) || as_root=(sudo "${as_root[@]}")
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
