#!/usr/bin/env bash
# run.sh OUTDIR [STAGE]: runs one stage of the GPU bundle. --help lists the stages.
set -euo pipefail
here=$(realpath "$(dirname "$0")")

# The wheels come first: those are the libraries that this host's frameworks use.
folders=$(python3 -c '
import glob, importlib.util
spec = importlib.util.find_spec("nvidia")
for root in spec.submodule_search_locations if spec else []:
    print(*glob.glob(root + "/*/lib"), sep=":", end=":")')
export LD_LIBRARY_PATH=$folders${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}${CUDA_HOME:-/usr/local/cuda}/lib64:$here/lib
export AUTOTUNE_SOURCE_DIR=$here
exec python3 -B "$here/stages.py" "$@"
