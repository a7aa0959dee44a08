#!/usr/bin/env bash
# Installs the Debian or Ubuntu packages that the build needs. --test adds what the tests need,
# --lint the linters and the fuzzer, and --deploy the tools that check deploy/ and the HTML report.
# --wheel adds the tools of scripts/wheel.sh.
# --missing installs nothing, and prints those that pip's build of the programs lacks.
# CUDA and cuDNN are optional, and are used where they are found.
set -euo pipefail

packages=(
  g++ pkg-config libabsl-dev libcli11-dev libcsv-dev libdnnl-dev libeigen3-dev libfarmhash-dev libgrpc++-dev
  liblz4-dev libmicrohttpd-dev libncurses-dev libpq-dev libprotobuf-dev libre2-dev libspdlog-dev libsqlite3-dev
  libssl-dev libutf8proc-dev nlohmann-json3-dev prometheus-cpp-dev protobuf-compiler protobuf-compiler-grpc rapidjson-dev zlib1g-dev
)
[[ ${1:-} == --missing ]] || packages+=(
  ca-certificates ccache cmake dpkg-dev file libgmock-dev libgtest-dev libhiredis-dev librapidcheck-dev ninja-build python3
)
case ${1:-} in
  --test) packages+=(git libfaketime ncurses-base openssl patchelf postgresql python3-grpcio python3-pytest python3-venv zsh) ;;
  --lint) packages+=(clang-22 clang-format-22 clang-tidy-22 libclang-rt-22-dev python3-venv shellcheck) ;;
  --wheel) packages+=(patchelf python3-venv) ;;
  --deploy) packages+=(chromium prometheus systemd) ;;
esac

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
[[ ${1:-} != --missing ]] || { echo "${missing[*]}" && exit 0; }

echo "Installing ${missing[*]}" >&2
as_root=(env DEBIAN_FRONTEND=noninteractive)
((EUID == 0)) || as_root=(sudo "${as_root[@]}")
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
