#!/usr/bin/env bash
# Runs the real chain from JAX to the daemon and back, with no GPU. JAX is a 3 GB download.
#
#   scripts/test-jax.sh [JAX_VERSION [PYTEST_ARGUMENT...]]
set -euo pipefail
cd "$(dirname "$0")/.."
version=${1:-0.11.2}
scripts/build.sh programs
if [[ ! -x build/bin/autotuned-cuda-worker ]]; then
  echo "Skipped: the build has no CUDA worker."
  exit 0
fi

python=python3
if ! python3 -c 'import sys; sys.exit(sys.version_info < (3, 12))'; then
  python=build/python3.12/bin/python
  if [[ ! -x $python ]]; then
    command -v micromamba >/dev/null || { echo "JAX needs python3 to be 3.12 or later, or micromamba to install it." >&2 && exit 1; }
    micromamba create -q -y -p "$PWD/build/python3.12" -c conda-forge python=3.12
  fi
fi
venv=build/jax-$version
[[ -x $venv/bin/pip ]] || "$python" -m venv "$venv"
"$venv/bin/pip" install -q "jax[cuda13]==$version" pytest ./client/python
"$venv/bin/python" -B -m pytest -q -rs -p no:cacheprovider tests/jax "${@:2}"
