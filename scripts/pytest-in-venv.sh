#!/usr/bin/env bash
# Builds, installs a framework into build/VENV, and runs pytest there.
#
#   scripts/pytest-in-venv.sh VENV "PACKAGE..." PYTEST_ARGUMENT...
set -euo pipefail
cd "$(dirname "$0")/.."
venv=build/$1
read -ra packages <<<"$2"
scripts/install-deps.sh --test
scripts/build.sh
if [[ ! -x build/bin/autotuned-cuda-worker ]]; then
  echo "Skipped: the build has no CUDA worker."
  exit 0
fi

python=python3
if ! python3 -c 'import sys; sys.exit(sys.version_info < (3, 12))'; then
  python=build/python3.12/bin/python
  if [[ ! -x $python ]]; then
    command -v micromamba >/dev/null || { echo "This needs python3 to be 3.12 or later, or micromamba to install it." >&2 && exit 1; }
    micromamba create -q -y -p "$PWD/build/python3.12" -c conda-forge python=3.12
  fi
fi
[[ -x $venv/bin/pip ]] || "$python" -m venv "$venv"
"$venv/bin/pip" install -q pytest "${packages[@]}"
"$venv/bin/python" -B -m pytest -q -rs -p no:cacheprovider "${@:3}"
